"""Redaction for one call."""

from collections.abc import Iterable
from dataclasses import dataclass

from toolrelay.credentials.detection import is_credential_name
from toolrelay.credentials.redaction import REDACTED, Redactor, redact_spans, redactor_for, unescape_alphanumerics
from toolrelay.credentials.secrets import Secrets


@dataclass(slots=True)
class CallRedactor:
    """A redactor for one call: it removes the worker's secrets and the call's own credentials from text."""

    secrets: Secrets
    """All of the worker's: an API may hand back a key that another function gave it."""
    used: tuple[str, ...] = ()
    """The secrets that this call sends."""
    passing: tuple[str, ...] = ()
    """The credentials that only this call knows, such as a user's token."""
    tokens: Redactor | None = None
    """For the access tokens that the worker holds."""
    private: tuple[str, ...] = ()
    """Ordinary ids from the context. Logs and dry runs hide them, but an API's text is full of them by right."""

    def in_api_text(self, text: str) -> str:
        text = redact_spans(text, self._find(text))
        plainer = unescape_alphanumerics(text)
        return redact_spans(plainer, spans) if plainer is not text and (spans := self._find(plainer)) else text

    def in_own_text(self, text: str) -> str:
        """We know that our own text holds the call's credentials, so even the shortest is taken out."""
        own = redactor_for(self.used + self.passing + self.private, in_own_text=True)
        return redact_spans(text, self._find(text) + own.find(text))

    def _find(self, text: str) -> list[tuple[int, int]]:
        spans = self.secrets.redactor.find(text)
        if self.passing:
            spans += redactor_for(self.passing).find(text)
        return spans + self.tokens.find(text) if self.tokens else spans

    def in_headers(self, headers: Iterable[tuple[str, str]], *, own: bool) -> dict[str, str]:
        redact = self.in_own_text if own else self.in_api_text
        return {redact(name): REDACTED if is_credential_name(name) else redact(value) for name, value in headers}
