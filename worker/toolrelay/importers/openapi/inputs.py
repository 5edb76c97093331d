"""The parameters that go into the path, the query, headers and cookies."""

import re
from collections.abc import Collection
from string import punctuation
from urllib.parse import quote

from toolrelay.core.text import words
from toolrelay.importers.aws import SIGNED_HEADERS
from toolrelay.importers.builder import FORM, FunctionSkipped
from toolrelay.importers.nodes import Node, as_dict, as_text, base_media_type, is_true
from toolrelay.importers.openapi.arguments import ParameterBuilder, json_text, stated_style
from toolrelay.importers.openapi.fields import fixed_fields, is_sent_as_json
from toolrelay.importers.prose import sentences
from toolrelay.json_schema.keywords import Schema

_PLACES = ("path", "query", "header", "cookie", "body", "formData")
_IN_PATH = re.compile(r"\{+([^{}]+)\}+|(?<=/):(\w+)")
_SAFE_IN_URL = re.sub(r"[{}\\]", "", punctuation)
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_RESERVED_HEADERS = re.compile(
    r"(?i)content-(?:type|length)|accept|host|transfer-encoding|accept-encoding|connection|upgrade|expect"
)
_COOKIE_VALUE = r'^[^\s",;\\]*$'


def add_inputs(arguments: ParameterBuilder, path: str, parameters: list[Node]) -> None:
    """In this order, so that a name goes to the path before the query, and to both before the body."""
    builder = arguments.builder
    path, _, fixed_query = re.sub(r"\{[?&][^{}]*\}|#.*", "", path).partition("?")
    declared = {each["name"]: each for each in parameters if each["in"] == "path"}
    in_query = {each["name"] for each in parameters if each["in"] == "query"}
    filled: dict[str, str] = {}
    builder.address += _template(arguments, "/" + path.removeprefix("/"), declared, filled)
    pairs = (pair for pair in fixed_query.split("&") if pair and pair.partition("=")[0] not in in_query)
    builder.query += [_template(arguments, pair, declared, filled) for pair in pairs]
    for parameter in parameters:
        if parameter["in"] == "querystring":
            _add_whole_query(arguments, parameter)
        elif parameter["in"] not in _PLACES:
            what = f"the parameter '{parameter['name']}'"
            arguments.leave_out(what, is_true(parameter.get("required")), "is in no known place of a request")
    for place in ("query", "header", "cookie"):
        here = {each["name"]: each for each in parameters if each["in"] == place}
        for parameter in here.values():
            if not _is_set_elsewhere(arguments, parameter):
                _add(arguments, parameter, _schema(arguments, parameter), here)


def _add_whole_query(arguments: ParameterBuilder, parameter: Node) -> None:
    """OpenAPI 3.2 may describe the query as one value: a form's fields, or a text such as JSON."""
    name, required = parameter["name"] or "query", is_true(parameter.get("required"))
    media_type, media = _content(arguments, parameter)
    schema = arguments.schemas.writable(arguments.schemas.dereference(arguments.schemas.convert(media.get("schema"))))
    if base_media_type(media_type) != FORM:
        whole = _schema(arguments, parameter)
        whole = whole if arguments.types_of(whole) == {"string"} else {"type": "string"}
        arguments.builder.query.append(arguments.add("query", name, whole, required))
    elif (fields := fixed_fields(arguments, schema)) is None:
        whole = arguments.never_null(schema) | {"type": "object"}
        arguments.builder.query.append(f"{quote(name)}={arguments.add('query', name, whole, required)}")
    else:
        for key, member in fields.items():
            encoding = as_dict(as_dict(media.get("encoding")).get(key))
            field = arguments.never_null(member)
            if is_sent_as_json(encoding):
                field = json_text(field, arguments.schemas.dereference(field).get("description", ""))
            own = encoding | {"in": "query", "name": key, "required": key in schema.get("required", ())}
            if not _is_set_elsewhere(arguments, own):
                _add(arguments, own, field, fields)


def _template(arguments: ParameterBuilder, path: str, declared: dict[str, Node], filled: dict[str, str]) -> str:
    template, position = "", 0
    for match in _IN_PATH.finditer(path):
        if match[1] or match[2] in declared:
            written = match[1] or match[2]
            if written not in filled:
                filled[written] = _in_path(arguments, written, declared)
            template += quote(path[position : match.start()], safe=_SAFE_IN_URL) + filled[written]
            position = match.end()
    return template + quote(path[position:], safe=_SAFE_IN_URL)


