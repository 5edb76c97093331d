"""One call's values, and the text that each becomes."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from toolrelay.core import exactjson
from toolrelay.functions.spec import Escape, Parameter
from toolrelay.functions.templates import Placeholder, Template

Values = dict[str, Any]
RenderErrors = dict[str, str]
"""Why a value cannot go where its template puts it, by parameter. Rendering goes on, so that all get named."""
TextRenderer = Callable[[Values, RenderErrors], str | None]
Encoder = Callable[[Any, Parameter, Placeholder], str]

_MAX_PLAIN_NUMBER = 400


class RenderError(Exception):
    """An error for a value that cannot go where its template puts it.

    Its text completes the sentence "'name' …". It never quotes the value, which may be a credential.
    """


def as_text(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is Decimal and abs(value.adjusted()) < _MAX_PLAIN_NUMBER:
        return f"{value:f}"
    return exactjson.text(value)


def comma_joined(value: Any, encode: Callable[[Any], str] = as_text) -> str:
    return ",".join(map(encode, value)) if type(value) is list else encode(value)


def plain_text(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    """The encoder for a place that takes any text."""
    return as_text(value)


def quoted_text(value: Any, parameter: Parameter, placeholder: Placeholder) -> str:
    """The value as text that cannot end the quotes that it stands between."""
    text, mark = as_text(value), placeholder.quote
    if mark is None or parameter.escape is Escape.NONE:
        return text
    if parameter.escape is Escape.BACKSLASH:
        return text.replace("\\", "\\\\").replace(mark, f"\\{mark}")
    if parameter.escape is Escape.DOUBLE:
        return text.replace(mark, mark * 2)
    if mark in text or "\\" in text:
        raise RenderError(f"cannot hold {mark} or a backslash")
    return text


def compile_text(
    template: Template, parameters: dict[str, Parameter], encode: Encoder, *, skips_null: bool = False
) -> TextRenderer:
    """Gives None where every placeholder is absent. Beside a present one, an absent one is empty text."""
    if not template.placeholders:
        fixed = template.filled_with("")
        return lambda _values, _errors: fixed

    start, *texts = _fixed_texts(template)
    fields = [(each.name, each, text) for each, text in zip(template.placeholders, texts, strict=True)]

    def render(values: Values, errors: RenderErrors) -> str | None:
        text, any_present = start, False
        for name, placeholder, following in fields:
            if (value := values.get(name)) is not None or (not skips_null and name in values):
                any_present = True
                try:
                    text += encode(value, parameters[name], placeholder)
                except RenderError as error:
                    errors.setdefault(name, str(error))
            text += following
        return text if any_present else None

    return render


def _fixed_texts(template: Template) -> list[str]:
    """Before the first placeholder, and after each."""
    texts = [""]
    for part in template.parts:
        if isinstance(part, str):
            texts[-1] += part
        else:
            texts.append("")
    return texts


def add_errors(template: Template, errors: RenderErrors, why: str) -> None:
    for placeholder in template.placeholders:
        errors.setdefault(placeholder.name, why)
