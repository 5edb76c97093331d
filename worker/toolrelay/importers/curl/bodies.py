"""A command's body, with a parameter for each field."""

import re
from html import escape, unescape
from typing import Any
from urllib.parse import parse_qsl

from toolrelay.backends.http.render.content import Encoding
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.credentials.detection import is_opaque
from toolrelay.importers.builder import FORM, JSON, MULTIPART
from toolrelay.importers.curl.command import CurlCommand
from toolrelay.importers.curl.forms import FILE, form_body
from toolrelay.importers.curl.multipart import FormPart, read_multipart
from toolrelay.importers.curl.shell import VARIABLE
from toolrelay.importers.curl.values import ValueMapper

BARE_VARIABLE = re.compile(rf'"(?>(?:[^"\\]|\\.)*)"?|({VARIABLE.pattern})')
_IN_XML = re.compile(r"""<(?:[\w.-]+:)?(?P<tag>[\w.-]+)(?:\s[^<>]*)?(?<!/)>(?=(?P<text>[^<]++)<)""")
_ATTRIBUTE = re.compile(r"""(?<![\w.:-])([\w.:-]+)\s*=\s*(?:"([^"<]*)"|'([^'<]*)')""")
_GRAPHQL = re.compile(r"\s*(?:query\b|mutation\b|\{)")


def add_body(values: ValueMapper, command: CurlCommand) -> None:
    builder, data = values.builder, "&".join(command.data)
    stated = command.header("Content-Type") or ""
    media_type = stated.partition(";")[0].strip().lower()
    if not stated and data.lstrip().startswith(("{", "[")):
        media_type = JSON
        builder.notes.append("its body is sent as JSON, though curl would have labelled it a form")
    if command.parts and media_type.startswith("multipart/") and media_type != MULTIPART:
        raise ToolrelayError(
            f"The {values.noun}'s parts are no {MULTIPART}, which is the only kind that a function sends."
        )
    media_type = MULTIPART if command.parts else media_type or ("application/octet-stream" if not data else FORM)
    encoding = next(each for each in Encoding if re.fullmatch(each.value, media_type))
    if not (data or command.parts or command.sends_file):
        builder.headers |= {"Content-Type": values.content_type(stated)} if stated else {}
        return
    is_whole = command.sends_file or VARIABLE.fullmatch(data)
    # A multipart form gets a new boundary for each request.
    content_type = stated if stated and encoding is not Encoding.MULTIPART else media_type
    is_bytes = bool(is_whole) and _whole(encoding, media_type) is FILE
    builder.set_content_type(values.content_type(content_type), is_bytes=is_bytes)
    if is_whole:
        builder.body = builder.add("body", _whole(encoding, media_type), "request")
    elif encoding is Encoding.JSON:
        builder.body = _json(values, data, command.is_graphql)
    elif encoding is Encoding.FORM:
        builder.body = form_body(values, [FormPart(*pair) for pair in parse_qsl(data, keep_blank_values=True)])
    elif encoding is Encoding.MULTIPART:
        builder.body = form_body(values, command.parts or read_multipart(stated, data))
    elif encoding is Encoding.XML:
        builder.body = _xml(values, data)
    else:
        builder.body = values.field("request", "body", data)


def _whole(encoding: Encoding, media_type: str) -> dict[str, Any]:
    if encoding in (Encoding.JSON, Encoding.FORM, Encoding.MULTIPART):
        return {"type": "object", "description": "The request's body", "required": True}
    if encoding is Encoding.XML or media_type.startswith("text/"):
        return {"type": "string", "description": f"The request's body, as {media_type}", "required": True}
    return FILE


def _json(values: ValueMapper, data: str, is_graphql: bool) -> Any:
    try:
        body = exactjson.loads(BARE_VARIABLE.sub(lambda match: f'"{match[0]}"' if match[1] else match[0], data))
    except ValueError as error:
        place = re.search(r" at line \d+ column \d+$", str(error))
        raise ToolrelayError(
            f"The {values.noun}'s body is not valid JSON{place[0] if place else ''}. Fix it."
        ) from None
    if exactjson.nests_too_deep(body):
        raise ToolrelayError(f"The {values.noun}'s body nests deeper than the limit of {exactjson.MAX_DEPTH} levels.")
    if not isinstance(body, dict):
        return values.field("request", "body", body)
    query, variables = body.get("query"), body.get("variables")
    looks_like_graphql = isinstance(query, str) and _GRAPHQL.match(query) and isinstance(variables, dict) and variables
    if not (is_graphql or looks_like_graphql) or values.is_private("", query):
        return values.members("body", body)
    # The operation stays as it is, and the model fills its variables.
    operation = {key: values.key(body[key]) for key in ("query", "operationName") if isinstance(body.get(key), str)}
    rest = {key: value for key, value in body.items() if key not in ("query", "operationName", "variables")}
    filled = {"variables": values.members("body", variables)} if isinstance(variables, dict) else {}
    return operation | filled | values.members("body", rest)


def _xml(values: ValueMapper, data: str) -> str:
    """Each element's text becomes a parameter, and the markup stays."""
    data = re.sub(r"(?s)<!--.*?(?:-->|$)|<!\[CDATA\[(.*?)(?:\]\]>|$)", lambda match: escape(match[1] or ""), data)
    texts = [
        (*match.span("text"), match["tag"], True) for match in _IN_XML.finditer(data) if not match["text"].isspace()
    ]
    attributes = [(*match.span(match.lastindex or 0), match[1], False) for match in _ATTRIBUTE.finditer(data)]
    template, position = "", 0
    for start, end, name, is_text in sorted(texts + attributes):
        value = unescape(data[start:end])
        is_fixed = not is_text and (
            name.startswith("xmlns") or not (values.is_private(name, value) or is_opaque(value))
        )
        if start >= position and not is_fixed:
            template += values.fixed(data[position:start], by_model=True) + values.field("body", name, value)
            position = end
    return template + values.fixed(data[position:], by_model=True)
