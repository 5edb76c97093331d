"""The `list_tools` message and its reply."""

from typing import Literal, NamedTuple

from toolrelay.core import exactjson
from toolrelay.core.text import shorten
from toolrelay.formats.base import InvalidMessage
from toolrelay.formats.definitions import TOOL_FORMATS, USE_SEARCH
from toolrelay.formats.messages import MAX_REPLY_BYTES, read_json

LIST_TOOLS = "list_tools"
KNOWN_REVISION = "known-revision"
"""The request's header with the revision of a listing that its sender has already."""

Search = bool | Literal["native"]

# Headers travel in one frame, and some clients' frames hold only 4 KiB.
_MAX_NOTES_BYTES = 3000
_MAX_NOTE = 400


class ListingRequest(NamedTuple):
    """What a listing is asked for with."""

    format: str
    strict: bool = False
    search: Search = False


class Listing(NamedTuple):
    """The answer to a `ListingRequest`."""

    json: bytes | None
    """The list of definitions. None if the sender has this revision already."""
    notes: list[str]
    revision: str
    """The same on every worker for the same definitions. Empty from a first-release worker."""


def write_listing_request(request: ListingRequest) -> bytes:
    """A first-release worker refuses `search`, even if it is false."""
    search = {"search": request.search} if request.search else {}
    return exactjson.dumps({"format": request.format, "strict": request.strict, **search})


def read_listing_request(body: bytes) -> ListingRequest:
    match read_json(body) if body.strip() else None:
        case {"format": str(format), **rest} if rest.keys() <= {"strict", "search"}:
            strict, search = rest.get("strict"), rest.get("search")
            if isinstance(strict, bool | None) and (isinstance(search, bool | None) or search == "native"):
                return ListingRequest(format, bool(strict), search or False)
    raise InvalidMessage(
        f'A {LIST_TOOLS} message should be like {{"format": "openai", "strict": true}}, and may have "search": true or '
        f'"native". The formats are {", ".join(TOOL_FORMATS)}.'
    )


def write_listing(listing: Listing) -> tuple[bytes, dict[str, str]]:
    """The reply's body and headers. Raises `InvalidMessage`."""
    if listing.json and len(listing.json) > MAX_REPLY_BYTES:
        raise InvalidMessage(
            f"The definitions are over the limit of {MAX_REPLY_BYTES >> 20} MiB for a reply. {USE_SEARCH}"
        )
    notes = {"notes": exactjson.text(_notes_that_fit(listing.notes))} if listing.notes else {}
    return listing.json or b"null", {"revision": listing.revision, **notes}


def read_listing(body: bytes, notes: str, revision: str) -> Listing:
    return Listing(None if body == b"null" else body, exactjson.loads(notes or "[]"), revision)


def _notes_that_fit(notes: list[str]) -> list[str]:
    kept: list[str] = []
    for note in notes:
        kept.append(shorten(note, _MAX_NOTE))
        if len(exactjson.dumps(kept)) > _MAX_NOTES_BYTES:
            return [*kept[:-1], f"`toolrelay tools` prints the other {len(notes) - len(kept) + 1} notes."]
    return kept
