"""Reads a collection's request as a curl command. Disabled entries are left out, as Postman leaves them out."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from toolrelay.core import exactjson
from toolrelay.core.text import words
from toolrelay.credentials.detection import is_credential_name
from toolrelay.importers.builder import FORM, JSON
from toolrelay.importers.curl.bodies import BARE_VARIABLE
from toolrelay.importers.curl.command import CurlCommand
from toolrelay.importers.curl.multipart import FormPart, base_name
from toolrelay.importers.curl.shell import VARIABLE
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text, is_true
from toolrelay.importers.postman.collection import Item, enabled, is_required
from toolrelay.importers.postman.variables import REFERENCE, PostmanValues, Variable, is_public, is_type_hint, value_of

_URL = re.compile(r"(?s)((?:[^/?#]*//)?[^/?#]*)([^?#]*)(?:\?([^#]*))?.*")
_PATH_VARIABLE = re.compile(r"(?<=/):([\w-]+)")
_CALLERS_KEY = re.compile(r"(?i)(?:api|app|access|auth|bot)[-_]?(?:key|token)$|(?:secret|password)$")
"""In a path, any other key, token or session is the id of a thing."""
_JSON_COMMENT = re.compile(r'(?s)("(?>(?:[^"\\]|\\.)*)"?)|//[^\n]*|/\*.*?(?:\*/|\Z)')
_JSON_SCALAR = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false")
_LANGUAGES = {"json": JSON, "xml": "application/xml", "html": "text/html", "javascript": "application/javascript"}


def as_command(item: Item, values: PostmanValues) -> CurlCommand:
    command = CurlCommand(method=item.method)
    _add_url(command, item.request.get("url"), values)
    for entry in _headers(item.request.get("header")):
        _add_header(command, entry, values)
    body = as_dict(item.request.get("body"))
    if body.get(as_text(body.get("mode"))) and not is_true(body.get("disabled")):
        if command.method in ("GET", "HEAD"):
            values.builder.notes.append(f"its body is left out, since a {command.method} sends none")
        else:
            _add_body(command, body, values)
    return command


def described_entries(request: Node) -> Iterator[Node]:
    """The path variables, query values and form fields, each of which may have a description."""
    url, body = as_dict(request.get("url")), as_dict(request.get("body"))
    for entries in (url.get("variable"), url.get("query"), body.get(as_text(body.get("mode")))):
        yield from enabled(entries)


def _add_url(command: CurlCommand, stated: Any, values: PostmanValues) -> None:
    url = stated if isinstance(stated, dict) else {"raw": stated}
    origin, path, query = _URL.findall(as_text(url.get("raw")).strip())[0]
    if url.get("host"):
        protocol, port = as_text(url.get("protocol")), as_text(url.get("port"))
        origin = (protocol and f"{protocol}://") + ".".join(map(as_text, as_list(url["host"]))) + (port and f":{port}")
        segments = [value_of(each) if isinstance(each, dict) else as_text(each) for each in as_list(url.get("path"))]
        path = "/" + "/".join(segments).removeprefix("/") if segments else ""
    declared = {as_text(each.get("key") or each.get("id")): value_of(each) for each in enabled(url.get("variable"))}
    path = values.marked(path, _is_version)
    path = _PATH_VARIABLE.sub(lambda match: _path_variable(match[1], declared.get(match[1], ""), values), path)
    command.url = _base_url(origin, values) + path
    if "query" in url:
        pairs = [(as_text(each.get("key")), each.get("value")) for each in enabled(url["query"])]
        texts = [key if value is None else f"{key}={as_text(value)}" for key, value in pairs if key]
        command.query = [values.marked(text).replace("&", "%26") for text in texts]
    else:
        command.query = [values.marked(query)]


def _base_url(stated: str, values: PostmanValues) -> str:
    """It may end in the start of the path."""
    url = values.marked(stated, lambda each: each.is_address)
    if url.startswith("//"):
        url = f"https:{url}"
    elif url.startswith("/"):  # From a document that named no host.
        url = values.mark(Variable("server url")) + url
    elif variable := VARIABLE.match(url):
        rest = url[variable.end() :]
        if rest.startswith("://"):
            url = f"https{rest}"
        elif re.fullmatch(r"[A-Za-z][\w-]*", rest):  # As in {{url}}orders, where the value ends with a slash.
            url = f"{variable[0]}/{rest}"
    return url.rstrip("/")


def _is_version(variable: Variable) -> bool:
    return is_public(variable) and "version" in words(variable.name)


def _path_variable(name: str, value: str, values: PostmanValues) -> str:
    if REFERENCE.fullmatch(value) and (inner := values.variable_in(marked := values.marked(value))) and inner.is_secret:
        return marked
    is_secret = _CALLERS_KEY.search(name) is not None or values.is_private("", value)
    return values.mark(Variable(name, "" if is_credential_name(name) else value, is_secret, is_example=True))


def _headers(stated: Any) -> list[Node]:
    """In text, a header is a line, and // disables it."""
    if isinstance(stated, str):
        lines = (line.partition(":") for line in stated.splitlines() if not line.startswith("//"))
        return [{"key": name, "value": value} for name, _, value in lines]
    return enabled(stated)


