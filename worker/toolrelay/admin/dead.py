"""The operations on the dead queue: list, replay and purge."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from toolrelay.admin.browser import DELIVERY_COUNTS, QueueBrowser, Visitor, browse
from toolrelay.amqp.copies import publish_copy
from toolrelay.amqp.envelopes import PARKED_PREFIX, REASON, REPLAYED, printable
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.replies import DESTINATION, DETAIL, REPLY_UNDELIVERABLE
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import Outcome
from toolrelay.core.settings import Settings
from toolrelay.core.text import shorten
from toolrelay.formats import InvalidMessage, read_turn

_BROKER_HEADERS = (
    *("x-death", *DELIVERY_COUNTS),
    *(f"x-{which}-death-{what}" for which in ("first", "last") for what in ("queue", "reason", "exchange")),
)


def describe(message: Delivery) -> dict[str, Any]:
    """A summary of a dead message. Never the context, the arguments or a result: they may hold credentials."""
    properties, headers = message.properties, message.properties.headers or {}
    destination = _destination(headers)
    is_by_worker = headers.get(REASON, REPLAYED) != REPLAYED
    if is_by_worker:
        reason = headers[REASON]
        outcome = headers.get("outcome") if destination else reason if reason == Outcome.INVALID_MESSAGE else None
    else:  # It may have been delivered, to workers that never answered.
        reason, outcome = _broker_reason(headers), None
    calls = []
    with suppress(InvalidMessage):
        calls = [] if destination else read_turn(message.body).calls
    return {
        "kind": "reply" if destination else "call",
        "message_id": printable(properties.message_id),
        "correlation_id": printable(properties.correlation_id),
        "reason": str(reason),
        "detail": str(headers[DETAIL]) if is_by_worker and DETAIL in headers else None,
        "outcome": str(outcome or Outcome.OUTCOME_UNKNOWN),
        "destination": destination,
        "calls": [{"id": call.id, "name": shorten(call.name)} for call in calls],
        "bytes": len(message.body),
    }


def _key(message: Delivery) -> str:
    """A name for exactly this message, though its ids may be missing or shared."""
    ids = [printable(message.properties.message_id), printable(message.properties.correlation_id)]
    digest = hashlib.sha256(ascii([*ids, message.properties.reply_to]).encode() + message.body).hexdigest()
    return f"{ids[0] or ids[1] or ''}#{digest[:16]}"


async def list_dead(settings: Settings, *, with_keys: bool = False) -> list[dict[str, Any]]:
    """`with_keys` gives each a `key`, which `replay_dead` and `purge_dead` take as they do an id."""
    found = []

    async def collect(message: Delivery) -> bool:
        found.append(describe(message) | ({"key": _key(message)} if with_keys else {}))
        return False

    async with browse(settings) as browser:
        await browser.require_publishing()
        await browser.visit_all(collect)
    return found


async def replay_dead(settings: Settings, ids: Collection[str], *, resend: bool) -> tuple[int, int]:
    """How many went back, and how many stay because their queue is gone or full."""
    stuck = 0

    async def send_back(message: Delivery) -> bool:
        nonlocal stuck
        queue, changes = _replay_target(message, settings.queue, resend)
        is_sent = await publish_copy(
            (await browser.publisher()).publish, queue, message.properties, message.body, changes
        )
        stuck += not is_sent
        return is_sent

    async with browse(settings) as browser:
        await browser.require_publishing()
        await _visit_selected(browser, ids, send_back)
    return browser.removed, stuck


async def purge_dead(settings: Settings, ids: Collection[str]) -> int:
    async def remove(_message: Delivery) -> bool:
        return True

    async with browse(settings) as browser:
        if ids:  # To purge all needs no copy, so it can end a disk alarm.
            await browser.require_publishing()
        await _visit_selected(browser, ids, remove)
    return browser.removed


async def _visit_selected(browser: QueueBrowser, ids: Collection[str], visit: Visitor) -> None:
    wanted, missing = set(ids), set(ids)

    async def visit_if_selected(message: Delivery) -> bool:
        own = {printable(message.properties.message_id), printable(message.properties.correlation_id), _key(message)}
        missing.difference_update(own)
        return bool(not wanted or own & wanted) and await visit(message)

    await browser.visit_all(visit_if_selected)
    if missing:
        named = " or ".join(f"'{shorten(each)}'" for each in sorted(missing))
        others = "" if missing == wanted else " The others were found and dealt with."
        raise ToolrelayError(f"No dead message has the id {named}. `toolrelay dead list` shows the ids.{others}")


def _destination(headers: dict[str, Any]) -> str | None:
    """Only a dead reply has one."""
    destination = headers.get(DESTINATION)
    return destination if isinstance(destination, str) and headers.get(REASON) == REPLY_UNDELIVERABLE else None


def _broker_reason(headers: dict[str, Any]) -> Any:
    """The latest: on its way to the call queue, a message may have expired in a queue that delays it."""
    match headers:
        case {"x-last-death-reason": reason} | {"x-death": [{"reason": reason}, *_]}:
            return reason
    return "unknown"


def _replay_target(message: Delivery, call_queue: str, resend: bool) -> tuple[str, dict[str, Any]]:
    changes: dict[str, Any] = dict.fromkeys((REASON, DETAIL, DESTINATION, *_BROKER_HEADERS))
    headers = message.properties.headers or {}
    if destination := _destination(headers):
        return destination, changes
    if not resend:
        return call_queue, changes | {REASON: REPLAYED}
    parked = [name for name in headers if name.startswith(PARKED_PREFIX)]
    return call_queue, changes | dict.fromkeys(["deadline", *parked])
