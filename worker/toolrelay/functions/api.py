"""What a function keeps of the API that it belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolrelay.functions.options import Concurrency, RateLimit


@dataclass(frozen=True, eq=False)
class Api:
    """What the functions of an API share. Its other keys are merged into each function's own."""

    name: str
    address: Any
    """The value of `baseUrl`, or of what stands in its place."""
    defaults: Mapping[str, Any]
    """The keys that it gives its functions, as they stand in its file."""
    rate_limit: RateLimit | None
    max_concurrency: Concurrency | None


@dataclass(frozen=True)
class Curation:
    """What an API's overrides made of a function, where its merged keys do not show it."""

    hidden: frozenset[str] = frozenset()
    """The parameters that the model may not fill, by `hide` or `set`."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    switches: Mapping[str, bool] = field(default_factory=dict)
    """Each place that switches it on or off, and which of the two. The last one counts."""
    overridden_off_by: str | None = None
    """The override that has the last word, if that word is off."""


UNCURATED = Curation()
