"""An HTTP response, as the pipeline takes it."""

from dataclasses import dataclass
from typing import Any

from multidict import CIMultiDict, MultiMapping

MAX_RESPONSE_BYTES = 16 * 2**20


@dataclass(slots=True)
class Response:
    """An HTTP response whose body has been read in full."""

    status: int
    headers: MultiMapping[str]
    body: bytes
    """Already decompressed."""
    redirected_to: str | None = None
    """The URL that answered, if it is not the one that was asked."""

    def __reduce__(self) -> tuple[Any, ...]:
        """The parser's read-only view of the headers cannot be pickled."""
        return Response, (self.status, CIMultiDict(self.headers), self.body, self.redirected_to)


def header_text(value: str) -> str:
    """aiohttp keeps a header's stray bytes as lone surrogates, which JSON cannot hold."""
    return value.encode(errors="replace").decode()
