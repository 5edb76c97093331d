"""The functions that are called, the calls to them, and what each must be answered."""

import random
import time
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, Self

import orjson

WORDS = ("oak", "linen", "atlas", "copper", "pocket", "winter", "café", "größe", "木製", '12"', "rock & roll", "a/b")
# A function's default `maxBytes`. toolrelay cuts a longer result.
MAX_RESULT_BYTES = 65536


def function(api_url: str) -> dict[str, Any]:
    """The function as toolrelay reads it. `peers/job.py` is the same in Python."""
    return {
        "name": "createProduct",
        "description": "Add a product to the catalog",
        "isActive": True,
        "method": "POST",
        "endpoint": api_url + "/v1/{{shelf}}/products?notify={{notify}}",
        "headers": {"Authorization": "Bearer {{apiKey}}"},
        "body": {"name": "{{productName}}", "price": "{{price}}", "metadata": {"tags": "{{tags}}"}},
        "parameters": [
            {"name": "apiKey", "type": "string", "description": "API key", "secret": "STORE_KEY"},
            {"name": "shelf", "type": "string", "description": "Shelf", "required": True, "enum": "books,toys"},
            {"name": "productName", "type": "string", "description": "Name", "required": True},
            {"name": "price", "type": "number", "description": "Price", "required": True, "minimum": 0.01},
            {"name": "notify", "type": "boolean", "description": "Tell subscribers"},
            {"name": "tags", "type": "array", "description": "Labels", "schema": {"items": {"type": "string"}}},
        ],
    }


def read_function(api_url: str) -> dict[str, Any]:
    return {
        "name": "listProducts",
        "description": "List the products on a shelf",
        "isActive": True,
        "method": "GET",
        "endpoint": api_url + "/v1/{{shelf}}/products?after={{after}}&limit={{limit}}",
        "headers": {"Authorization": "Bearer {{apiKey}}"},
        "parameters": [
            {"name": "apiKey", "type": "string", "description": "API key", "secret": "STORE_KEY"},
            {"name": "shelf", "type": "string", "description": "Shelf", "required": True, "enum": "books,toys"},
            {"name": "after", "type": "integer", "description": "The last id seen", "required": True},
            {"name": "limit", "type": "integer", "description": "How many", "required": True, "minimum": 1},
        ],
    }


def catalog(api_url: str, size: int = 1) -> list[dict[str, Any]]:
    """`function`, under so many names."""
    return [function(api_url) | {"name": f"createProduct{number or ''}"} for number in range(size)]


@cache
def listing(limit: int) -> bytes:
    """The products that the API lists, of about 100 bytes each."""
    rng = random.Random(limit)
    return orjson.dumps(
        [
            {
                "id": number,
                "name": " ".join(rng.choices(WORDS, k=5)),
                "price": rng.randint(1, 99_999) / 100,
                "tags": rng.choices(WORDS, k=2),
            }
            for number in range(limit)
        ]
    )


@dataclass(frozen=True)
class Call:
    """A call that writes, and the result that it must get."""

    id: str
    arguments: dict[str, Any]
    name: str = "createProduct"
    _: KW_ONLY
    tenant: str | None = None
    deadline: float | None = None
    """Seconds from its sending."""
    may_fail: bool = False
    """An error is then an outcome to count, and not a wrong reply."""

    def headers(self) -> dict[str, Any]:
        actor: dict[str, Any] = {"actor": {"tenant": self.tenant}} if self.tenant else {}
        return actor | ({"deadline": round((time.time() + self.deadline) * 1000)} if self.deadline else {})

    def as_openai(self) -> dict[str, Any]:
        arguments = orjson.dumps(self.arguments).decode()
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}}

    def is_answered_by(self, reply: dict[str, Any]) -> bool:
        return reply["role"] == "tool" and self.accepts(orjson.loads(reply["content"]))

    def accepts(self, result: Any) -> bool:
        expected = self._api_response()
        if result.get("truncated"):
            return bool(result["totalBytes"] == len(orjson.dumps(expected)) > MAX_RESULT_BYTES)
        return bool(result == expected)

    def _api_response(self) -> dict[str, Any]:
        given = self.arguments
        query = f"?notify={str(given['notify']).lower()}" if "notify" in given else ""
        product = {"name": given["productName"], "price": given["price"]}
        if "tags" in given:
            product["metadata"] = {"tags": given["tags"]}
        return {"target": f"/v1/{given['shelf']}/products{query}", "product": product}


@dataclass(frozen=True)
class Read(Call):
    """A call that reads, and the result that it must get."""

    name: str = "listProducts"

    @classmethod
    def numbered(cls, number: int, limit: int = 1) -> Self:
        arguments = {"shelf": ("books", "toys")[number % 2], "after": number, "limit": limit}
        return cls(f"read_{number:024d}", arguments)

    @property
    def target(self) -> str:
        return "/v1/{shelf}/products?after={after}&limit={limit}".format_map(self.arguments)

    def _api_response(self) -> dict[str, Any]:
        return {"target": self.target, "products": orjson.loads(listing(self.arguments["limit"]))}


@dataclass(frozen=True)
class Workload:
    """Writes that all differ, the same ones for every worker. Arguments are about 130 bytes times `scale`."""

    timed: int
    scale: int = 1
    turn: int = 1
    """Calls in a message."""
    min_warm_up: int = 300
    """More than are in flight at once."""

    @property
    def warm_up(self) -> int:
        """Calls before the clock starts, while the worker opens its connections."""
        return max(self.timed // 20, self.min_warm_up)

    def __len__(self) -> int:
        return self.warm_up + self.timed

    def __iter__(self) -> Iterator[Call]:
        return map(self.call, range(len(self)))

    def messages(self) -> Iterator[list[Call]]:
        calls = iter(self)
        while message := list(islice(calls, self.turn)):
            yield message

    def call(self, number: int) -> Call:
        rng = random.Random(number)
        # The keys take half of the smallest call, so the words have to grow twice as fast as the whole.
        growth = 2 * self.scale - 1
        arguments: dict[str, Any] = {
            "shelf": rng.choice(("books", "toys")),
            "productName": " ".join(rng.choices(WORDS, k=rng.randint(3, 9) * growth)),
            "price": rng.randint(1, 99_999) / 100,
        }
        if rng.random() < 0.7:
            arguments["notify"] = rng.random() < 0.5
        if rng.random() < 0.8:
            arguments["tags"] = rng.choices(WORDS, k=rng.randint(1, 7) * growth)
        return Call(f"call_{number:024d}", arguments)

    def as_tool_message(self, reply: dict[str, Any]) -> dict[str, Any]:
        """A workload in another provider's format translates its replies here."""
        return reply


class Reads(Workload):
    """Reads that all differ. Each lists `scale` products."""

    def call(self, number: int) -> Call:
        return Read.numbered(number, self.scale)


def fallible_reads(count: int, **fields: Any) -> list[Call]:
    return [replace(Read.numbered(number), may_fail=True, **fields) for number in range(count)]
