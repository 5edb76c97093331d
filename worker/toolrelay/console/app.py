"""The web application: the page, its files, and the JSON behind it."""

from pathlib import Path

from aiohttp import web

from toolrelay.catalog.files.errors import MAX_BYTES
from toolrelay.console.api import calls, dead, editing, functions, overview, trying
from toolrelay.console.api.requests import explain_errors
from toolrelay.console.guard import Guard, add_safety_headers
from toolrelay.console.state import CONSOLE, Console

_STATIC = Path(__file__).parent / "static"
# A system's own table may call a module plain text, which a browser then refuses to run.
_CONTENT_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(console: Console, guard: Guard) -> web.Application:
    page = (_STATIC / "index.html").read_text(encoding="utf-8").replace("{static}", f"static/{guard.static_key}")
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _CONTENT_TYPES}

    async def serve_page(_request: web.Request) -> web.Response:
        return web.Response(text=page, content_type="text/html")

    async def serve_file(request: web.Request) -> web.Response:
        if not (path := files.get(request.match_info["name"])):
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=_CONTENT_TYPES[path.suffix], charset="utf-8")

    app = web.Application(middlewares=[guard.check, explain_errors], client_max_size=2 * MAX_BYTES)
    app[CONSOLE] = console
    app.on_response_prepare.append(add_safety_headers)
    app.add_routes([web.get("/", serve_page), web.get("/static/{key}/{name:.+}", serve_file)])
    for screen in (overview, calls, functions, trying, editing, dead):
        app.add_routes(screen.routes)
    return app
