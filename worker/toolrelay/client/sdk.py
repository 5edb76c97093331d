"""JSON encoding of the objects of providers' SDKs, none of which it imports."""

import base64
from collections.abc import Mapping
from typing import Any

from toolrelay.core import exactjson
from toolrelay.formats import InvalidMessage


def to_json(value: Any, what: str) -> bytes:
    try:
        return exactjson.dumps(value, allow_inf_nan=False, fallback=_simplify)
    except UnicodeEncodeError:
        cause = "it holds a lone surrogate"
    except (TypeError, ValueError, RecursionError) as error:
        cause = str(error)
    raise InvalidMessage(f"{what} cannot be written as JSON: {cause}.")


def _simplify(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    raise TypeError(f"it holds an object of type {type(value).__name__}")
