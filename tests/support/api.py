"""A real HTTP server on loopback that records what it gets."""

import inspect
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDictProxy
from yarl import URL

from toolrelay.core import exactjson


@dataclass
class Seen:
    method: str
    target: str
    headers: CIMultiDictProxy
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return URL(self.target, encoded=True).query

    @property
    def json(self):
        return exactjson.loads(self.body)


class Api:
    def __init__(self):
        self.requests = []
        self._answers = {}

    def on(self, path, *answers):
        """Answers in turn, the last for ever. An answer is a status, a JSON value, or a handler."""
        self._answers[path] = list(answers)
        return self.url + path

    async def handle(self, request):
        self.requests.append(Seen(request.method, request.raw_path, request.headers, await request.read()))
        answers = self._answers.get(request.path, [{"ok": True}])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if callable(answer):
            answer = answer(request)
            answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        if isinstance(answer, int):
            return web.Response(status=answer)
        return web.Response(body=exactjson.dumps(answer), content_type="application/json")

    def paths(self):
        return [seen.path for seen in self.requests]


@asynccontextmanager
async def open_api(ssl_context=None):
    api = Api()
    app = web.Application(client_max_size=2**25)
    app.router.add_route("*", r"/{path:[\s\S]*}", api.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=ssl_context, backlog=2048).start()
    api.port = runner.addresses[0][1]
    api.host = f"127.0.0.1:{api.port}"
    api.url = f"{'https' if ssl_context else 'http'}://{api.host}"
    try:
        yield api
    finally:
        await runner.cleanup()


def respond(status=200, body=b"", **headers):
    named = {name.replace("_", "-").title(): value for name, value in headers.items()}
    return lambda _request: web.Response(status=status, body=body, headers=named)


def raw(data=b""):
    """Sends these bytes and hangs up."""

    def answer(request):
        request.transport.write(data)
        request.transport.close()
        return 200

    return answer


def held_until(event, answer=None):
    async def wait(_request):
        await event.wait()
        return answer or {"ok": True}

    return wait
