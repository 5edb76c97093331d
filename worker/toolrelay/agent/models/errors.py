"""Translates the errors of the providers' SDKs into one-line messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten
from toolrelay.credentials.redaction import Redactor, redact_spans
from toolrelay.formats import InvalidMessage

_HINTS = {
    401: "Check {}_API_KEY.",
    403: "Check that {}_API_KEY may use this model.",
    404: "Check the model's name, and {}_BASE_URL.",
    413: "Shorten the history.",
    429: "Wait a while, or raise the account's limits.",
}


class IncompleteStream(Exception):
    """An error for a stream that ended before the response did."""


def missing_key_error(provider: str) -> ToolrelayError:
    local = " A local server that needs no key takes any word." if provider == "openai" else ""
    return ToolrelayError(f"Set {provider.upper()}_API_KEY to your key.{local}")


def setup_error(provider: str, error: Exception) -> ToolrelayError:
    """Without the error's text, which may quote a password in the address."""
    return ToolrelayError(
        f"The {provider} SDK cannot start ({type(error).__name__}). Check the {provider.upper()}_* and proxy variables."
    )


@contextmanager
def translate_errors(sdk: ModuleType, client: Any) -> Iterator[None]:
    """Both SDKs name their errors alike. They have already retried what is worth it."""
    prefix, server = sdk.__name__.upper(), f"{sdk.__name__} server at {client.base_url.netloc.decode()}"
    try:
        yield
    except sdk.APITimeoutError:
        raise ToolrelayError(f"The {server} did not answer in time. Try again later.") from None
    except sdk.APIConnectionError:
        raise ToolrelayError(
            f"The connection to the {server} failed. Check the network and {prefix}_BASE_URL."
        ) from None
    except IncompleteStream:
        raise ToolrelayError(f"The answer from the {server} broke off. Try again.") from None
    except sdk.APIError as error:
        status = getattr(error, "status_code", 200)
        hint = _HINTS.get(status, "" if 400 <= status < 500 else "Try again later.").format(prefix)
        if status == 400 and "/v1/responses" in str(error):
            hint = "Name the model as openai-responses:NAME."
        what = f"answered {status}" if status >= 300 else "failed"
        raise ToolrelayError(f"The {server} {what}: {_reason(error, client)}. {hint}".rstrip()) from None
    except (ValueError, LookupError, TypeError, AttributeError, InvalidMessage):
        raise ToolrelayError(f"The {server} sent something that is no answer. Check {prefix}_BASE_URL.") from None


def _reason(error: Any, client: Any) -> str:
    reason = error.body
    for key in ("error", "message"):
        reason = reason.get(key, reason) if isinstance(reason, dict) else reason
    text = " ".join(str(reason or "no reason given").split())
    keys = Redactor(filter(None, (client.api_key, getattr(client, "auth_token", None))))
    return shorten(redact_spans(text, keys.find(text)), 400).rstrip(".")