def _in_path(arguments: ParameterBuilder, written: str, declared: dict[str, Node]) -> str:
    """Frameworks leave their own marks: {id:int}, and {+path}, {path+}, {*path} or {name=a/*} for several segments."""
    name = written if written in declared else re.split(r"[:=]", written)[0].strip("+*.;? ")
    parameter = declared.get(name) or next((declared[each] for each in declared if words(each) == words(name)), {})
    schema = _schema(arguments, parameter)
    if secret := arguments.secret_for("path", name, schema):
        return arguments.add_secret(name, secret, required=True) or ""
    types, style = arguments.types_of(schema), parameter.get("style")
    if types == {"object"} or ("array" in types and style in ("label", "matrix") and parameter.get("explode")):
        raise FunctionSkipped(
            f"the path parameter '{name}' is an object or an exploded list, which a path cannot hold."
        )
    has_slashes = (
        bool(re.search(r"^[+*]|[+*]$|:path$|=.*/", written))
        or any(is_true(parameter.get(key)) for key in ("allowReserved", "x-ms-skip-url-encoding", "x-multi-segment"))
        or _spans_segments(arguments.schemas.dereference(schema).get("pattern", ""))
    )
    lead = "." if style == "label" else f";{quote(name)}=" if style == "matrix" else ""
    value = arguments.add("path", name, schema, required=True, allowSlash=has_slashes)
    if "content" not in parameter and "array" not in types:
        arguments.add_examples(value, parameter)
    return lead + value


def _spans_segments(pattern: str) -> bool:
    """Whether it asks for slashes, as projects/[^/]+ does. Those of a URL or an ARN are sent encoded."""
    pattern = re.sub(r"\[\\?/\]", "/", pattern)
    asked_for = re.sub(r"\[(?>(?:\\.|[^\]\\])*)\]|\(\?<?![^()]*\)", "x", pattern).replace("\\/", "/")
    return "/" in asked_for and not re.search(r"://|arn:", asked_for)


def _is_set_elsewhere(arguments: ParameterBuilder, parameter: Node) -> bool:
    """By the connection, the body, a security scheme or the worker."""
    place, name = parameter["in"], parameter["name"].lower()
    if any((scheme["in"], scheme["name"].lower()) == (place, name) for scheme in arguments.requirement.values()):
        return True
    if place != "header":
        return False
    if re.fullmatch(r"(?:x-)?idempotency-key", name):
        arguments.builder.extra_keys["idempotencyHeader"] = parameter["name"]
        return True
    has_auth = any(scheme["kind"] not in ("apiKey", "unknown") for scheme in arguments.requirement.values())
    if name in SIGNED_HEADERS and any(scheme["kind"] == "sigv4" for scheme in arguments.requirement.values()):
        return True
    return bool(_RESERVED_HEADERS.fullmatch(name)) or (name == "authorization" and has_auth)


def _add(arguments: ParameterBuilder, parameter: Node, schema: Schema, siblings: Collection[str]) -> None:
    builder, place, name = arguments.builder, parameter["in"], parameter["name"]
    required = is_true(parameter.get("required"))
    types, what = arguments.types_of(schema), f"the {place} parameter '{name}'"
    if place != "query" and not _HEADER_NAME.fullmatch(name):
        return arguments.leave_out(what, required, "has a name that HTTP does not allow")
    if secret := arguments.secret_for(place, name, schema, siblings):
        value = arguments.add_secret(name, secret, required)
    elif place != "query" and types == {"object"}:
        return arguments.leave_out(what, required, f"is an object, which a {place} cannot hold")
    elif place == "cookie" and len(siblings) > 1 and not required:
        return arguments.leave_out(what, required, "would be sent empty beside the other cookies")
    else:
        style = stated_style(parameter) if place == "query" and (not types or types & {"array", "object"}) else None
        if place == "cookie" and types <= {"string"}:
            schema = {"pattern": _COOKIE_VALUE} | schema  # A semicolon would start another cookie.
        value = arguments.add(place, name, schema, required, style=None if style == "repeat" else style)
        if "content" not in parameter and not types & {"array", "object"}:  # Lists are often shown as they are sent.
            arguments.add_examples(value, parameter)
    if value and place == "query":
        builder.query.append(f"{quote(name, safe='[]$:@,/')}={value}")
    elif value and place == "cookie":
        builder.add_cookie(name, value)
    elif value:
        builder.headers[name] = value
    return None


def _schema(arguments: ParameterBuilder, parameter: Node) -> Schema:
    media_type, media = _content(arguments, parameter)
    schema = arguments.never_null(arguments.schemas.convert(media.get("schema")))
    resolved = arguments.schemas.dereference(schema)
    description = as_text(parameter.get("description")) or resolved.get("description", "")
    if "json" in media_type:
        schema, description = json_text(schema, description), ""
    elif parameter.get("style") == "tabDelimited":
        schema, description = {"type": "string"}, sentences("Items with a tab between them", description)
    extra = {"description": description, "deprecated": is_true(parameter.get("deprecated"))}
    return (schema or {"type": "string"}) | {key: value for key, value in extra.items() if value}


def _content(arguments: ParameterBuilder, parameter: Node) -> tuple[str, Node]:
    """Its media type, if it has one, and what holds its schema."""
    for media_type, media in as_dict(parameter.get("content")).items():
        return media_type, arguments.document.resolve(media)
    return "", parameter
