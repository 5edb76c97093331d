"""The functions that the tests of this folder call."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import wraps
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr, field_validator

from toolrelay import CallContext, ToolError, function

ran = []
release = threading.Event()
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Line(BaseModel):
    title: str
    price: Decimal
    size: Size = Size.SMALL

    @field_validator("title")
    @classmethod
    def _is_sold(cls, title):
        if title == "moon":
            raise ValueError("we do not sell that")
        return title


@function(tags=["orders"], response={"max_bytes": 999})
def order(
    lines: list[Line],
    on: Annotated[date, Field(alias="day")],
    json: Annotated[int, Field(ge=1, description="Its own")] = 1,
    note: str | None = Field(None, max_length=9),
    pin: SecretStr = SecretStr("1234"),  # noqa: B008
):
    """Place an order,
    for a day.

    Args:
        lines: What to order.
        json: Not this.
    """
    ran.append((lines, on, json, note, pin.get_secret_value(), threading.current_thread()))
    return lines[0]


@function(approval={"when": "amount > `100`"})
async def credit(amount: int, call: CallContext):
    ran.append(call.key)
    return {"amount": amount, "actor": call.actor, "user": call.actor.user, "context": call.context}


@function(read_only=True, parameters=[{"name": "key", "secret": "SHOP_KEY"}])
async def sign(key: str, call: CallContext, name: str = "SHOP_KEY"):
    return [len(key), call.secret(name)]


@function(read_only=True)
async def give(kind: str):
    return {"text": "plain", "none": None, "file": (PNG, "image/png"), "nan": [float("nan")], "odd": object()}[kind]


def _raise(kind, key):
    if kind == "exit":
        sys.exit(1)
    kinds = {"tool": ToolError, "timeout": TimeoutError, "cancel": asyncio.CancelledError, "stop": StopIteration}
    raise kinds.get(kind, ValueError)(f"hunter2 {key}")


@function(name="fail_read", read_only=True, log_level="Detailed")
@function
async def fail(kind: str, call: CallContext):
    _raise(kind, call.secret("SHOP_KEY"))


@function
def fail_in_thread(kind: str, call: CallContext):
    _raise(kind, call.secret("SHOP_KEY"))


@function(timeout=0.1, max_concurrency=2, circuit_breaker=False)
def hang():
    ran.append("hang")
    release.wait()


@function(timeout=0.05)
async def stubborn():
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        await asyncio.to_thread(release.wait)


@function(read_only=True)
async def block():
    await asyncio.sleep(0)
    time.sleep(0.21)


def guarded(code):
    @wraps(code)
    def wrapper(**arguments):
        ran.append("guard")
        return code(**arguments)

    return wrapper


@guarded
@function
async def wrapped(number: int):
    return number + 1
