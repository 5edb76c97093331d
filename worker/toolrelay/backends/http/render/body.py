"""Renders the body, in the encoding that its Content-Type picks."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

from toolrelay.backends.http.render.content import Body, Encoding
from toolrelay.backends.http.render.forms import FormEncoder
from toolrelay.backends.http.render.multipart import BYTES, PartMetadata
from toolrelay.backends.http.render.request import Method
from toolrelay.backends.http.render.trees import ABSENT, TreeRenderer, compile_tree
from toolrelay.core import exactjson
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import RenderError, RenderErrors, Values, as_text, compile_text, quoted_text

Encoded = tuple[bytes | None, str | None]
"""The bytes, and the Content-Type where it is not simply the function's own."""

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def compile_body(
    body: Body | None, method: Method, parameters: dict[str, Parameter]
) -> Callable[[Values, RenderErrors], Encoded]:
    if body is None:
        return lambda _values, _errors: (None, None)
    render_tree, encode = _compile_value(body, parameters), _compile_encoding(body, parameters)
    # The outermost object or list stays when it comes out empty.
    when_absent = type(body.tree)() if isinstance(body.tree, dict | list) else ABSENT

    def render(values: Values, errors: RenderErrors) -> Encoded:
        if (tree := render_tree(values, errors)) is ABSENT:
            tree = when_absent
        if tree is ABSENT or (method is Method.DELETE and tree in ({}, [])):
            return None, None
        return encode(tree, values, errors)

    return render


def _compile_value(body: Body, parameters: dict[str, Parameter]) -> TreeRenderer:
    if body.encoding not in (Encoding.XML, Encoding.TEXT) or body.tree.sole:
        return compile_tree(body.tree, parameters)
    render_text = compile_text(body.tree, parameters, _in_xml if body.encoding is Encoding.XML else quoted_text)
    # A document still goes when all its placeholders are absent.
    return lambda values, errors: render_text(values, errors) or body.tree.filled_with("")


def _compile_encoding(body: Body, parameters: dict[str, Parameter]) -> Callable[[Any, Values, RenderErrors], Encoded]:
    whole = parameters[body.tree.sole.name] if isinstance(body.tree, Template) and body.tree.sole else None
    if whole and whole.content_type:
        labels = PartMetadata(whole, parameters)
        return lambda value, values, errors: (value, labels.media_type(values, errors) or BYTES)
    if (whole and whole.file) or body.encoding in (Encoding.XML, Encoding.TEXT):
        implied = None if body.has_content_type else BYTES
        return lambda value, _values, _errors: (value if type(value) is bytes else as_text(value).encode(), implied)
    if body.encoding is Encoding.JSON:
        implied = None if body.has_content_type else "application/json"
        return lambda value, _values, _errors: (exactjson.dumps(value), implied)
    form = FormEncoder(body, whole, parameters)
    return form.urlencoded if body.encoding is Encoding.FORM else form.multipart


def _in_xml(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    if _NOT_IN_XML.search(text := as_text(value)):
        raise RenderError("cannot hold a control character, which XML has no way to write")
    # A parser turns these three into a space or a line feed unless they are references.
    return escape(text).replace("\t", "&#9;").replace("\n", "&#10;").replace("\r", "&#13;")
