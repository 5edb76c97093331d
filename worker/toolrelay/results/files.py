"""What a model reads of a file. Clients load this module too."""

from toolrelay.core import exactjson
from toolrelay.core.outcomes import Media


def describe(file: Media, **more: str) -> str:
    return exactjson.text({"contentType": file.mime_type, "bytes": len(file.data), "note": "This is no text."} | more)
