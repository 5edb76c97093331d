"""Who may call what: the `only` filter and approvals."""

from collections import Counter
from functools import cached_property
from typing import Any

from toolrelay.core import exactjson, queries
from toolrelay.core.calls import NO_ACTOR, Call, Envelope, bare_name
from toolrelay.core.outcomes import CallFailed
from toolrelay.functions.arguments import read_arguments
from toolrelay.functions.function import Function
from toolrelay.functions.preparation import Prepared, Preparer
from toolrelay.functions.selectors import selects
from toolrelay.functions.supplied import masked

_HALF = 32
"""Characters in each half of a digest. The first half stands for the model's call, and the second for its request."""


def is_offered(name: str, function: Function | None, *filters: tuple[str, ...] | None) -> bool:
    """Whether the function passes each of these `only` lists."""
    return filters.count(None) == len(filters) or all(only is None or _passes(name, function, only) for only in filters)


def _passes(name: str, function: Function | None, only: tuple[str, ...]) -> bool:
    return selects(only, name, function.spec.tags, function.former_tags) if function else selects(only, name, ())


class Answers:
    """What an envelope says about the calls of its turn, which go by position."""

    def __init__(self, calls: list[Call], envelope: Envelope) -> None:
        self._calls, self._envelope = calls, envelope

    def replace_call(self, position: int, call: Call) -> Call:
        """For a `call_tool` call, whose digest is that of the call that it stands for."""
        self._calls = [*self._calls[:position], call, *self._calls[position + 1 :]]
        vars(self).pop("_first_halves", None)
        return call

    def is_declined(self, position: int) -> bool:
        """A no is about the model's call, and holds whatever has become of its function since."""
        return any(each.startswith(self._first_halves[position]) for each in self._envelope.declined)

    def missing_approval(self, position: int, prepared: Prepared) -> str | None:
        """The digest that a person still has to approve."""
        digest = self._digest(position, prepared) if _needs_approval(prepared) else None
        return None if digest in self._envelope.approved else digest

    def is_approved(self, position: int, prepared: Prepared) -> bool:
        return self._digest(position, prepared) in self._envelope.approved

    def approver_of(self, position: int, prepared: Prepared) -> str | None:
        approver = self._envelope.approver
        return (
            approver if approver and self.is_approved(position, prepared) and not self.is_declined(position) else None
        )

    def _digest(self, position: int, prepared: Prepared) -> str:
        first_half = self._first_halves[position]
        return first_half + exactjson.digest([first_half, _what_is_sent(prepared, self._envelope)])[:_HALF]

    @cached_property
    def _first_halves(self) -> list[str]:
        """Some providers give calls no id, so equal calls are numbered: one yes must not run them all."""
        seen: Counter[str] = Counter()
        halves = []
        for asked in map(_call_digest, self._calls):
            seen[asked] += 1
            halves.append(exactjson.digest([asked, seen[asked]])[:_HALF])
        return halves


def _call_digest(call: Call) -> str:
    try:
        return exactjson.digest([call.id, bare_name(call.name), read_arguments(call.arguments)])
    except (CallFailed, ValueError, RecursionError):  # Nobody is ever asked about such a call.
        return ""


def _needs_approval(prepared: Prepared) -> bool:
    function = prepared.function
    if (approval := function.spec.approval) is None:
        return False
    if approval.when is None or function.target.opaque_argument(prepared.values):
        return True
    try:
        return queries.search(approval.when, function.defaults | prepared.arguments) is not False
    except ValueError:
        return True


def _what_is_sent(prepared: Prepared, envelope: Envelope) -> list[Any]:
    """A model reads the digest, so nothing goes in from which a credential could be guessed."""
    function = prepared.function
    values = function.compiled(Preparer).without_credentials(prepared.values)
    # An id may name the account in `auth` or an auth header alone, and those are left out of the fingerprint.
    context = {each.name: values[each.name] for each in function.spec.parameters if each.context}
    if function.target.reads_envelope:
        context = masked(dict(envelope.context))
    # Another secret is another account, so its name counts, with the context that completes it.
    secret_names = {
        parameter: [part if isinstance(part, str) else envelope.context.get(part.name) for part in name.parts]
        for parameter, name in function.secret_names.items()
    }
    sent = [function.target.fingerprint(values), context, secret_names]
    return sent if envelope.actor == NO_ACTOR else [*sent, list(envelope.actor)]
