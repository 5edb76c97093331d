import asyncio
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import function, parameter
from tests.support.api import Api, open_api, respond
from tests.support.catalog import write_functions
from tests.support.fleet import in_background, running_worker
from toolrelay import Client

PNG = b"\x89PNG\r\n\x1a\n\xfb\xff\xfe pixels"


@dataclass
class Shop:
    api: Api
    folder: Path
    url: str
    queue: str
    is_embedded: bool = False
    png = PNG

    def client(self, kind=Client, **keys):
        return kind.embedded(self.folder, **keys) if self.is_embedded else kind(self.url, queue=self.queue, **keys)


async def slowly(_request):
    await asyncio.sleep(0.6)
    return {"done": True}


def functions(api):
    number, price = parameter("n", "integer", required=True), parameter("price", "number", minimum=0.5)
    token = parameter("token", context="token")
    echo = api.on("/echo", lambda request: {"n": int(request.query["n"])})
    return [
        function("echo", echo + "?n={{n}}", number, tags=["read"]),
        function("add", api.url + "/add", price, method="POST", body={"price": "{{price}}"}),
        function("refund", api.url + "/refund?n={{n}}", number, method="POST", approval=True),
        function("mine", api.url + "/mine", token, headers={"X-Token": "{{token}}"}),
        function("missing", api.on("/missing", respond(404, b'{"left": 1.5}'))),
        function("optional", api.url + "/missing", onError="Ignore", fallback={"error": "none today"}),
        function("picture", api.on("/picture", respond(body=PNG, content_type="image/png"))),
        function("slow", api.on("/slow", slowly), method="POST"),
        # A worker starts no write in less time than it has lately needed, so this one is never left to succeed.
        function("hurried", api.url + "/slow", method="POST"),
        function("anything", api.url + "/any", parameter("data", "object"), method="POST", body="{{data}}"),
    ]


@pytest.fixture(scope="session")
def shared_shop(broker, tmp_path_factory):
    with in_background(open_api()) as api:
        folder, queue = write_functions(tmp_path_factory.mktemp("shop"), functions(api)), f"shop-{uuid.uuid4().hex[:8]}"
        with running_worker(folder, AMQP_URL=broker.url, QUEUE=queue):
            yield api, folder, broker.url, queue


@pytest.fixture
def shop(shared_shop):
    shared_shop[0].requests.clear()
    return Shop(*shared_shop)


@pytest.fixture(params=["workers", "embedded"])
def either(request, shop):
    """The shop, on each route."""
    shop.is_embedded = request.param == "embedded"
    return shop


@pytest.fixture
async def relay(either):
    async with either.client() as client:
        yield client
