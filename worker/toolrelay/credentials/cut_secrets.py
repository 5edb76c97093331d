"""Redaction of a secret that a message has cut short, and that a redactor therefore no longer knows."""

from collections import defaultdict
from collections.abc import Iterable

from toolrelay.credentials.parts import MIN_LENGTH, sensitive_parts
from toolrelay.credentials.redaction import REDACTED

_CUT = "…"
_MAX_QUOTED = 256


class CutSecrets:
    """A finder of these secrets' starts, where they stand right before the mark that `shorten` leaves."""

    def __init__(self, values: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for part in {part for value in values for part in sensitive_parts(value)}:
            self._by_start[part[:MIN_LENGTH]].append(part)

    def redact(self, text: str) -> str:
        *cut, rest = text.split(_CUT)
        return _CUT.join([*map(self._redact_end, cut), rest])

    def _redact_end(self, text: str) -> str:
        for at in range(max(len(text) - _MAX_QUOTED, 0), len(text) - MIN_LENGTH + 1):
            if any(part.startswith(text[at:]) for part in self._by_start.get(text[at : at + MIN_LENGTH], ())):
                return text[:at] + REDACTED
        return text
