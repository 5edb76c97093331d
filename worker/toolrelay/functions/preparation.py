"""A function, compiled into the steps that make its request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolrelay.backends.http.auth.oauth2 import AuthPlan
from toolrelay.backends.http.render.body import compile_body
from toolrelay.backends.http.render.headers import compile_headers
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import compile_url
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.secrets import Secrets
from toolrelay.functions.arguments import ArgumentChecker, read_arguments
from toolrelay.functions.function import Function
from toolrelay.functions.supplied import Supplier, refusal
from toolrelay.functions.values import RenderErrors, Values


@dataclass(slots=True)
class Prepared:
    """A call that is fit to send."""

    function: Function
    arguments: Values
    """The model's, checked, without defaults."""
    values: Values
    """With defaults and supplied values."""
    request: Request
    token_request: Request | None
    redactor: CallRedactor


class Plan:
    def __init__(self, function: Function) -> None:
        parameters = function.parameters
        self._function = function
        self._checker = ArgumentChecker(function.schema)
        self._supplier = Supplier(function)
        self._method = function.spec.method.value
        self._url = compile_url(function.endpoint, parameters)
        self._headers = compile_headers(function.headers, parameters)
        self._body = compile_body(function.body, function.spec.method, parameters)
        self._content_type = next((name for name in function.headers if name.lower() == "content-type"), "Content-Type")
        self._auth = function.sign_in and AuthPlan(function.sign_in, parameters)

    def prepare(self, arguments: Any, secrets: Secrets, context: Mapping[str, Any]) -> Prepared:
        """Raises `CallFailed`, naming every bad argument."""
        self._supplier.require_set(secrets)
        supplied, redactor = self._supplier.supply(secrets, context)
        checked, complaints = self._checker.check(read_arguments(arguments))
        values = self._function.defaults | checked | supplied
        errors: RenderErrors = {}
        request = self.render(values, errors)
        token_request = self._auth.apply(request, values, errors, redactor) if self._auth else None
        if complaints or errors:
            raise self._refusal(complaints, errors)
        return Prepared(self._function, checked, values, request, token_request, redactor)

    def render(self, values: Values, errors: RenderErrors) -> Request:
        origin, target = self._url(values, errors)
        headers = self._headers(values, errors)
        body, content_type = self._body(values, errors)
        if content_type:
            headers[self._content_type] = content_type
        return Request(self._method, origin, target, headers, body)

    def without_credentials(self, values: Values) -> tuple[Request, Values]:
        """The unsigned request and its values, with a fixed word in place of each credential. Not fit to send."""
        masked = self._supplier.mask_credentials(values)
        return self.render(masked, {}), masked

    def _refusal(self, complaints: dict[str, str], errors: RenderErrors) -> CallFailed:
        parameters = self._function.parameters
        unfit = {name: f"'{name}' {why}." for name, why in errors.items() if parameters[name].is_from_model}
        if not (unfit or complaints):
            name, why = errors.popitem()
            return refusal(parameters[name], why)
        return CallFailed(Outcome.INVALID_ARGUMENTS, " ".join((unfit | complaints).values()))
