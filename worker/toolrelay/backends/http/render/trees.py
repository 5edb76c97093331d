"""Renders a body's tree of templates into a value."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, Values, add_errors, compile_text, quoted_text
from toolrelay.results.keeping import referenced_id

TreeRenderer = Callable[[Values, RenderErrors], Any]

ABSENT = object()

_DATA_URL = re.compile(r"data:[^,]*;base64,")


def compile_tree(node: Any, parameters: dict[str, Parameter]) -> TreeRenderer:
    if isinstance(node, Template):
        return _compile_string(node, parameters)
    if node and isinstance(node, dict):
        return _compile_object(node, parameters)
    if node and isinstance(node, list):
        items = [compile_tree(item, parameters) for item in node]
        return lambda values, errors: [each for item in items if (each := item(values, errors)) is not ABSENT] or ABSENT
    return lambda _values, _errors: node


def _compile_string(template: Template, parameters: dict[str, Parameter]) -> TreeRenderer:
    if sole := template.sole:
        name = sole.name
        if parameters[name].file:
            return lambda values, errors: _file(name, values[name], errors) if values.get(name) is not None else ABSENT
        return lambda values, _errors: values.get(name, ABSENT)
    render_text = compile_text(template, parameters, quoted_text)
    return lambda values, errors: ABSENT if (text := render_text(values, errors)) is None else text


def _compile_object(node: dict[Template, Any], parameters: dict[str, Parameter]) -> TreeRenderer:
    fixed = {
        key.filled_with(""): compile_tree(value, parameters) for key, value in node.items() if not key.placeholders
    }
    chosen = [
        (key, compile_text(key, parameters, quoted_text), compile_tree(value, parameters))
        for key, value in node.items()
        if key.placeholders
    ]

    def render(values: Values, errors: RenderErrors) -> Any:
        members = {name: value for name, member in fixed.items() if (value := member(values, errors)) is not ABSENT}
        for key, render_key, member in chosen:
            name, value = render_key(values, errors), member(values, errors)
            if name in fixed or name in members:
                add_errors(key, errors, "cannot name a key that the body already has")
            elif name is not None and value is not ABSENT:
                members[name] = value
        return members or ABSENT

    return render


def _file(name: str, value: Any, errors: RenderErrors) -> Any:
    if type(value) is list:
        return [_file(name, item, errors) for item in value]
    if type(value) is bytes:
        return value
    if isinstance(value, str):
        # It stands for the file, in an approval too, until the call is sent.
        if referenced_id(value) is not None:
            return value.encode()
        encoded = value.partition(",")[2] if _DATA_URL.match(value) else value
        data = b"".join(encoded.encode().split())
        with suppress(ValueError):
            return base64.b64decode(data + b"=" * (-len(data) % 4), altchars=b"-_", validate=True)
    errors.setdefault(name, "should be a file's bytes in base64")
    return b""
