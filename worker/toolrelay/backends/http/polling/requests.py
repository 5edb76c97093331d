"""The requests that poll. They are reads on the API's origin, whatever the call's own request is."""

from dataclasses import replace

from toolrelay.backends.http import links, redirects
from toolrelay.backends.http.context import HttpFunction
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.preparation import Prepared


def get(url: str, prepared: Prepared[Request]) -> Request:
    """A GET with the function's credentials. Raises `CallFailed`."""
    first, function = prepared.request, prepared.function
    if not is_on_the_origin(url, prepared):
        raise CallFailed(Outcome.BLOCKED, "Its status is not on the API's origin, so nothing was sent there.")
    target = links.follow(url, first, prepared).target
    if redirects.write_url(first, function) == f"{first.origin}{target}":
        raise CallFailed(Outcome.BLOCKED, "Its status has the call's own URL, which would start it again.")
    return Request("GET", first.origin, target, redirects.headers_for_a_get(first, function), None)


def is_on_the_origin(url: str, prepared: Prepared[Request]) -> bool:
    parts = redirects.destination(prepared.request, url)
    return parts is not None and parts[0] == prepared.request.origin


def as_a_read(function: HttpFunction) -> HttpFunction:
    """The function as its polls are retried, pooled and redirected."""
    return replace(function, spec=function.spec.model_copy(update={"read_only": True, "idempotent": True}))
