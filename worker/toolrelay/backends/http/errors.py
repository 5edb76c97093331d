"""What a broken exchange means for the call. An exception's own text is never used: it may hold the URL."""

import os
import re
from ssl import SSLError

from aiohttp import (
    ClientConnectorCertificateError,
    ClientConnectorDNSError,
    ClientError,
    ClientHttpProxyError,
    ClientProxyConnectionError,
    ClientSSLError,
    InvalidURL,
)
from aiohttp.http import HttpProcessingError

from toolrelay.backends.http.bodies import ResponseTooLarge
from toolrelay.backends.http.compression import BrokenCompression
from toolrelay.backends.http.pools import PrivateAddress
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.results.response import MAX_RESPONSE_BYTES

EXCHANGE_ERRORS = (ClientError, HttpProcessingError, OSError, ResponseTooLarge, BrokenCompression)

_CERTIFICATE_ALERT = re.compile(r"ALERT_(UNKNOWN_CA|\w*CERTIFICATE\w*)")


def before_sending(error: Exception, host: str) -> CallFailed:
    if refusal := _certificate_refusal(error):
        return refusal
    if isinstance(getattr(error, "os_error", None), PrivateAddress):
        return CallFailed(Outcome.BLOCKED, f"The host {host} has no public address, so nothing was sent to it.")
    if isinstance(error, InvalidURL):
        return CallFailed(Outcome.BLOCKED, f"The host {host} is an address in disguise, so nothing was sent to it.")
    return CallFailed(Outcome.UNREACHABLE, f"Could not connect to {host}: {_cause(error)}.")


def after_sending(error: Exception, status: int | None, *, has_certificate: bool = False) -> CallFailed:
    # In TLS 1.3 the client starts to send before the server has ended the handshake, and so before it reads anything.
    if status is None and (refusal := _certificate_refusal(error)):
        return refusal
    if isinstance(error, TimeoutError):
        return CallFailed(Outcome.TIMEOUT, "The API did not finish its answer in time.", status=status)
    if isinstance(error, ResponseTooLarge):
        message = f"The API got the request, but its response is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB."
    elif isinstance(error, BrokenCompression):
        message = "The API got the request, but its compressed response is cut off or broken."
    elif isinstance(error, HttpProcessingError):
        message = "The API got the request, but its response is not valid HTTP or has oversized headers."
    else:
        hint = " Some servers refuse a client certificate that way." if has_certificate and status is None else ""
        return CallFailed(
            Outcome.INTERRUPTED, f"The connection broke before the API had answered.{hint}", status=status
        )
    return CallFailed(Outcome.BAD_RESPONSE, message, status=status)


def _certificate_refusal(error: BaseException | None) -> CallFailed | None:
    while error and not getattr(error, "reason", None):
        error = error.__cause__
    if not (isinstance(error, SSLError) and (alert := _CERTIFICATE_ALERT.search(error.reason))):
        return None
    cause = alert[1].lower().replace("_", " ")
    message = f"The API did not take the request: it wants a client certificate that it trusts ({cause})."
    return CallFailed(Outcome.AUTH_FAILED, f"{message} The operator has to fix the function's 'tls'.")


def _cause(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "no connection came about in time"
        case ClientConnectorCertificateError():
            return "its certificate could not be verified"
        case ClientSSLError():
            return "the TLS handshake failed"
        case ClientConnectorDNSError():
            return "the name is unknown"
        case ClientProxyConnectionError():
            return "the proxy is unreachable"
        case ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return "the connection failed"
