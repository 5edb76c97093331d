"""`--json` and `--schema`: what an answer has to look like."""

import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import jsonschema_rs

from toolrelay.agent.files import naming
from toolrelay.catalog.files import parse_document, read_bytes
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten
from toolrelay.formats.loose import types_of
from toolrelay.json_schema.keywords import KEYWORDS, Schema

SchemaSource = str | os.PathLike[str] | Mapping[str, Any]

_MAX_FAULTS = 10
_RULES = KEYWORDS - {"title", "description"}


class Shape:
    def __init__(self, source: SchemaSource | None) -> None:
        with naming(source if isinstance(source, str | os.PathLike) else "schema"):
            self._schema = {} if source is None else _read_schema(source)
            try:
                self._validator = jsonschema_rs.validator_for(self._schema, offline=True, validate_formats=True)
            except (ValueError, jsonschema_rs.ReferencingError) as fault:
                raise ToolrelayError(
                    f"This is no valid JSON Schema: {shorten(str(fault).splitlines()[0], 200)}."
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

    def faults(self, value: Any) -> list[str]:
        return [
            f"At /{'/'.join(map(str, error.instance_path))}: {shorten(error.message, 300)}."
            for error in islice(self._validator.iter_errors(value), _MAX_FAULTS)
        ]


def _read_schema(source: SchemaSource) -> Schema:
    schema = dict(source) if isinstance(source, Mapping) else parse_document(read_bytes(Path(source)))
    # A provider's wrapper round a schema, or an example of the answer, would pass for one that allows anything.
    if not isinstance(schema, dict) or (schema and not schema.keys() & _RULES):
        raise ToolrelayError('This is no JSON Schema. Give one like {"type": "object", "properties": {...}}.')
    return schema
