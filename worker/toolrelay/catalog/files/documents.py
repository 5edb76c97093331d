"""A lenient parser for third-party JSON or YAML, such as an API description. The size limits still hold."""

import math
from decimal import Decimal
from typing import Any

from toolrelay.catalog.files.json_file import json_document
from toolrelay.catalog.files.reading import decode
from toolrelay.catalog.files.yaml_file import YamlConverter
from toolrelay.catalog.files.yaml_parsing import huge_numbers_as_text, load_documents
from toolrelay.core import exactjson


def parse_document(data: bytes) -> Any:
    """A URL has no telling name, so the first character tells the format."""
    text = decode(data)
    if text.lstrip().startswith(("{", "[")):
        return json_document(text, from_an_api=True)
    documents = load_documents(huge_numbers_as_text(text), last_key_wins=True)
    return next((_LenientConverter(text).value(each, 0) for each in documents if each is not None), None)


class _LenientConverter(YamlConverter):
    """A converter that accepts odd numbers and keys, so that one example cannot fail a whole import."""

    def _key(self, key: Any) -> str:
        return key if isinstance(key, str) else exactjson.text(key) if isinstance(key, int | None) else str(key)

    def _decimal(self, rounded: float) -> Any:
        return Decimal(repr(rounded)) if math.isfinite(rounded) else str(rounded)
