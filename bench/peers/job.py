"""What every peer does with a call: validate it, POST it, log it. Only their messaging differs."""

import os
import time
from typing import Literal

import aiohttp
import orjson
import structlog
from pydantic import BaseModel, ConfigDict, Field

AMQP_URL = os.environ["TOOLRELAY_AMQP_URL"]
QUEUE = os.environ["TOOLRELAY_QUEUE"]
API_KEY = os.environ["TOOLRELAY_SECRET_STORE_KEY"]
API_URL = os.environ["BENCH_API_URL"]
IN_FLIGHT = int(os.environ.get("TOOLRELAY_CONCURRENCY", 256))

# As structlog's own page on performance advises.
structlog.configure(
    cache_logger_on_first_use=True,
    wrapper_class=structlog.make_filtering_bound_logger("info"),
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(serializer=orjson.dumps),
    ],
    logger_factory=structlog.BytesLoggerFactory(),
)
log = structlog.get_logger()


class Function(BaseModel):
    """The function of an OpenAI tool call."""

    name: Literal["createProduct"]
    arguments: str


class ToolCall(BaseModel):
    """An OpenAI tool call."""

    id: str
    function: Function


class Product(BaseModel):
    """The arguments of `createProduct`."""

    model_config = ConfigDict(extra="forbid")

    shelf: Literal["books", "toys"]
    name: str = Field(alias="productName")
    price: float = Field(ge=0.01)
    notify: bool | None = None
    tags: list[str] | None = None

    def url(self) -> str:
        query = "" if self.notify is None else f"?notify={str(self.notify).lower()}"
        return f"{API_URL}/v1/{self.shelf}/products{query}"

    def body(self) -> bytes:
        metadata = {} if self.tags is None else {"metadata": {"tags": self.tags}}
        return orjson.dumps({"name": self.name, "price": self.price, **metadata})


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=IN_FLIGHT),
        headers={"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"},
        timeout=aiohttp.ClientTimeout(total=30),
    )


class StoreClient:
    """A client of the API, with one shared session."""

    async def open(self) -> None:
        self._session = open_session()

    async def close(self) -> None:
        await self._session.close()

    async def answer(self, call: ToolCall) -> bytes:
        """The body of the call's reply."""
        started = time.perf_counter()
        product = Product.model_validate_json(call.function.arguments)
        async with self._session.post(product.url(), data=product.body()) as response:
            content = (await response.read()).decode()
        log.info(
            "call.finished",
            tool_call_id=call.id,
            function=call.function.name,
            outcome="ok" if response.ok else "http_error",
            http_status=response.status,
            duration_ms=round((time.perf_counter() - started) * 1000, 1),
        )
        return orjson.dumps({"role": "tool", "tool_call_id": call.id, "content": content})
