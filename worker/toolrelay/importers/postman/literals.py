"""Names the secrets for credentials that a collection writes out."""

from collections.abc import Iterable

from toolrelay.core.text import unique_name
from toolrelay.credentials.detection import is_credential_name
from toolrelay.importers.credentials import secret_name

_MAX_DUMMY = 5


class LiteralNames:
    """The secrets' names, for one whole collection. Two values never share one: each is meant for its own requests."""

    def __init__(self, prefix: str, variables: Iterable[str]) -> None:
        self._prefix = prefix
        self._taken = {secret_name(prefix, name) for name in variables}
        self._names: dict[str, dict[str, str]] = {}

    def name(self, label: str, value: str, owner: str) -> str:
        """A second value with this label is named after its `owner`, the folder or request that holds it."""
        by_label, plain = self._names.setdefault(value, {}), secret_name(self._prefix, label)
        # One dummy value, such as xxx, may stand for different credentials. So only an echo shares a secret.
        if by_label and len(value) > _MAX_DUMMY and not is_credential_name(label):
            return next(iter(by_label.values()))
        if plain not in by_label:
            free = plain if plain not in self._taken else secret_name(self._prefix, f"{owner} {label}")
            by_label[plain] = unique_name(free, self._taken, 100)
            self._taken.add(by_label[plain])
        return by_label[plain]
