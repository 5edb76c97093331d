"""Renders the origin and the path."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from yarl import URL

from toolrelay.backends.http.render.endpoint import Endpoint, HostKind, parse_origin, sendable
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import (
    RenderError,
    RenderErrors,
    TextRenderer,
    Values,
    as_text,
    blame,
    comma_joined,
    compile_text,
)

_DNS_LABEL = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
_URL = re.compile(r"(?P<origin>[^/]*//[^/?#]*)(?P<target>[^#]*).*", re.DOTALL)
_UNRESERVED = re.compile(r"[A-Za-z0-9_.~-]*")
_EMPTY_OR_DOTS = re.compile(r"(?:^|/)(?:\.|%2[Ee]){0,2}(?:/|$)")
_SHOULD_BE = {
    HostKind.LABEL: "should be one DNS label: letters, digits and inner hyphens",
    HostKind.WHOLE_HOST: "should be a host, such as api.x.example",
    HostKind.WHOLE_URL: "should be an http or https URL, with no user name or password",
}
_NOWHERE = URL()


def percent_encoded(text: str) -> str:
    return text if _UNRESERVED.fullmatch(text) else quote(text, safe="", errors="surrogateescape")


def split_url(url: str) -> tuple[URL, str] | None:
    """The origin, and the path and query with their bytes as they are."""
    if (parts := _URL.fullmatch(url)) and (origin := parse_origin(parts["origin"])):
        return origin, sendable(parts["target"])
    return None


def compile_origin(
    endpoint: Endpoint, parameters: dict[str, Parameter]
) -> Callable[[Values, RenderErrors], tuple[URL, str]]:
    """Gives the origin and, where a value is the whole URL, the path and query that came with it."""
    kind = endpoint.host_kind
    if kind is HostKind.FIXED:
        fixed = parse_origin(endpoint.origin.filled_with("")) or _NOWHERE, ""
        return lambda _values, _faults: fixed
    render_text = compile_text(endpoint.origin, parameters, _label if kind is HostKind.LABEL else _unchanged)

    def render(values: Values, faults: RenderErrors) -> tuple[URL, str]:
        text = render_text(values, faults) or ""
        if kind is not HostKind.WHOLE_URL and (origin := parse_origin(text)):
            return origin, ""
        if kind is HostKind.WHOLE_URL and (parts := split_url(text)):
            if not endpoint.segments:
                return parts
            if "?" not in parts[1]:
                return parts[0], parts[1].rstrip("/")
            blame(endpoint.origin, faults, "should be a base URL, with no query")
        blame(endpoint.origin, faults, _SHOULD_BE[kind])
        return _NOWHERE, ""

    return render


def compile_path(segments: list[Template], parameters: dict[str, Parameter]) -> Callable[[Values, RenderErrors], str]:
    pieces = [
        _compile_segment(segment, parameters) if segment.placeholders else segment.filled_with("")
        for segment in segments
    ]
    return lambda values, faults: "".join(
        [f"/{piece if isinstance(piece, str) else piece(values, faults)}" for piece in pieces]
    )


def _compile_segment(segment: Template, parameters: dict[str, Parameter]) -> TextRenderer:
    render_text = compile_text(segment, parameters, _in_path)

    def render(values: Values, faults: RenderErrors) -> str:
        text = render_text(values, faults) or ""
        if _EMPTY_OR_DOTS.search(text):
            blame(segment, faults, "cannot be empty, '.' or '..' in a path")
        return text

    return render


def _in_path(value: Any, parameter: Parameter, _placeholder: Placeholder) -> str:
    if value is None:
        raise RenderError("cannot be null in a path")
    text = comma_joined(value, lambda item: percent_encoded(as_text(item)))
    return text.replace("%2F", "/") if parameter.allow_slash else text


def _label(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    if value is None or not _DNS_LABEL.fullmatch(text := as_text(value)):
        raise RenderError(_SHOULD_BE[HostKind.LABEL])
    return text


def _unchanged(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    return as_text(value)
