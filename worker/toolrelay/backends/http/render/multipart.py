"""The parts of a multipart form, each with its file name and media type."""

import mimetypes
import re
from typing import Any

from toolrelay.backends.http.render.content import CONTROL_CHARACTER, MEDIA_TYPE
from toolrelay.core import exactjson
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import RenderError, RenderErrors, Values, add_errors, as_text, compile_text

BYTES = "application/octet-stream"

Part = tuple[str | None, bytes | str, str | None]
"""Its file name, content and media type."""


class PartMetadata:
    """A parameter's `fileName` and `contentType`. Each is None where it is not stated, or its arguments are absent."""

    def __init__(self, parameter: Parameter, parameters: dict[str, Parameter]) -> None:
        self._type = Template.parse(parameter.content_type or "")
        self._render_name = compile_text(
            Template.parse(parameter.file_name or ""), parameters, _in_file_name, skips_null=True
        )
        self._render_type = compile_text(self._type, parameters, _in_label, skips_null=True)

    def file_name(self, values: Values, errors: RenderErrors) -> str | None:
        return self._render_name(values, errors) or None

    def media_type(self, values: Values, errors: RenderErrors) -> str | None:
        text = self._render_type(values, errors)
        if text and not MEDIA_TYPE.fullmatch(text):
            add_errors(self._type, errors, "should be a media type, such as text/csv")
        return text or None


def as_part(field: str, value: Any, file_name: str | None, media_type: str | None) -> Part:
    if type(value) is bytes:
        return _upload(field, value, file_name, media_type)
    if type(value) in (dict, list):
        return file_name, exactjson.dumps(value), media_type or "application/json"
    return file_name, as_text(value), media_type


def _upload(field: str, data: bytes, file_name: str | None, media_type: str | None) -> Part:
    """Many APIs judge an upload by its name or its type, so what is not stated follows from the rest."""
    import filetype  # type: ignore[import-untyped]

    kind = filetype.guess(data)
    media_type = media_type or (kind.mime if kind else mimetypes.guess_type(file_name or "")[0])
    if not file_name:
        stated = media_type and media_type != BYTES and mimetypes.guess_extension(media_type.partition(";")[0])
        file_name = f"{field}.{kind.extension}" if kind else f"{field}{stated or ''}"
    return file_name, data, media_type or BYTES


def _in_label(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    if CONTROL_CHARACTER.search(text := as_text(value)):
        raise RenderError("cannot hold a line break or other control character")
    return text


def _in_file_name(value: Any, parameter: Parameter, placeholder: Placeholder) -> str:
    text = _in_label(value, parameter, placeholder)
    steps = re.split(r"[/\\]", text)
    if ".." in steps or (len(steps) > 1 and not parameter.allow_slash):
        raise RenderError("should be a file's name, with no folder")
    return text
