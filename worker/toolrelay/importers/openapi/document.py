"""An API description, and the files beside it that its references lead to."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from yarl import URL

from toolrelay.catalog.files import parse_document, read_bytes
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings, without_password
from toolrelay.core.text import shorten
from toolrelay.importers.builder import FunctionSkipped
from toolrelay.importers.nodes import Node, as_dict, as_text

MAX_FILES = 5000
MAX_BYTES = 64 * 2**20

_OTHER_KINDS = {
    "swaggerVersion": "is Swagger 1. Convert it to Swagger 2.0 or OpenAPI 3",
    "asyncapi": "is AsyncAPI, which describes no HTTP requests",
    "item": "looks like a Postman collection. Use `toolrelay import postman`",
}


class Document:
    """A loaded OpenAPI document, which resolves references within itself and to other files."""

    def __init__(self, source: str, settings: Settings) -> None:
        self._settings = settings
        self._bytes_read = 0
        self.url: URL | None = None
        try:
            if re.match(r"(?i)https?://", source):
                url, source = URL(source), without_password(source)
                self.url, data = self._download(url, stay_at_origin=False)
                self._location = str(self.url.with_fragment(None))
            else:
                self._folder = Path(os.path.realpath(source)).parent
                self._location, data = Path(os.path.realpath(source)).as_uri(), read_bytes(Path(source))
            self.root = _description(data)
        except ValueError:
            raise ToolrelayError("The document's address is neither a path nor a URL.") from None
        except ToolrelayError as error:
            raise ToolrelayError(f"{source}: {error}") from None
        self.name = _file_name(self._location)
        self._files: dict[str, Any] = {"": self.root, self._location: self.root}

    def resolve(self, node: Any) -> Node:
        """What a chain of references ends at, under the keys that stand beside them. Raises `FunctionSkipped`."""
        found, seen = as_dict(node), set()
        while isinstance(reference := found.get("$ref"), str):
            if reference in seen:
                raise FunctionSkipped(f"the $ref '{shorten(reference)}' leads back to itself.")
            seen.add(reference)
            found = as_dict(self.target(reference)) | {key: found[key] for key in found if key != "$ref"}
        return found

    def resolve_or_empty(self, node: Any) -> Node:
        """A broken reference in a response is no reason to skip the request."""
        try:
            return self.resolve(node)
        except FunctionSkipped:
            return {}

    def target(self, reference: str) -> Any:
        """Raises `FunctionSkipped`."""
        file, _, pointer = reference.partition("#")
        try:
            node = self._file(file and urljoin(self._location, file))
        except (ToolrelayError, ValueError) as error:
            cause = error if isinstance(error, ToolrelayError) else "It is neither a path nor a URL."
            raise FunctionSkipped(f"the $ref to '{_file_name(file)}' cannot be followed. {cause}") from None
        steps = pointer.split("/")
        for step in steps[not steps[0] :]:
            step = step.replace("~1", "/").replace("~0", "~")
            members = {str(at): item for at, item in enumerate(node)} if isinstance(node, list) else as_dict(node)
            if (node := members.get(step, members.get(unquote(step)))) is None:
                raise FunctionSkipped(f"the $ref '{_file_name(file)}#{shorten(pointer)}' leads to nothing.")
        return node

    def _file(self, location: str) -> Any:
        if location not in self._files:
            try:
                self._files[location] = _anchored(parse_document(self._read(location)), location)
            except ToolrelayError as error:
                self._files[location] = error
        if isinstance(found := self._files[location], ToolrelayError):
            raise ToolrelayError(*found.args)
        return found

    def _read(self, location: str) -> bytes:
        if len(self._files) > MAX_FILES or self._bytes_read > MAX_BYTES:
            raise ToolrelayError(f"The document is over the limit of {MAX_FILES} files or {MAX_BYTES >> 20} MiB.")
        parts = urlsplit(location)
        if self.url:
            if not parts.netloc or URL(location).origin() != self.url.origin():
                raise ToolrelayError("Only the document's own origin is asked.")
            _, data = self._download(URL(location), stay_at_origin=True)
        else:
            path = Path(os.path.realpath(unquote(parts.path)))
            if parts.scheme != "file" or parts.netloc or not path.is_relative_to(self._folder):
                raise ToolrelayError("Only files in the document's folder, or below it, are read.")
            data = read_bytes(path)
        self._bytes_read += len(data)
        return data

    def _download(self, url: URL, *, stay_at_origin: bool) -> tuple[URL, bytes]:
        from toolrelay.importers.openapi.download import download  # aiohttp is slow to import.

        return download(url, self._settings, stay_at_origin=stay_at_origin)


def _description(data: bytes) -> Node:
    if data.lstrip()[:1] == b"<":
        raise ToolrelayError("This is HTML or XML, not an API description. Give the OpenAPI JSON or YAML itself.")
    root = as_dict(parse_document(data))
    version = as_text(root.get("openapi") or root.get("swagger"))
    if not version:
        kind = next((_OTHER_KINDS[key] for key in _OTHER_KINDS if key in root), "has no 'openapi' or 'swagger' key")
        raise ToolrelayError(f"This is no OpenAPI description: it {kind}.")
    if not re.match(r"[23](\.|$)", version):
        raise ToolrelayError(f"Its version is {shorten(version, 20)}. Give Swagger 2.0 or OpenAPI 3.")
    return root


def _anchored(node: Any, location: str) -> Any:
    """With absolute references, so that a part means the same wherever it is used."""
    if isinstance(node, list):
        return [_anchored(item, location) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: urljoin(location, value) if key == "$ref" and isinstance(value, str) else _anchored(value, location)
        for key, value in node.items()
    }


def _file_name(location: str) -> str:
    return shorten(location.partition("?")[0].rpartition("/")[2])
