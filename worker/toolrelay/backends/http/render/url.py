"""Puts origin, path and query together."""

from collections.abc import Callable

from yarl import URL

from toolrelay.backends.http.render.address import compile_origin, compile_path
from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.query import compile_query
from toolrelay.functions.spec import Parameter
from toolrelay.functions.values import RenderErrors, Values

UrlRenderer = Callable[[Values, RenderErrors], tuple[URL, str]]
"""Gives the origin, and the path and query."""


def compile_url(endpoint: Endpoint, parameters: dict[str, Parameter]) -> UrlRenderer:
    render_origin = compile_origin(endpoint, parameters)
    render_path = compile_path(endpoint.segments, parameters)
    render_query = compile_query(endpoint.query, parameters)

    def render(values: Values, errors: RenderErrors) -> tuple[URL, str]:
        origin, target = render_origin(values, errors)
        target += render_path(values, errors)
        if query := render_query(values, errors):
            target += f"{'&' if '?' in target else '?'}{query}"
        return origin, target if target.startswith("/") else f"/{target}"

    return render
