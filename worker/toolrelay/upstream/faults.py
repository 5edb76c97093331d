"""What a broken exchange means for the call. An exception's own text is never used: it may hold the URL."""

import os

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

from toolrelay.outcomes import CallFailed, Outcome
from toolrelay.upstream.compression import BrokenCompression
from toolrelay.upstream.pools import PrivateAddress
from toolrelay.upstream.wire import LARGEST_RESPONSE, ResponseTooLarge

EXCHANGE_FAULTS = (ClientError, HttpProcessingError, OSError, ResponseTooLarge, BrokenCompression)


def before_sending(fault: Exception, host: str) -> CallFailed:
    if isinstance(getattr(fault, "os_error", None), PrivateAddress):
        return CallFailed(Outcome.BLOCKED, f"The host {host} has no public address, so nothing was sent to it.")
    if isinstance(fault, InvalidURL):
        return CallFailed(Outcome.BLOCKED, f"The host {host} is an address in disguise, so nothing was sent to it.")
    return CallFailed(Outcome.UNREACHABLE, f"Could not connect to {host}: {_cause(fault)}.")


def after_sending(fault: Exception, status: int | None) -> CallFailed:
    if isinstance(fault, TimeoutError):
        return CallFailed(Outcome.TIMEOUT, "The API did not finish its answer in time.", status=status)
    if isinstance(fault, ResponseTooLarge):
        message = f"The API got the request, but its response is over the limit of {LARGEST_RESPONSE >> 20} MiB."
    elif isinstance(fault, BrokenCompression):
        message = "The API got the request, but its compressed response is cut off or broken."
    elif isinstance(fault, HttpProcessingError):
        message = "The API got the request, but its response is not valid HTTP or has oversized headers."
    else:
        return CallFailed(Outcome.INTERRUPTED, "The connection broke before the API had answered.", status=status)
    return CallFailed(Outcome.BAD_RESPONSE, message, status=status)


def _cause(fault: Exception) -> str:
    match fault:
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
            return f"the proxy answered {fault.status}"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return "the connection failed"
