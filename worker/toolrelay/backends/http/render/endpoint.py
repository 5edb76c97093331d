"""A function's endpoint, taken apart into the places that each have their own rule."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from string import punctuation
from urllib.parse import quote, unquote_plus

from yarl import URL

from toolrelay.functions.templates import Placeholder, Template

_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f:.]+", re.ASCII)


class HostKind(Enum):
    """How much of an endpoint's host comes from placeholders."""

    FIXED = auto()
    LABEL = auto()
    """https://{{shop}}.x.example"""
    WHOLE_HOST = auto()
    """https://{{host}}"""
    WHOLE_URL = auto()
    """{{url}}"""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A function's parsed URL template."""

    host_kind: HostKind
    origin: Template
    segments: list[Template]
    query: list[tuple[Template, Template | None]]
    """A pair with no `=` has no value."""

    @property
    def needs_allow_hosts(self) -> bool:
        """Only labels under a domain that the file names cannot lead just anywhere."""
        if self.host_kind is HostKind.LABEL:
            tail = self.origin.parts[-1]
            return not (isinstance(tail, str) and re.search(r"\.[A-Za-z]", tail))
        return self.host_kind is not HostKind.FIXED

    @property
    def templates(self) -> list[Template]:
        return [self.origin, *self.segments, *(side for pair in self.query for side in pair if side)]


def parse_endpoint(endpoint: Template, variables: Mapping[str, str | None]) -> Endpoint:
    """`variables` are the `env` parameters, None where not set. Raises `ValueError` with the cause and the fix."""
    endpoint, fragment = with_variables(endpoint, variables).partition("#")
    if fragment and fragment.placeholders:
        raise ValueError("has a placeholder after '#', which is never sent. Write %23 for a '#' that is")
    address, query = endpoint.partition("?")
    if address.parts and isinstance(address.parts[0], Placeholder):
        origin, *segments = address.split("/")
        if not origin.sole:
            raise ValueError("starts with a placeholder for the URL, so only a /path or a ?query can follow it")
        host_kind = HostKind.WHOLE_URL
    else:
        scheme, rest = address.partition("://")
        host, *segments = (rest or Template(())).split("/")
        origin = Template.of((*scheme.parts, "://", *host.parts))
        host_kind = _host_kind(origin, host)
    pairs = (
        [pair.with_quotes_marked(unquote_plus).map_text(encode_for_request_line) for pair in query.split("&")]
        if query
        else []
    )
    return Endpoint(
        host_kind,
        origin,
        [segment.map_text(encode_for_request_line) for segment in segments],
        [pair.partition("=") for pair in pairs],
    )


@lru_cache(maxsize=1024)
def parse_origin(text: str) -> URL | None:
    """The scheme, host and port, if the text is exactly that."""
    if not re.fullmatch(r"(?i)https?://[^/?#@\\%\s]{1,300}", text):
        return None
    try:
        url = URL(text)
        is_valid = _HOST.fullmatch(url.raw_host or "") and url.explicit_port != 0
    except ValueError:
        return None
    return (url.with_port(None) if url.is_default_port() else url) if is_valid else None


def encode_for_request_line(text: str) -> str:
    """Encodes only what cannot stand in a request line, so that a signed query keeps its bytes."""
    return quote(text, safe=punctuation, errors="surrogateescape")


def with_variables(endpoint: Template, variables: Mapping[str, str | None]) -> Template:
    parts = list(endpoint.parts)
    for index, part in enumerate(parts):
        if isinstance(part, Placeholder) and part.name in variables:
            following = text if isinstance(text := next(iter(parts[index + 1 :]), ""), str) else ""
            value = variables[part.name]
            if value is None:
                # A stand-in lets the rest be checked. The function stays inactive until the variable is set.
                value = "1" if index else "https" if following.startswith("://") else "https://unset.invalid"
            parts[index] = value.rstrip("/") if following.startswith("/") else value
    return Template.of(parts)


def _host_kind(origin: Template, host: Template) -> HostKind:
    sample = origin.filled_with("1")
    if "@" in sample:
        raise ValueError("holds a user name or password. Send them in a header, from a secret parameter")
    if not parse_origin(sample):
        raise ValueError("should start with http:// or https:// and a host, as in https://api.x.example/path")
    if not host.placeholders:
        return HostKind.FIXED
    return HostKind.WHOLE_HOST if host.partition(":")[0].sole and len(host.placeholders) == 1 else HostKind.LABEL
