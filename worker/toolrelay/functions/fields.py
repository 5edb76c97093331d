"""Field types that read what people type into a form or a table cell."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from toolrelay.core import exactjson, queries
from toolrelay.core.settings import MAX_TIMEOUT
from toolrelay.core.text import comma_separated, shorten


def matching(pattern: str, expected: str) -> AfterValidator:
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(f"should be {expected}")
        return text

    return AfterValidator(check)


def from_json_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        return exactjson.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError as error:
        quotes = re.search(r"[:,\[]\s*\{\{", text)
        hint = 'Put each placeholder in quotes, as "{{name}}": it keeps its type' if quotes else "Fix it there"
        raise ValueError(f"is not valid JSON: {exactjson.explain(error)}. {hint}") from None


def _as_number(value: Any) -> Any:
    """Where a spreadsheet parts its cells with semicolons, it writes 2,5 for two and a half."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value.replace(",", ".") if isinstance(value, str) and re.fullmatch(r"\s*\d+,\d+\s*", value) else value


def _as_count(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d*[.,]\d{3}\s*", value):
        raise ValueError(f"is {shorten(value)}, which may mean thousands or decimals. Write plain digits")
    return _as_number(value)


def _as_seconds(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d*,\d{3}\s*", value):
        raise ValueError(f"is {shorten(value)}, which may mean thousands or decimals. Write it as 1500 or 1.5")
    return _as_number(value)


def as_type(value: Any, json_type: str | None) -> Any:
    """One of an enum's values, read as the parameter's type."""
    if json_type is None or value is None:
        return value
    if json_type == "string" and isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    try:
        typed = value if json_type == "string" else from_json_text(value)
    except ValueError:
        typed = value
    if json_type == exactjson.type_name(typed) or (json_type == "number" and type(typed) is int):
        return typed
    raise ValueError(f"holds {shorten(exactjson.text(value))}, which is no {json_type}. Change it, or the type")


def from_commas(value: Any) -> Any:
    if isinstance(value, str):
        return from_json_text(value) if re.match(r'\s*\[[^:]*\]\s*$|\s*\[\s*"', value) else comma_separated(value)
    return value if isinstance(value, list) else [value]


def without_empty_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """Forms and exports write null or "" for a key that was left empty."""
    return {
        key: value
        for key, value in keys.items()
        if ((value is not None and value != "") or key in ("default", "fallback", "prefix")) and key[:2] != "x-"
    }


JsonText = BeforeValidator(from_json_text)
CommaSeparated = BeforeValidator(from_commas)
WholeNumber = BeforeValidator(_as_count)
Query = Annotated[str, AfterValidator(queries.check)]
Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT), BeforeValidator(_as_seconds)]
Count = Annotated[int, Field(ge=1), WholeNumber]


class SpecModel(BaseModel):
    """The base class of a function file's models: frozen, in camelCase, and closed to unknown keys."""

    # Most catalogs use few of these models, and building each takes milliseconds of every start.
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, keys: Any) -> Any:
        return without_empty_keys(keys) if isinstance(keys, dict) else keys
