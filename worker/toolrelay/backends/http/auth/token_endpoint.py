"""Asking an endpoint for a token, and reading its answer."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeGuard
from urllib.parse import parse_qsl

from toolrelay.backends.http import retries
from toolrelay.backends.http.auth.tokens import no_token
from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.render.endpoint import Endpoint
from toolrelay.backends.http.render.request import Request
from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outage, Outcome
from toolrelay.results.decoding import decode_text
from toolrelay.results.parsers import PARSERS
from toolrelay.results.response import Response

_MAX_ATTEMPTS = 4
_MAX_PAUSE = 30
_MAX_ANSWER_BYTES = 2**17
"""Several times what fits in a header. An answer is parsed on the event loop."""
_MAX_CAUSE = 300


async def ask(next_request: Callable[[], Awaitable[Request]], endpoint: Endpoint, context: RequestContext) -> Response:
    """Every waiting call fails with this request, so it is retried whatever their functions allow."""
    context, attempt = replace(context, endpoint=endpoint), 0
    while True:
        request, attempt = await next_request(), attempt + 1
        pause, is_last = retries.backoff(attempt), attempt == _MAX_ATTEMPTS
        try:
            response = await context.tokens.exchanges.make(request, context)
        except CallFailed as failure:
            if is_last or failure.outcome not in (Outcome.UNREACHABLE, Outcome.INTERRUPTED):
                raise no_answer(failure) from None
        else:
            pause += retries.parse_retry_after(response.headers.get("Retry-After")) or 0
            is_transient = response.status in (408, 429) or response.status >= 500
            if is_last or not is_transient or pause >= min(context.send_state.deadline - time.monotonic(), _MAX_PAUSE):
                return response
        await asyncio.sleep(pause)


def fields_of(response: Response) -> dict[str, Any]:
    answer = answer_of(response)
    return answer if isinstance(answer, dict) else {}


def answer_of(response: Response) -> Any:
    """Its JSON or XML, else its text. Some providers answer with a form, under any content type."""
    if len(response.body) > _MAX_ANSWER_BYTES:
        return {"error": f"over {_MAX_ANSWER_BYTES // 1024} KiB, which is too large for a token"}
    answer = exactjson.value_or_text(decode_text(response).strip())
    if isinstance(answer, str) and answer.startswith("<"):
        with suppress(ValueError):
            return PARSERS["xml"](answer)
    is_form = isinstance(answer, str) and "=" in answer.rstrip("=")
    return dict(parse_qsl(answer)) if is_form else answer


def is_token(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and re.fullmatch(r"[ -~]+", value) is not None


def no_answer(failure: CallFailed) -> CallFailed:
    """For a token request whose exchange failed."""
    return no_token(failure.message.replace("The API", "The token endpoint").replace("the API", "it"), Outage)


def refusal(response: Response, context: RequestContext, otherwise: str = "no token") -> CallFailed:
    """For an answer with no token. Only its error is quoted, since the rest may hold a credential."""
    fields = fields_of(response)
    keys = ("error", "errors", "error_description", "message")
    told = ": ".join(str(fields[key]) for key in keys if fields.get(key)) or otherwise
    cause = f"The token endpoint answered {response.status} ({context.redactor.redact(told)[:_MAX_CAUSE]})."
    retry_after = retries.parse_retry_after(response.headers.get("Retry-After"))
    kind = Outage if response.status >= 500 else CallFailed
    return no_token(cause, kind, retryAfter=retry_after and math.ceil(retry_after))


def host_errors(endpoint: Endpoint, key: str, function: HttpFunction) -> Iterator[str]:
    if any(each.name in function.schema["properties"] for each in endpoint.origin.placeholders):
        yield f"'auth' lets the model pick the host of '{key}'. Fill it from 'env' or 'context'."
    elif endpoint.needs_allow_hosts and not function.target.spec.allow_hosts:
        yield f"'auth' has a '{key}' that can lead to any host. List the hosts in 'allowHosts'."
