"""The `list_tools` message and its reply."""

from typing import NamedTuple

from toolrelay.core import exactjson
from toolrelay.core.text import shorten
from toolrelay.formats.base import InvalidMessage
from toolrelay.formats.definitions import TOOL_FORMATS, USE_ONLY, ToolDefinitions
from toolrelay.formats.messages import MAX_REPLY_BYTES, read_json

LIST_TOOLS = "list_tools"

# Headers travel in one frame, and some clients' frames hold only 4 KiB.
_MAX_NOTES_BYTES = 3000
_MAX_NOTE = 400


class ListingRequest(NamedTuple):
    """What a listing is asked for with."""

    format: str
    strict: bool = False


def write_listing(definitions: ToolDefinitions) -> tuple[bytes, dict[str, str]]:
    """The reply's body and headers. Raises `InvalidMessage`."""
    if len(definitions.json) > MAX_REPLY_BYTES:
        limit = f"the limit of {MAX_REPLY_BYTES >> 20} MiB for a reply"
        raise InvalidMessage(f"The definitions of {definitions.count} tools are over {limit}. {USE_ONLY}")
    return definitions.json, {"notes": exactjson.text(_notes_that_fit(definitions.notes))} if definitions.notes else {}


def read_listing_request(body: bytes) -> ListingRequest:
    match read_json(body) if body.strip() else None:
        case {"format": str(format), **rest} if rest.keys() <= {"strict"}:
            if isinstance(strict := rest.get("strict"), bool | None):
                return ListingRequest(format, bool(strict))
    raise InvalidMessage(
        f'A {LIST_TOOLS} message should be like {{"format": "openai", "strict": true}}. '
        f"The formats are {', '.join(TOOL_FORMATS)}."
    )


def _notes_that_fit(notes: list[str]) -> list[str]:
    kept: list[str] = []
    for note in notes:
        kept.append(shorten(note, _MAX_NOTE))
        if len(exactjson.dumps(kept)) > _MAX_NOTES_BYTES:
            return [*kept[:-1], f"`toolrelay tools` prints the other {len(notes) - len(kept) + 1} notes."]
    return kept
