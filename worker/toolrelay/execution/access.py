"""Who may call what: the `only` filter and approvals."""

from enum import Enum, auto
from fnmatch import fnmatchcase

from toolrelay.core import exactjson, queries
from toolrelay.core.calls import Call, Envelope
from toolrelay.functions.function import Function
from toolrelay.functions.preparation import Prepared, Preparer

_HALF = 32
"""Characters in each half of a digest. The first half stands for the model's call, and the second for its request."""


class Consent(Enum):
    """What a person has said about a call."""

    NOT_NEEDED = auto()
    AWAITED = auto()
    APPROVED = auto()
    DECLINED = auto()


def is_offered(name: str, function: Function | None, only: tuple[str, ...] | None) -> bool:
    """A rule that starts with `!` takes functions away: from all of them, if no other rule lists any."""
    if only is None:
        return True
    tags = function.spec.tags if function else ()

    def matches(rule: str) -> bool:
        return rule.removeprefix("tag:") in tags if rule.startswith("tag:") else fnmatchcase(name, rule)

    listed = [rule for rule in only if not rule.startswith("!")]
    if any(matches(rule[1:].lstrip()) for rule in only if rule.startswith("!")):
        return False
    return any(map(matches, listed)) if listed else bool(only)


def find_consent(call: Call, prepared: Prepared, envelope: Envelope) -> tuple[Consent, str | None]:
    """The answer to this call in the envelope, and the call's digest unless it has no bearing."""
    is_needed = _needs_approval(prepared)
    if not (is_needed or envelope.declined):
        return Consent.NOT_NEEDED, None
    digest = _digest(call, prepared, envelope)
    # A no is about the call. It still holds if the file has changed since, and may no longer ask at all.
    if any(declined.startswith(digest[:_HALF]) for declined in envelope.declined):
        return Consent.DECLINED, digest
    if digest in envelope.approved:
        return Consent.APPROVED, digest
    return Consent.AWAITED if is_needed else Consent.NOT_NEEDED, digest


def _needs_approval(prepared: Prepared) -> bool:
    function = prepared.function
    if (approval := function.spec.approval) is None:
        return False
    try:
        return (
            approval.when is None or queries.search(approval.when, function.defaults | prepared.arguments) is not False
        )
    except ValueError:
        return True


def _digest(call: Call, prepared: Prepared, envelope: Envelope) -> str:
    """A model reads it, so nothing goes in from which a credential could be guessed."""
    function = prepared.function
    asked = [call.id, function.name, prepared.arguments]
    values = function.compiled(Preparer).without_credentials(prepared.values)
    # An id may name the account in `auth` or an auth header alone, and those are left out of the fingerprint.
    context = {each.name: values[each.name] for each in function.spec.parameters if each.context}
    # Another secret is another account, so its name counts, with the context that completes it.
    secret_names = {
        parameter: [part if isinstance(part, str) else envelope.context[part.name] for part in name.parts]
        for parameter, name in function.secret_names.items()
    }
    sent = [asked, function.target.fingerprint(values), context, secret_names]
    return exactjson.digest(asked)[:_HALF] + exactjson.digest(sent)[:_HALF]
