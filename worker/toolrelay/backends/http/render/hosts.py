"""The entries of `allowHosts`."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator
from yarl import URL

_ENTRY = re.compile(r"(?P<wildcard>\*\.)?(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?")


def _normalise(entry: str) -> str:
    entry = entry.strip().lower()
    if entry == "*":
        return entry
    if parts := _ENTRY.fullmatch(entry):
        try:
            url = URL(f"//{entry.removeprefix('*.')}")
        except ValueError:
            pass
        else:
            port = "" if url.explicit_port is None else f":{url.explicit_port}"
            return f"{parts['wildcard'] or ''}{url.host_subcomponent}{port}"
    raise ValueError("should look like api.x.example, *.x.example, 10.0.0.7:8080 or *, with no scheme or path")


HostPattern = Annotated[str, AfterValidator(_normalise)]


def is_wildcard(pattern: str) -> bool:
    return pattern.startswith("*")


def matching_patterns(patterns: Iterable[str], origin: URL) -> list[str]:
    """An entry with no port stands for the scheme's own."""
    host = origin.host_subcomponent or ""
    names = (f"{host}:{origin.port}", host) if origin.is_default_port() else (f"{host}:{origin.port}",)
    return [
        pattern
        for pattern in patterns
        if any(name.endswith(pattern[1:]) if is_wildcard(pattern) else name == pattern for name in names)
    ]
