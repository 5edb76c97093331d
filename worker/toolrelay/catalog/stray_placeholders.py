"""Finds placeholders in keys that take none, where they would stay as written."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel

from toolrelay.core.text import shorten
from toolrelay.functions.function import Function
from toolrelay.functions.templates import Template

_TEMPLATES = ("secret", "fileName", "contentType")
_PROSE_AND_VALUES = {"description", "default", "enum", "schema"}
_BRACELESS = {"parameters", "name", "type", "minimum", "maximum"}
"""Validation allows none there. Parameters are looked at one by one."""
_QUERIES = {
    *("response.select", "response.errorWhen", "response.doubtWhen"),
    *("approval.when", "pagination.items", "pagination.next"),
    *("poll.url", "poll.until", "poll.failWhen"),
}


def errors(function: Function) -> Iterator[str]:
    spec = function.spec
    texts = _texts(spec, "", function.target.template_keys)
    places = [(f"'{key}'", key, text) for key, text in texts]
    for parameter in spec.parameters:
        places += [(f"parameter '{parameter.name}': '{key}'", key, text) for key, text in _texts(parameter, "")]
    for place, key, text in places:
        for name in dict.fromkeys(each.name for each in Template.parse(text).placeholders):
            # A fallback is a value, as a default is, and may quote an API's own templates.
            if key != "fallback" or name in function.parameters:
                fix = "Write a value, or \\{{ for plain braces." if key in _QUERIES else "Write a value."
                yield f"{place} holds {{{{{shorten(name)}}}}}, but no placeholder is filled there. {fix}"


def warnings(function: Function) -> Iterator[str]:
    for parameter in function.spec.parameters:
        for _, text in _texts(parameter.default, "default"):
            for each in Template.parse(text).placeholders:
                if each.name in function.parameters:
                    yield f"parameter '{parameter.name}' has {{{{{each.name}}}}} in its default, where it stays as is."


def _texts(value: Any, key: str, templates: tuple[str, ...] = _TEMPLATES) -> Iterator[tuple[str, str]]:
    """Each text with double braces, and its key. A key that is new to the spec takes no placeholder until listed."""
    if isinstance(value, str):
        if "{{" in value:
            yield key, value
    elif isinstance(value, BaseModel):
        aliases = _keys_without_placeholders(type(value), templates)
        for name in sorted(value.model_fields_set & aliases.keys()):
            yield from _texts(getattr(value, name), f"{key}.{aliases[name]}".lstrip("."))
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item, key)


@cache
def _keys_without_placeholders(model: type[BaseModel], templates: tuple[str, ...]) -> dict[str, str]:
    """By field. Those that can hold no braces at all are left out too, since a catalog has them by the thousand."""
    keys = {name: field.alias or name for name, field in model.model_fields.items() if field.annotation is not bool}
    return {name: key for name, key in keys.items() if key not in (*templates, *_PROSE_AND_VALUES, *_BRACELESS)}
