"""Validation of who is calling and who approved, the same for a header, a client's option and a flag."""

from collections.abc import Mapping

from toolrelay.core.calls import Actor
from toolrelay.core.text import shorten

MAX_NAME_LENGTH = 128


def read_actor(table: object) -> Actor:
    """Raises `ValueError`, worded to follow the option's name. A misspelt key must not pass for no actor."""
    if not isinstance(table, Mapping):
        raise ValueError('should be a table, such as {"tenant": "acme", "user": "ada"}')
    names = {}
    for key, value in table.items():
        if key not in Actor._fields:
            raise ValueError(f"takes only the keys tenant and user, not {shorten(str(key))!a}")
        try:
            names[key] = read_name(value)
        except ValueError as error:
            raise ValueError(f"has a {key} that {error}") from None
    return Actor(**names)


def read_name(value: object) -> str | None:
    """A tenant, a user or an approver. Empty text counts as none. Raises `ValueError`."""
    if value is None:
        return None
    if not isinstance(value, str) or len(value) > MAX_NAME_LENGTH or value.encode(errors="replace").decode() != value:
        raise ValueError(f"should be text of up to {MAX_NAME_LENGTH} characters")
    return str.__str__(value) or None


def actor_table(actor: Actor) -> dict[str, str]:
    """What `read_actor` reads."""
    return {key: name for key, name in actor._asdict().items() if name}
