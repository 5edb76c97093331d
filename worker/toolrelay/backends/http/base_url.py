"""Puts an API's `baseUrl` before a function's `endpoint`."""

import re
from typing import Any

_BASE_URL = re.compile(r"(?i)(?:(?:https?|\{\{[^{}]+\}\})://[^/?#]|\{\{)[^#]*")


def with_base_url(base_url: Any, keys: dict[str, Any]) -> dict[str, Any]:
    """A query of the base URL goes after the endpoint's own. Raises `ValueError` with the cause and the fix."""
    if not isinstance(base_url, str) or not _BASE_URL.fullmatch(base_url := base_url.strip()):
        raise ValueError("should be a URL with no '#', as in https://api.x.example/v1")
    if not isinstance(endpoint := keys.get("endpoint"), str):
        return keys
    if not (endpoint := endpoint.strip()).startswith("/"):
        raise ValueError("should start with /, since it follows its API's 'baseUrl'. For another host, add 'hostMap'")
    address, _, shared_query = base_url.partition("?")
    path, _, query = endpoint.partition("#")[0].partition("?")
    query = "&".join(filter(None, (query, shared_query)))
    return keys | {"endpoint": address.rstrip("/") + (f"{path}?{query}" if shared_query else endpoint)}
