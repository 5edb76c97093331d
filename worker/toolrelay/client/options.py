"""A turn's options, and their validation into an `Envelope`."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, TypeVar

from toolrelay.client import sdk
from toolrelay.core import exactjson
from toolrelay.core.actors import read_actor, read_name
from toolrelay.core.calls import MAX_ID_BYTES, NO_ACTOR, Actor, Envelope
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import comma_separated
from toolrelay.formats import InvalidMessage

T = TypeVar("T")
Names = str | Iterable[str]
ActorTable = Mapping[str, str | None]

_DEFAULT_TIMEOUT = 120
_MAX_TIMEOUT = 24 * 3600


class Options(TypedDict, total=False):
    """The keyword options of `run`, `answer` and `call`."""

    timeout: float | None
    """Seconds for the whole turn. Default: 120, and more where the functions' own timeouts need it."""
    context: Mapping[str, Any] | None
    """Values for the functions' `context` parameters, which no model sees."""
    actor: ActorTable | None
    """The `tenant` and `user` on whose behalf the turn is made."""
    only: Names | None
    """Narrows the client's `only` for this turn: a function has to pass both."""
    message_id: str | None
    """The same id makes a second sending the same message, for the ledger and for idempotency keys."""
    approved: Names | None
    """Digests from `Result.approval`."""
    declined: Names | None
    """The digests of the calls that a person said no to."""
    approver: str | None
    """Who approved, for the log."""


class ConnectionOptions(TypedDict, total=False):
    """The keyword options of the four methods about connections."""

    timeout: float | None
    """Seconds. Default: 30."""
    context: Mapping[str, Any] | None
    """Values for the `context` parameters that the API's `auth` uses."""


def make_envelope(options: Options, queue: str, only: tuple[str, ...] | None) -> Envelope:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"Unknown option '{min(unknown)}'. The options are {', '.join(Options.__annotations__)}.")
    timeout = options.get("timeout")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout <= _MAX_TIMEOUT):
        raise ToolrelayError(f"timeout should be seconds, above 0 and at most {_MAX_TIMEOUT}.")
    message_id = options.get("message_id")
    if message_id is not None and not _is_id(message_id):
        raise ToolrelayError(f"message_id should be 1 to {MAX_ID_BYTES} bytes of printable text.")
    deadline = time.monotonic() + (timeout or _DEFAULT_TIMEOUT)
    context = _read_context(options.get("context"))
    approved = read_names(options.get("approved"), "approved should be digests from `Result.approval`") or ()
    declined = read_names(options.get("declined"), "declined should be digests from `Result.approval`") or ()
    return Envelope(
        queue,
        message_id,
        deadline=deadline,
        is_extendable=timeout is None,
        context=context,
        only=only,
        approved=approved,
        declined=declined,
        only_also=read_names(options.get("only")),
        actor=read_actor_option(options.get("actor")),
        approver=_read_option("approver", read_name, options.get("approver")),
    )


def read_actor_option(actor: ActorTable | None, option: str = "actor") -> Actor:
    return NO_ACTOR if actor is None else _read_option(option, read_actor, actor)


def read_names(names: Names | None, should_be: str = "only should be names, globs and tag:x") -> tuple[str, ...] | None:
    if names is None:
        return None
    try:
        return tuple(comma_separated(names if isinstance(names, str) else ",".join(filter(None, names))))
    except TypeError:
        raise ToolrelayError(f"{should_be}, as text or a list of texts.") from None


def read_own_search(search: object) -> bool:
    """For the adapters and chat, whose conversations have no place for a provider's own search."""
    if not isinstance(search, bool):
        raise ToolrelayError("search should be True or False here. Only a client's `tools` takes 'native'.")
    return search


def _read_option(option: str, read: Callable[[Any], T], value: object) -> T:
    try:
        return read(value)
    except ValueError as error:
        raise ToolrelayError(f"{option} {error}.") from None


def _is_id(text: object) -> bool:
    return isinstance(text, str) and text.isprintable() and 0 < len(text.encode()) <= MAX_ID_BYTES


def _read_context(context: Mapping[str, Any] | None) -> dict[str, Any]:
    """Goes through JSON, so that it is the same in process as in a worker."""
    if not context:
        return {}
    try:
        table = exactjson.loads(sdk.to_json(context, "The context"))
    except (InvalidMessage, ValueError) as error:
        raise ToolrelayError(str(error)) from None
    if not isinstance(table, dict) or exactjson.nests_too_deep(table):
        raise ToolrelayError(f"context should be a dict, at most {exactjson.MAX_DEPTH} levels deep.")
    return table
