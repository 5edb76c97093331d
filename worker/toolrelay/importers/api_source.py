"""What a source says of its API as a whole."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from toolrelay.functions.function import Function
from toolrelay.importers import baseline
from toolrelay.importers.builder import RawSpec
from toolrelay.importers.folder_index import StoredEntry
from toolrelay.importers.nodes import as_dict


@dataclass
class ApiSource:
    """A document, collection or server that is imported as one API."""

    name: str
    """For the API, unless the folder has one from this source, or has given the name to another."""
    title: str
    location: str
    """Such as a file's name. It tells apart sources that have one title and no function in common."""
    function_names: Collection[str]
    """Of all that it has, imported or not. Any other of the API's imported functions has been removed."""
    keys: RawSpec = field(default_factory=dict)
    """The API's keys, but for `api`."""

    def definition(self, name: str) -> RawSpec:
        """The keys of a new API file."""
        return self.keys

    def advice(self, api: RawSpec) -> str:
        """Comment lines for a new API file."""
        return ""

    def notes(self, api: RawSpec) -> Iterable[str]:
        """What the person who imports should know about this API, which is as its file has it."""
        return ()

    def is_unrelated_to(self, api: RawSpec) -> bool:
        """Whether the API was written from another source, even if the two share names such as `search`."""
        record = as_dict(api.get(baseline.KEY))
        return bool(record) and record.get("title") != self.title and record.get("location") != self.location

    def joined(self, function: RawSpec, api: RawSpec) -> RawSpec | None:
        """The function's keys without those that the API gives it. None if it cannot belong to the API."""
        return function

    def fitted_to(self, earlier: Function, function: RawSpec) -> RawSpec:
        """The keys to merge into a function that was imported with no API. Raises `FunctionSkipped`."""
        return function

    def once_had(self, function: StoredEntry) -> bool:
        """Whether a function that has no API came from this source."""
        return False