def _add_header(command: CurlCommand, entry: Node, values: PostmanValues) -> None:
    name, value = as_text(entry.get("key")).strip(), value_of(entry).strip()
    is_filled_by_worker = words(name)[-2:] == ["idempotency", "key"]
    if "{{$" in value and not is_filled_by_worker:
        values.builder.notes.append(f"its header {name} is left out, since Postman makes up its value")
    elif is_type_hint(value) and not (is_filled_by_worker or is_credential_name(name)):
        if is_required(entry):
            command.add_header(name, values.marked(f"{{{{{name}}}}}"))
        else:
            values.builder.notes.append(f"its header {name} is left out, since it is optional and has no value")
    elif name.lower() == "content-type":
        command.add_header(name, values.marked(value, is_public))
    elif name and value:
        command.add_header(name, values.marked(value))


def _add_body(command: CurlCommand, body: Node, values: PostmanValues) -> None:
    stated, media_type = body[body["mode"]], ""
    match body["mode"]:
        case "raw":
            text, options = as_text(stated).strip(), as_dict(as_dict(body.get("options")).get("raw"))
            implied = JSON if text.startswith(("{", "[")) and not REFERENCE.fullmatch(text) else "text/plain"
            media_type = command.header("Content-Type") or _LANGUAGES.get(as_text(options.get("language")), implied)
            command.data = [_json(text, values) if "json" in media_type.lower() else values.marked(text)]
        case "urlencoded":
            pairs = [(values.marked(each.get("key")), values.marked(each.get("value"))) for each in _fields(stated)]
            command.data, media_type = [urlencode(pairs)], FORM if pairs else ""
        case "formdata":
            command.parts = [part for each in _fields(stated) for part in _parts(each, values)]
        case "file":
            command.sends_file = True
        case "graphql":
            command.data, command.is_graphql, media_type = [_graphql(as_dict(stated), values)], True, JSON
    if media_type and not command.header("Content-Type"):
        command.add_header("Content-Type", media_type)


def _fields(stated: Any) -> list[Node]:
    return [each for each in enabled(stated) if as_text(each.get("key"))]


def _parts(entry: Node, values: PostmanValues) -> list[FormPart]:
    name, content_type = values.marked(entry["key"]), values.marked(entry.get("contentType"))
    if entry.get("type") != "file":
        return [FormPart(name, values.marked(entry.get("value")), content_type=content_type)]
    files = [base_name(as_text(each)) for each in as_list(entry.get("src"))] or [""]
    return [FormPart(name, None, content_type=content_type, local_name=each) for each in files]


def _graphql(stated: Node, values: PostmanValues) -> str:
    query, variables = values.marked(stated.get("query")), stated.get("variables") or ""
    if not re.search(r"\b(?:mutation|subscription)\b", query) and not VARIABLE.search(query):
        values.builder.extra_keys["readOnly"] = True
    text = _json(variables if isinstance(variables, str) else exactjson.text(variables), values)
    return f'{{"query": {exactjson.text(query)}, "variables": {text or "null"}}}'


def _json(text: str, values: PostmanValues) -> str:
    """Postman drops comments, and a variable with no quotes round it may be any JSON."""

    def typed(match: re.Match[str]) -> str:
        if not (variable := values.variable_in(match[1])):
            return match[0]
        variable.is_untyped = True
        return variable.public_value if _JSON_SCALAR.fullmatch(variable.public_value) else match[0]

    return BARE_VARIABLE.sub(typed, values.marked(_JSON_COMMENT.sub(lambda match: match[1] or "", text))).strip()
