"""Images and PDFs, as JSON carries them."""

import base64
from typing import Any

from toolrelay.core.outcomes import Media
from toolrelay.results.files import describe

PDF = "application/pdf"

_MEDIA_NOTE = '{"note":"This is no text. The file is in the message."}'


def to_base64(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def base64_size(media: Media) -> int:
    return (len(media.data) + 2) // 3 * 4


def captions(content: str, media: Media) -> list[str]:
    """The text that goes along with a media block: the content, unless that only describes the file."""
    return [] if content == describe(media) else [content]


def text_of(content: Any) -> str:
    """A written result's text. With media, its content is a list of blocks."""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content) or _MEDIA_NOTE
