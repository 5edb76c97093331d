"""The parameters that go into the path, the query, headers and cookies."""

import re
from collections.abc import Collection
from string import punctuation
from urllib.parse import quote

from toolrelay.functions.schema import Schema
from toolrelay.importers.draft import Skipped
from toolrelay.importers.openapi.arguments import Arguments, json_text, stated_style
from toolrelay.importers.openapi.nodes import Node, is_true, mapping, text
from toolrelay.importers.prose import sentences
from toolrelay.wording import words

_IN_PATH = re.compile(r"\{+([^{}]+)\}+|(?<=/):(\w+)")
_SAFE_IN_URL = re.sub(r"[{}\\]", "", punctuation)
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_NOT_THE_MODELS = re.compile(
    r"(?i)content-(?:type|length)|host|transfer-encoding|accept-encoding|connection|upgrade|expect"
)
_COOKIE_VALUE = r'^[^\s",;\\]*$'


def add_inputs(arguments: Arguments, path: str, parameters: list[Node]) -> None:
    """In this order, so that a name goes to the path before the query, and to both before the body."""
    draft = arguments.draft
    path, _, fixed_query = re.sub(r"\{[?&][^{}]*\}|#.*", "", path).partition("?")
    declared = {each["name"]: each for each in parameters if each["in"] == "path"}
    in_query = {each["name"] for each in parameters if each["in"] == "query"}
    filled: dict[str, str] = {}
    draft.address += _template(arguments, "/" + path.removeprefix("/"), declared, filled)
    pairs = (pair for pair in fixed_query.split("&") if pair and pair.partition("=")[0] not in in_query)
    draft.query += [_template(arguments, pair, declared, filled) for pair in pairs]
    for place in ("query", "header", "cookie"):
        here = {each["name"]: each for each in parameters if each["in"] == place}
        for parameter in here.values():
            if not _is_taken_care_of(arguments, parameter):
                _add(arguments, parameter, here)


def _template(arguments: Arguments, path: str, declared: dict[str, Node], filled: dict[str, str]) -> str:
    template, position = "", 0
    for match in _IN_PATH.finditer(path):
        if match[1] or match[2] in declared:
            written = match[1] or match[2]
            if written not in filled:
                filled[written] = _in_path(arguments, written, declared)
            template += quote(path[position : match.start()], safe=_SAFE_IN_URL) + filled[written]
            position = match.end()
    return template + quote(path[position:], safe=_SAFE_IN_URL)


def _in_path(arguments: Arguments, written: str, declared: dict[str, Node]) -> str:
    """Frameworks leave their own marks: {id:int}, and {+path}, {path+}, {*path} or {name=a/*} for several segments."""
    name = written if written in declared else re.split(r"[:=]", written)[0].strip("+*.;? ")
    parameter = declared.get(name) or next((declared[each] for each in declared if words(each) == words(name)), {})
    schema = _schema(arguments, parameter)
    if secret := arguments.secret_for("path", name, schema):
        return arguments.add_secret(name, secret, required=True) or ""
    types, style = arguments.types_of(schema), parameter.get("style")
    if types == {"object"} or ("array" in types and style in ("label", "matrix") and parameter.get("explode")):
        raise Skipped(f"the path parameter '{name}' is an object or an exploded list, which a path cannot hold.")
    has_slashes = bool(re.search(r"^[+*]|[+*]$|:path$", written)) or any(
        is_true(parameter.get(key)) for key in ("allowReserved", "x-ms-skip-url-encoding", "x-multi-segment")
    )
    lead = "." if style == "label" else f";{quote(name)}=" if style == "matrix" else ""
    return lead + arguments.add("path", name, schema, required=True, allowSlash=has_slashes)


def _is_taken_care_of(arguments: Arguments, parameter: Node) -> bool:
    """By the connection, the body, a security scheme or the worker."""
    place, name = parameter["in"], parameter["name"].lower()
    if any((scheme["in"], scheme["name"].lower()) == (place, name) for scheme in arguments.requirement.values()):
        return True
    if place != "header":
        return False
    if re.fullmatch(r"(?:x-)?idempotency-key", name):
        arguments.draft.further["idempotencyHeader"] = parameter["name"]
        return True
    signs_in = any(scheme["kind"] not in ("apiKey", "unknown") for scheme in arguments.requirement.values())
    return bool(_NOT_THE_MODELS.fullmatch(name)) or (name == "authorization" and signs_in)


def _add(arguments: Arguments, parameter: Node, siblings: Collection[str]) -> None:
    draft, place, name = arguments.draft, parameter["in"], parameter["name"]
    schema, required = _schema(arguments, parameter), is_true(parameter.get("required"))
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
    if value and place == "query":
        draft.query.append(f"{quote(name, safe='[]$:@,/')}={value}")
    elif value and place == "cookie":
        draft.add_cookie(name, value)
    elif value:
        draft.headers[name] = value
    return None


def _schema(arguments: Arguments, parameter: Node) -> Schema:
    media_type, media = next(iter(mapping(parameter.get("content")).items()), ("", parameter))
    schema = arguments.never_null(arguments.schemas.convert(mapping(media).get("schema")))
    opened = arguments.schemas.opened(schema)
    description = text(parameter.get("description")) or opened.get("description", "")
    if "json" in media_type:
        schema, description = json_text(schema, description), ""
    elif parameter.get("style") == "tabDelimited":
        schema, description = {"type": "string"}, sentences("Items with a tab between them", description)
    extra = {"description": description, "deprecated": is_true(parameter.get("deprecated"))}
    return (schema or {"type": "string"}) | {key: value for key, value in extra.items() if value}
