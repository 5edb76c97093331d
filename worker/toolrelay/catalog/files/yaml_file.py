"""Converts a YAML file's entries into the values that the same file would give in JSON."""

import math
import re
from bisect import bisect_left
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from toolrelay.catalog.files.errors import MAX_BYTES, TOO_DEEP, error_at, line_of
from toolrelay.catalog.files.yaml_parsing import (
    ALIASES_TOO_LARGE,
    UnlocatedError,
    load_documents,
    repeated_key,
    restore_text,
)
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.exactjson import MAX_DEPTH

_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)[\d.]++(?:[eE][-+]?\d++)?(?![\w-])")
_INFINITE = r"(?i)(?<![\w.])(?:\.inf|\.nan|[\d.]+e\+?\d{3,})\b"


def yaml_entries(text: str) -> list[Any]:
    try:
        return _entries(text)
    except UnlocatedError as error:
        raise _with_line_number(error, text) from None


def _entries(text: str) -> list[Any]:
    converter = YamlConverter(text)
    documents = [converter.value(document, 0) for document in load_documents(text) if document is not None]
    return [entry for document in documents for entry in (document if isinstance(document, list) else [document])]


def _with_line_number(error: UnlocatedError, text: str) -> ToolrelayError:
    """Finds the line by bisection: the first suspect that still causes the error when all later ones are harmless."""
    starts = [suspect.start() for suspect in re.finditer(error.suspects, text)]

    def fails_up_to(offset: int) -> bool:
        try:
            _entries(re.sub(error.suspects, lambda s: s[0] if s.start() <= offset else f"x{s.start()}", text))
        except ToolrelayError as other:
            return other.args == error.args
        return False

    culprit = bisect_left(starts, True, key=fails_up_to)
    return error_at(line_of(text, starts[culprit]), str(error)) if culprit < len(starts) else error


class YamlConverter:
    """A converter from parsed YAML to JSON values, with exact decimals and merge keys."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._room = MAX_BYTES

    def value(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ToolrelayError(TOO_DEEP)
        if isinstance(value, str):
            self._room -= len(value)
            if self._room < 0:
                raise ToolrelayError(ALIASES_TOO_LARGE)
            return restore_text(value)
        if isinstance(value, dict):
            return self._mapping(value, depth + 1)
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, float):
            return self._decimal(value)
        if value is None or isinstance(value, int):
            return value
        raise UnlocatedError("JSON has no such type. Remove the tag (!!name).", r"!!\w+")

    def _mapping(self, mapping: dict[Any, Any], depth: int) -> dict[str, Any]:
        own = {}
        for key, value in mapping.items():
            name = self.value(self._key(key), depth)
            if name in own:
                raise repeated_key(name)
            own[name] = self.value(value, depth)
        bases = own.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise UnlocatedError(
                    "'<<' merges only mappings. Give it one, as in <<: *name, or a list of them.", "<<"
                )
            for name, value in base.items():
                own.setdefault(name, value)
        return own

    def _key(self, key: Any) -> str:
        if isinstance(key, str):
            return key
        if key is None or isinstance(key, int):
            return exactjson.text(key)
        if isinstance(key, frozenset):  # YAML reads {{name}} as a mapping whose key is a mapping.
            raise UnlocatedError('A {{placeholder}} has no quotes. Quote it: "{{name}}".', r"\{\{[^{}\n]*\}\}")
        suspects = r"(?:\b\d+\.\d*|\[[^\[\]\n]*\])(?=\s*:)"
        raise UnlocatedError("A key is a decimal or a list. Put it in quotes.", suspects)

    def _decimal(self, rounded: float) -> Decimal:
        """The parser gives only a float, so the digits are looked up in the text."""
        if not math.isfinite(rounded):
            raise UnlocatedError("A number is infinite or NaN. Write a finite one, or put it in quotes.", _INFINITE)
        spellings = self._spellings.get(abs(rounded), {})
        if len(set(spellings.values())) != 1:
            raise UnlocatedError(
                "A decimal has too many digits for YAML to keep it exact. Shorten it, or write this file as JSON.",
                re.escape(max(spellings, key=len, default="!!float")),
            )
        exact = spellings.get(repr(abs(rounded)), next(iter(spellings.values())))
        return exact.copy_negate() if math.copysign(1, rounded) < 0 else exact

    @cached_property
    def _spellings(self) -> dict[float, dict[str, Decimal]]:
        """All that looks like a number, by the float that it rounds to."""
        spellings: dict[float, dict[str, Decimal]] = {}
        for spelling in sorted(dict.fromkeys(_NUMBER.findall(self._text)), key=str.isdigit):
            with suppress(InvalidOperation):
                exact = Decimal(spelling)
                spellings.setdefault(float(exact), {})[spelling] = exact
        return spellings
