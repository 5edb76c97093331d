"""Secrets from `TOOLRELAY_SECRET_*` variables and from the files of a folder."""

import os
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from toolrelay.core import logs
from toolrelay.core.text import escape_surrogates
from toolrelay.credentials.redaction import LayeredRedactor
from toolrelay.credentials.secret_files import SecretFiles

PREFIX = "TOOLRELAY_SECRET_"
_MAX_RECENT = 500
_GRACE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Secrets:
    """The secrets at one moment. A call keeps the ones that it started with."""

    values: Mapping[str, str]
    redactor: LayeredRedactor


class SecretStore:
    """The worker's secrets, read from its environment and its secrets folder."""

    def __init__(self, folder: Path | None) -> None:
        self._files = SecretFiles(folder) if folder else None
        self._variables = {
            name.removeprefix(PREFIX): value.strip() for name, value in os.environ.items() if name.startswith(PREFIX)
        }
        # A key that was rotated out often works for a while yet, so it stays redacted.
        self._retired: deque[str] = deque(maxlen=1000)
        self._empty_since: dict[str, float] = {}
        self.current = Secrets({}, LayeredRedactor())
        if self._files:
            self._files.poll()
        self._update()

    def refresh(self) -> None:
        """Takes up what has changed in the folder. Blocks, so a worker calls it in a thread."""
        has_changed = self._files is not None and self._files.poll()
        if has_changed or self._empty_since:
            self._update()

    def _update(self) -> None:
        files = self._with_last_values(self._files.texts if self._files else {})
        values = {name: value for source in (files, self._variables) for name, value in source.items() if value}
        if values != self.current.values:
            self._retired.extend(set(self.current.values.values()) - set(values.values()))
            redactor = self.current.redactor.covering([*values.values(), *self._retired], _MAX_RECENT)
            self.current = Secrets(values, redactor)

    def _with_last_values(self, files: dict[str, str]) -> dict[str, str]:
        """A file is empty for a moment while it is rewritten. One that stays empty withdraws its secret."""
        now, last = time.monotonic(), self.current.values
        emptied = [
            name for name, value in files.items() if not value and name in last and not self._variables.get(name)
        ]
        for name in emptied:
            if name not in self._empty_since:
                note = f"Its last value stays in use for up to {_GRACE_SECONDS} s."
                logs.logger().warning("secret.empty", secret=escape_surrogates(name), note=note)
        self._empty_since = {name: self._empty_since.get(name, now) for name in emptied}
        return files | {name: last[name] for name, since in self._empty_since.items() if now - since < _GRACE_SECONDS}
