"""A function's templates, compiled into the steps that make its request."""

from toolrelay.backends.http.render.body import compile_body
from toolrelay.backends.http.render.content import Body
from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.headers import compile_headers
from toolrelay.backends.http.render.request import Method, Request
from toolrelay.backends.http.render.url import compile_url
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, Values


class RequestRenderer:
    """Turns a call's values into a request that is not yet signed."""

    def __init__(
        self,
        method: Method,
        endpoint: Endpoint,
        headers: dict[str, Template],
        body: Body | None,
        parameters: dict[str, Parameter],
    ) -> None:
        self._method = method.value
        self._url = compile_url(endpoint, parameters)
        self._headers = compile_headers(headers, parameters)
        self._body = compile_body(body, method, parameters)
        self._content_type = next((name for name in headers if name.lower() == "content-type"), "Content-Type")

    def render(self, values: Values, errors: RenderErrors) -> Request:
        origin, target = self._url(values, errors)
        headers = self._headers(values, errors)
        body, content_type = self._body(values, errors)
        if content_type:
            headers[self._content_type] = content_type
        return Request(self._method, origin, target, headers, body)
