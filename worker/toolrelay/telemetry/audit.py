"""A call's arguments, as the log line of an audited function shows them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.detection import is_credential_name
from toolrelay.credentials.redaction import REDACTED
from toolrelay.functions.arguments import read_arguments
from toolrelay.functions.function import Function

_MAX_TEXT = 8192


@dataclass(frozen=True, slots=True)
class AuditedArguments:
    """A call's arguments, with what is needed to redact them."""

    function: Function
    arguments: Any
    """Checked, or as the model sent them if they did not pass."""
    redactor: CallRedactor

    def redacted(self) -> Any:
        try:
            arguments = read_arguments(self.arguments)
        except CallFailed:
            # Broken JSON has no members, so a password in it could not be told from the rest.
            return None
        placed = self.function.target.credential_parameters()
        return self._redact({name: REDACTED if name in placed else value for name, value in arguments.items()})

    def _redact(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self._redact(key): REDACTED if is_credential_name(key) else self._redact(member)
                for key, member in value.items()
            }
        if isinstance(value, list):
            return [self._redact(item) for item in value]
        if isinstance(value, str):
            return shorten(self.redactor.redact(value), _MAX_TEXT)
        if value is None or isinstance(value, bool):
            return value
        digits = exactjson.text(value)
        return _loggable(value, digits) if self.redactor.redact(digits) == digits else REDACTED


def _loggable(number: int | Decimal, digits: str) -> int | float | str:
    """A number that the log would round or refuse goes as text."""
    if isinstance(number, int):
        return number if abs(number) < 2**63 else digits
    return float(number) if Decimal(str(float(number))) == number else digits
