"""What the pipeline and the back ends hand over to be kept. Storing it is left to the executor."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, CallResult, Media, Outcome
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results import files, parts

MAX_KEPT_BYTES = 32 * 2**20
"""Of one result."""
REFERENCE = "result:"
"""What a `file` argument starts with if it names a kept result."""


@dataclass(slots=True, kw_only=True)
class Keepable(CallResult):
    """A result of which there is more than its content. That content holds no id, for when it cannot be kept."""

    whole: bytes = field(repr=False)
    """Redacted."""
    mime_type: str
    is_file: bool = False
    id: str
    content_with_id: str


class Resumable(CallFailed):
    """The failure of a call that is still at work, and that its back end's `resume` can follow further."""

    def __init__(self, outcome: Outcome, message: str, *, resume: Any, **details: Any) -> None:
        super().__init__(outcome, message, **details)
        self.resume = resume
        """A JSON value. It is stored encrypted, and no model sees it."""


def new_id() -> str:
    return secrets.token_hex(16)


def keepable_file(file: Media, *, is_shown: bool) -> Keepable:
    id = new_id()
    return Keepable(
        Outcome.OK,
        files.describe(file),
        media=file if is_shown else None,
        whole=file.data,
        mime_type=file.mime_type,
        is_file=True,
        id=id,
        content_with_id=files.describe(file, resultId=id),
    )


def keepable_text(
    text: str, cut: str, mime_type: str, max_bytes: int, marks: dict[str, str] | None, redactor: CallRedactor
) -> CallResult:
    """Of a text and its cut form, both redacted."""
    if not max_bytes < len(whole := text.encode()) <= MAX_KEPT_BYTES:
        return CallResult(Outcome.OK, cut)
    if "\\u00" in text:
        # Parsing undoes escapes, which may bring out a credential that only this call knows.
        plain = exactjson.text(exactjson.value_or_text(text, from_an_api=True))
        if (redacted := redactor.redact(plain)) != plain:
            text, whole = redacted, redacted.encode()
    id = new_id()
    return Keepable(
        Outcome.OK,
        cut,
        whole=whole,
        mime_type=mime_type,
        id=id,
        content_with_id=redactor.redact(parts.first(text, whole, max_bytes, (marks or {}) | {"resultId": id})),
    )
