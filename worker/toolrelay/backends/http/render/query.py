"""Renders the query."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote_plus

from toolrelay.backends.http.render.fields import encode_field, overrides_key, percent_encoded, spread
from toolrelay.functions.spec import Parameter, Style
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import RenderError, RenderErrors, Values, add_errors, compile_text, quoted_text

PairRenderer = Callable[[Values, RenderErrors], list[str]]


def compile_query(
    pairs: list[tuple[Template, Template | None]], parameters: dict[str, Parameter]
) -> Callable[[Values, RenderErrors], str]:
    own_keys = {unquote_plus(key.filled_with("")) for key, value in pairs if not key.placeholders}
    renderers = [_compile_pair(key, value, parameters, own_keys) for key, value in pairs]

    def render(values: Values, errors: RenderErrors) -> str:
        rendered: list[str] = []
        for render_pair in renderers:
            rendered += render_pair(values, errors)
        return "&".join(rendered)

    return render


def _compile_pair(
    key: Template, value: Template | None, parameters: dict[str, Parameter], own_keys: set[str]
) -> PairRenderer:
    render_key = compile_text(key, parameters, _in_query, skips_null=True)
    render_value = compile_text(value, parameters, _in_query, skips_null=True) if value else None
    sole = value and value.sole
    key_is_chosen = bool(key.placeholders)

    def render(values: Values, errors: RenderErrors) -> list[str]:
        if (name := render_key(values, errors)) is None:
            return []
        if key_is_chosen and overrides_key(unquote_plus(name), own_keys):
            add_errors(key, errors, "cannot name a key that the query already has")
        if sole and type(several := values.get(sole.name)) in (list, dict):
            try:
                return _spread(name, several, parameters[sole.name].style or Style.REPEAT, own_keys)
            except RenderError as error:
                errors.setdefault(sole.name, str(error))
        if render_value is None:
            return [name]
        return [] if (text := render_value(values, errors)) is None else [f"{name}={text}"]

    return render


def _spread(written: str, value: Any, style: Style, own_keys: set[str]) -> list[str]:
    name, pairs = unquote_plus(written), []
    for key, item in spread(name, value, style):
        if style is Style.REPEAT and key != name and overrides_key(key, own_keys):
            raise RenderError("cannot hold a key that the query already has")
        pairs.append(f"{written if key == name else percent_encoded(key)}={encode_field(item, style)}")
    return pairs


def _in_query(value: Any, parameter: Parameter, placeholder: Placeholder) -> str:
    return percent_encoded(quoted_text(value, parameter, placeholder))
