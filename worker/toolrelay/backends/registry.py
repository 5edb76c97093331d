"""The list of back ends."""

from collections.abc import Container

from toolrelay.backends.base import Backend
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.backends.mcp.backend import McpBackend
from toolrelay.functions.target import Target

BACKENDS: tuple[type[Backend], ...] = (HttpBackend, McpBackend)

API_KINDS = {each.target_type.api_key: each.target_type for each in BACKENDS if each.target_type.api_key}
"""By the key of an API that picks them."""


def target_type_for(keys: Container[str]) -> type[Target]:
    """The kind that a function's keys pick. With none of their keys it is HTTP, whose errors say what is missing."""
    return next((each for each in BACKENDS if each.target_type.key in keys), HttpBackend).target_type
