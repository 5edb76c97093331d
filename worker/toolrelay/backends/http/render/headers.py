"""Renders the headers."""

from collections.abc import Callable
from typing import Any

from toolrelay.backends.http.render.content import CONTROL_CHARACTER
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import RenderError, RenderErrors, Values, comma_joined, compile_text


def compile_headers(
    headers: dict[str, Template], parameters: dict[str, Parameter]
) -> Callable[[Values, RenderErrors], dict[str, str]]:
    fixed = {name: value.filled_with("") for name, value in headers.items() if not value.placeholders}
    filled = {
        name: compile_text(value, parameters, _in_header, skips_null=True)
        for name, value in headers.items()
        if value.placeholders
    }

    def render(values: Values, errors: RenderErrors) -> dict[str, str]:
        rendered = dict(fixed)
        for name, render_value in filled.items():
            if (text := render_value(values, errors)) is not None:
                rendered[name] = text.strip(" ")
        return rendered

    return render


def _in_header(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    text = value if type(value) is str else comma_joined(value)
    if not text.isprintable() and CONTROL_CHARACTER.search(text):
        raise RenderError("cannot hold a line break or other control character")
    if text != text.strip(" "):
        raise RenderError("cannot start or end with a space, which a header would lose")
    return text
