"""Renders the URL: its origin, its path and its query."""

import re
from collections.abc import Callable
from typing import Any

from yarl import URL

from toolrelay.backends.http.render.endpoint import Endpoint, HostKind, encode_for_request_line, parse_origin
from toolrelay.backends.http.render.fields import percent_encoded
from toolrelay.backends.http.render.query import compile_query
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import (
    RenderError,
    RenderErrors,
    TextRenderer,
    Values,
    add_errors,
    as_text,
    comma_joined,
    compile_text,
    plain_text,
)

UrlRenderer = Callable[[Values, RenderErrors], tuple[URL, str]]
"""Gives the origin, and the path and query."""

_DNS_LABEL = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
_URL = re.compile(r"(?P<origin>[^/]*//[^/?#]*)(?P<target>[^#]*).*", re.DOTALL)
_EMPTY_OR_DOTS = re.compile(r"(?:^|/)(?:\.|%2[Ee]){0,2}(?:/|$)")
_SHOULD_BE = {
    HostKind.LABEL: "should be one DNS label: letters, digits and inner hyphens",
    HostKind.WHOLE_HOST: "should be a host, such as api.x.example",
    HostKind.WHOLE_URL: "should be an http or https URL, with no user name or password",
}
_NO_ORIGIN = URL()


def split_url(url: str) -> tuple[URL, str] | None:
    """The origin, and the path and query with their bytes as they are."""
    if (parts := _URL.fullmatch(url)) and (origin := parse_origin(parts["origin"])):
        return origin, encode_for_request_line(parts["target"])
    return None


def _compile_origin(
    endpoint: Endpoint, parameters: dict[str, Parameter]
) -> Callable[[Values, RenderErrors], tuple[URL, str]]:
    """Gives the origin and, where a value is the whole URL, the path and query that came with it."""
    kind = endpoint.host_kind
    if kind is HostKind.FIXED:
        fixed = parse_origin(endpoint.origin.filled_with("")) or _NO_ORIGIN, ""
        return lambda _values, _errors: fixed
    render_text = compile_text(endpoint.origin, parameters, _label if kind is HostKind.LABEL else plain_text)

    def render(values: Values, errors: RenderErrors) -> tuple[URL, str]:
        text = render_text(values, errors) or ""
        if kind is not HostKind.WHOLE_URL and (origin := parse_origin(text)):
            return origin, ""
        if kind is HostKind.WHOLE_URL and (parts := split_url(text)):
            if not endpoint.segments:
                return parts
            if "?" not in parts[1]:
                return parts[0], parts[1].rstrip("/")
            add_errors(endpoint.origin, errors, "should be a base URL, with no query")
        add_errors(endpoint.origin, errors, _SHOULD_BE[kind])
        return _NO_ORIGIN, ""

    return render


def _compile_path(segments: list[Template], parameters: dict[str, Parameter]) -> Callable[[Values, RenderErrors], str]:
    start, fields = "", list[tuple[TextRenderer, str]]()
    for segment in reversed(segments):  # Each segment with a placeholder, and the fixed text after it.
        if segment.placeholders:
            fields.insert(0, (_compile_segment(segment, parameters), start))
            start = "/"
        else:
            start = f"/{segment.filled_with('')}{start}"

    def render(values: Values, errors: RenderErrors) -> str:
        path = start
        for render_segment, following in fields:
            path += f"{render_segment(values, errors)}{following}"
        return path

    return render


def _compile_segment(segment: Template, parameters: dict[str, Parameter]) -> TextRenderer:
    render_text = compile_text(segment, parameters, _in_path)
    first = parameters.get(segment.parts[0].name) if isinstance(segment.parts[0], Placeholder) else None
    # Where its pattern lets a value start with a slash, that is the one which the path already has.
    own_slash = "/" if first and "pattern" in (first.more_schema or ()) else ""

    def render(values: Values, errors: RenderErrors) -> str:
        text = (render_text(values, errors) or "").removeprefix(own_slash)
        if _EMPTY_OR_DOTS.search(text):
            add_errors(segment, errors, "cannot be empty, '.' or '..' in a path")
        return text

    return render


def _in_path(value: Any, parameter: Parameter, _placeholder: Placeholder) -> str:
    if value is None:
        raise RenderError("cannot be null in a path")
    text = percent_encoded(value) if type(value) is str else comma_joined(value, _encoded_item)
    return text.replace("%2F", "/") if parameter.allow_slash else text


def _encoded_item(item: Any) -> str:
    return percent_encoded(as_text(item))


def _label(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    if value is None or not _DNS_LABEL.fullmatch(text := as_text(value)):
        raise RenderError(_SHOULD_BE[HostKind.LABEL])
    return text


def compile_url(endpoint: Endpoint, parameters: dict[str, Parameter]) -> UrlRenderer:
    render_origin = _compile_origin(endpoint, parameters)
    render_path = _compile_path(endpoint.segments, parameters)
    render_query = compile_query(endpoint.query, parameters)

    def render(values: Values, errors: RenderErrors) -> tuple[URL, str]:
        origin, target = render_origin(values, errors)
        target += render_path(values, errors)
        if query := render_query(values, errors):
            target += f"{'&' if '?' in target else '?'}{query}"
        return origin, target if target.startswith("/") else f"/{target}"

    return render
