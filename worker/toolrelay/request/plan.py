"""A function, compiled into the steps that make its request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolrelay.credentials.guard import Guard
from toolrelay.credentials.secrets import Secrets
from toolrelay.functions.function import Function
from toolrelay.outcomes import CallFailed, Outcome
from toolrelay.request.arguments import Checker, read_arguments
from toolrelay.request.auth import AuthPlan
from toolrelay.request.body import compile_body
from toolrelay.request.headers import compile_headers
from toolrelay.request.request import Request
from toolrelay.request.supplied import Supplier, refusal
from toolrelay.request.url import compile_url
from toolrelay.request.values import Faults, Values

_STAND_IN = "credential"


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
    guard: Guard


class Plan:
    def __init__(self, function: Function) -> None:
        parameters = function.parameters
        self._function = function
        self._checker = Checker(function.schema)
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
        supplied, guard = self._supplier.supply(secrets, context)
        checked, complaints = self._checker.check(read_arguments(arguments))
        values = self._function.defaults | checked | supplied
        faults: Faults = {}
        request = self.render(values, faults)
        token_request = self._auth.apply(request, values, faults, guard) if self._auth else None
        if complaints or faults:
            raise self._refusal(complaints, faults)
        return Prepared(self._function, checked, values, request, token_request, guard)

    def render(self, values: Values, faults: Faults) -> Request:
        origin, target = self._url(values, faults)
        headers = self._headers(values, faults)
        body, content_type = self._body(values, faults)
        if content_type:
            headers[self._content_type] = content_type
        return Request(self._method, origin, target, headers, body)

    def without_credentials(self, values: Values) -> Request:
        """The request before it is signed, with a fixed word in place of each credential. Not fit to send."""
        hidden = self._supplier.credential_names(values)
        return self.render(values | dict.fromkeys(hidden, _STAND_IN), {})

    def _refusal(self, complaints: dict[str, str], faults: Faults) -> CallFailed:
        parameters = self._function.parameters
        unfit = {name: f"'{name}' {why}." for name, why in faults.items() if parameters[name].is_from_model}
        if not (unfit or complaints):
            name, why = faults.popitem()
            return refusal(parameters[name], why)
        return CallFailed(Outcome.INVALID_ARGUMENTS, " ".join((unfit | complaints).values()))
