"""The JSON Schema that an answer has to fit under `--json` and `--schema`."""

import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import jsonschema_rs

from toolrelay.catalog.files import parse_document, read_bytes
from toolrelay.catalog.files.errors import errors_prefixed_with
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten
from toolrelay.json_schema.keywords import KEYWORDS, Schema, types_of

SchemaSource = str | os.PathLike[str] | Mapping[str, Any]

_MAX_ERRORS = 10
_CONSTRAINTS = KEYWORDS - {"title", "description"}


class AnswerSchema:
    """A validator for the model's final answer, and the instruction that asks for it."""

    def __init__(self, source: SchemaSource | None) -> None:
        with errors_prefixed_with(source if isinstance(source, str | os.PathLike) else "schema"):
            self._schema = {} if source is None else _read_schema(source)
            try:
                self._validator = jsonschema_rs.validator_for(self._schema, offline=True, validate_formats=True)
            except (ValueError, jsonschema_rs.ReferencingError) as error:
                raise ToolrelayError(
                    f"This is no valid JSON Schema: {shorten(str(error).splitlines()[0], 200)}."
                ) from None

    @property
    def instruction(self) -> str:
        """OpenAI refuses JSON mode unless a message has the word."""
        fitting = f" It has to fit this JSON Schema:\n{exactjson.text(self._schema)}" if self._schema else ""
        return f"Give your final answer as valid json: one JSON value, with no other text and no code fence.{fitting}"

    @property
    def is_object(self) -> bool:
        """OpenAI's JSON mode gives nothing else."""
        return not self._schema or "object" in types_of(self._schema) or "properties" in self._schema

    def validation_errors(self, value: Any) -> list[str]:
        return [
            f"At /{'/'.join(map(str, error.instance_path))}: {shorten(error.message, 300)}."
            for error in islice(self._validator.iter_errors(value), _MAX_ERRORS)
        ]


def _read_schema(source: SchemaSource) -> Schema:
    schema = dict(source) if isinstance(source, Mapping) else parse_document(read_bytes(Path(source)))
    # A provider's wrapper round a schema, or an example of the answer, would pass for one that allows anything.
    if not isinstance(schema, dict) or (schema and not schema.keys() & _CONSTRAINTS):
        raise ToolrelayError('This is no JSON Schema. Give one like {"type": "object", "properties": {...}}.')
    return schema
