"""The HTTP details of one function."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from toolrelay.backends.http import rules
from toolrelay.backends.http.auth.flow import AuthFlow
from toolrelay.backends.http.auth.hmac import REQUEST_PLACEHOLDERS
from toolrelay.backends.http.auth.schemes import SCHEMES
from toolrelay.backends.http.base_url import with_base_url
from toolrelay.backends.http.host_map import with_mapped_host
from toolrelay.backends.http.render.content import Body, parse_body, parse_headers
from toolrelay.backends.http.render.endpoint import Endpoint, parse_endpoint
from toolrelay.backends.http.render.renderer import RequestRenderer
from toolrelay.backends.http.render.request import Method, Request
from toolrelay.backends.http.spec import HttpSpec
from toolrelay.core import exactjson
from toolrelay.core.calls import Actor
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.detection import is_credential_name
from toolrelay.credentials.redaction import REDACTED
from toolrelay.functions.function import Function
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec_errors import noting
from toolrelay.functions.target import Target, Variables
from toolrelay.functions.templates import Placeholder, Template, placeholder_names
from toolrelay.functions.values import RenderErrors, Values


class HttpTarget(Target[HttpSpec, Request]):
    """A function's endpoint, headers, body and `auth`, parsed once."""

    key = "endpoint"
    api_key = "baseUrl"
    blank_keys = (("method", "GET"), ("endpoint", "/"))
    spec_type = HttpSpec
    template_keys = ("endpoint", "headers", "body", "auth", "tls", "hostMap")
    own_placeholders = REQUEST_PLACEHOLDERS

    def __init__(self, spec: HttpSpec, endpoint: Endpoint, headers: dict[str, Template], body: Body | None) -> None:
        super().__init__(spec)
        self.is_read_only = spec.method in (Method.GET, Method.HEAD)
        self.is_idempotent = spec.method in (Method.PUT, Method.DELETE)
        self.is_keyed = self.needs_key = spec.idempotency_header is not None
        self.may_stay_pending = spec.poll is not None and spec.pagination is None
        self.is_plain = not (spec.tls or spec.pagination or spec.poll)
        """A call is one request, on a shared connection."""
        self.endpoint = endpoint
        self.headers = headers
        self.body = None if self.is_read_only else body
        self.auth: AuthFlow | None = None

    @classmethod
    def parse(cls, spec: HttpSpec, variables: Variables, errors: list[str]) -> Self | None:
        endpoint, headers, body, auth = None, {}, None, None
        url = Template.parse(spec.endpoint.strip())
        if spec.host_map:
            with noting(errors, "hostMap"):
                url = with_mapped_host(url, spec.host_map, variables)
        with noting(errors, "endpoint"):
            endpoint = parse_endpoint(url, variables)
        with noting(errors, "headers"):
            headers = parse_headers(spec.headers)
        with noting(errors, "body"):
            body = parse_body(spec.body, headers)
        if spec.auth:
            with noting(errors, "auth"):
                auth = SCHEMES.flow(spec.auth, {each.name: each for each in spec.parameters}, variables)
        if endpoint is None:
            return None
        target = cls(spec, endpoint, headers, body)
        target.auth, target.unmet = auth, auth.unmet if auth else ()
        target.is_per_actor = auth is not None and auth.is_per_actor
        return target

    @classmethod
    def join_api(cls, address: Any, keys: dict[str, Any]) -> dict[str, Any]:
        """A login's endpoint may follow the base URL too."""
        keys = with_base_url(address, keys)
        match keys.get("auth"):
            case {"request": {"endpoint": str(endpoint)} as login} if endpoint.startswith("/"):
                return keys | {"auth": keys["auth"] | {"request": with_base_url(address, dict(login))}}
        return keys

    @cached_property
    def renderer(self) -> RequestRenderer:
        """Made for the first call, since most functions of a large catalog never get one."""
        return RequestRenderer(self.spec.method, self.endpoint, self.headers, self.body, self.parameters)

    @cached_property
    def placeholders(self) -> list[Placeholder]:
        """Those that are filled for each call."""
        parts = (part for part in (self.endpoint, self.body, self.auth, self.spec.tls) if part)
        templates = [*self.headers.values(), *(template for part in parts for template in part.templates)]
        templates += [label for parameter in self.spec.parameters for label in parameter.labels]
        return [placeholder for template in templates for placeholder in template.placeholders]

    def errors(self, function: Function[Self]) -> Iterable[str]:
        return rules.errors(function)

    def warnings(self, function: Function[Self]) -> Iterable[str]:
        return rules.warnings(function)

    def used_parameters(self) -> set[str]:
        urls = (self.spec.endpoint, *self.spec.host_map, *self.spec.host_map.values())  # Filled before any call.
        used = {each.name for each in self.placeholders} | placeholder_names(*urls)
        if (paging := self.spec.pagination) and paging.follows_links and paging.parameter:
            used.add(paging.parameter)
        return used | self.auth.used_parameters() if self.auth else used

    def required_parameters(self) -> set[str]:
        address = (self.endpoint.origin, *self.endpoint.segments)
        return {each.name for template in address for each in template.placeholders}

    def credential_parameters(self) -> set[str]:
        spec = self.spec
        body = exactjson.value_or_text(spec.body) if isinstance(spec.body, str) else spec.body
        placed = set(in_credential_places([spec.endpoint, spec.headers, body]))
        placed.update(in_credential_places(spec.tls and spec.tls.key, is_inside_one=True))
        return placed | self.auth.credential_parameters() if self.auth else placed

    def host_parameters(self) -> set[str]:
        origin = self.spec.endpoint.replace("://", "", 1).partition("/")[0].partition("?")[0]
        return placeholder_names(origin)

    def lower_cased_parameters(self) -> set[str]:
        return {each.name for each in self.endpoint.origin.placeholders}

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> Request:
        request = self.renderer.render(values, errors)
        if self.auth:
            request.credentials = self.auth.render(values, errors, redactor)
        return request

    def file_value(self, data: bytes) -> bytes:
        return data

    def assign(self, request: Request, actor: Actor, redactor: CallRedactor) -> None:
        assert self.auth
        self.auth.assign(request.credentials, actor, redactor)

    def destination(self, request: Request) -> str:
        return request.origin.raw_authority  # A URL is slow to hash.

    def describe(self, request: Request, redactor: CallRedactor) -> dict[str, Any]:
        shown = request.redacted(redactor)
        if self.auth and self.auth.is_shown_in_dry_runs:
            shown["headers"] |= dict.fromkeys(self.auth.headers, REDACTED)
        return shown | {"body": shown["body"] and exactjson.value_or_text(shown["body"])}

    def opaque_argument(self, values: Values) -> str | None:
        """The parameter of `pagination`, if it holds a link and not one value of a link's query."""
        paging = self.spec.pagination
        if not (paging and paging.follows_links and (marker := values.get(paging.parameter or ""))):
            return None
        is_rendered = any(each.name == paging.parameter for each in self.placeholders)
        return paging.parameter if not is_rendered or "://" in str(marker) else None

    def fingerprint(self, values: Values) -> list[Any]:
        """The request, less its auth headers and its multipart boundary, which is new each time."""
        request = self.renderer.render(values, {})
        headers = {name.lower(): value for name, value in request.headers.items() if not is_credential_name(name)}
        body = request.body or b""
        content_type, _, boundary = headers.get("content-type", "").partition("; boundary=")
        if boundary:
            headers["content-type"] = content_type
        parts = [part.decode("latin-1") for part in (body.split(boundary.encode()) if boundary else [body])]
        # An origin with a credential in it may not render without that, so its template counts too.
        origins = [self.endpoint.origin.filled_with(""), str(request.origin)]
        return [request.method, origins, request.target, headers, parts]
