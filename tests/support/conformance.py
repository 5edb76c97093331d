"""Judges a request by its source document, with none of the importer's code. Each check raises on an error."""

import base64
import io
import json
import re
from urllib.parse import unquote

import qs_codec
import yaml
from jsonschema import Draft4Validator
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from openapi_schema_validator import OAS30Validator, OAS31Validator
from werkzeug.datastructures import MultiDict
from werkzeug.formparser import FormDataParser
from werkzeug.http import parse_options_header

from toolrelay.core import exactjson

SECRET = "s3cret-value"

_BRACKETS = qs_codec.DecodeOptions(depth=32, parameter_limit=100_000, list_limit=1000)


class Source:
    def __init__(self, path):
        text = path.read_text()
        self.root = json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)
        version = self.root.get("openapi", "2")
        kind = {"2": Draft4Validator, "3.0": OAS30Validator, "3.1": OAS31Validator}[version[:3]]
        self._validator = kind(_with_x_nullable(self.root) if version == "2" else self.root)
        self.operations = {
            (method.upper(), route): (item, operation)
            for route, item in self.root["paths"].items()
            for method, operation in item.items()
            if method in ("get", "post", "put", "patch", "delete", "head")
        }

    def with_openapi_core(self, url):
        root = json.loads(json.dumps(self.root | {"servers": [{"url": url}]}))
        core = OpenAPI.from_dict(root, config=Config(spec_validator_cls=None))

        def judge(route, seen):
            if seen.headers.get("Content-Type", "").startswith("multipart/"):
                return  # It cannot read a field that has a list of types.
            request = MockRequest(
                url,
                seen.method,
                seen.path,
                path_pattern=route,
                args=MultiDict(list(seen.query.items())),
                view_args=_path_values(route, seen),
                headers=dict(seen.headers),
                data=seen.body,
                content_type=seen.headers.get("Content-Type", ""),
            )
            core.validate_request(request)

        return judge

    def judge(self, route, arguments, seen):
        """Every argument arrives under its name with its value, nothing else does, and the whole fits the schemas."""
        item, operation = self.operations[seen.method, route]
        left = json.loads(exactjson.text(arguments))
        declared = [self._resolved(each) for each in (*item.get("parameters", ()), *operation.get("parameters", ()))]
        query = qs_codec.decode(seen.target.partition("?")[2], _BRACKETS)
        sent = {"path": _path_values(route, seen), "query": query, "header": seen.headers}
        if any(each["in"] == "formData" for each in declared):
            sent["formData"] = _form(seen)
        for place, values in sent.items():
            here = {each["name"]: each for each in declared if each["in"] == place}
            assert place == "header" or values.keys() <= here.keys()
            for name, parameter in here.items():
                if name in values and name.lower() != "content-type":
                    schema = parameter.get("schema") or {key: parameter[key] for key in parameter if key != "required"}
                    self._fits(_take(left, place, name, _split(values[name], parameter), _as_text), schema)
                else:
                    assert not parameter.get("required"), name
        if "formData" not in sent:
            self._judge_body(operation, declared, left, seen)
        assert not left, "an argument was dropped"

    def _judge_body(self, operation, declared, left, seen):
        body = self._resolved(operation.get("requestBody") or next((p for p in declared if p["in"] == "body"), {}))
        if "Content-Type" not in seen.headers or (not seen.body and "form" not in seen.headers["Content-Type"]):
            assert not seen.body
            assert not body.get("required")
            return
        media_type = parse_options_header(seen.headers["Content-Type"])[0]
        if "content" in body:
            schema = body["content"][media_type]["schema"]
        else:
            assert not seen.body or media_type in operation.get("consumes", self.root.get("consumes"))
            schema = body["schema"]
        if media_type == "application/json":
            sent, write = json.loads(seen.body), lambda value: value
        elif "form" in media_type:
            sent, write = _form(seen), _as_text
        else:
            sent, write = seen.body.decode() if "text" in media_type else base64.b64encode(seen.body).decode(), str
        if "body" in left and write(left["body"]) == sent:
            value = left.pop("body")
        elif sent or body.get("required"):
            value = {name: _take(left, "body", name, member, write) for name, member in sent.items()}
        else:
            return
        if self._resolved(schema).get("format") != "binary":
            self._fits(value, schema)

    def _fits(self, value, schema):
        self._validator.evolve(schema=schema).validate(value)

    def _resolved(self, node):
        while "$ref" in node:
            steps, node = node["$ref"].split("/")[1:], self.root
            for step in steps:
                node = node[step]
        return node


def _take(arguments, place, name, sent, write):
    """The argument that this part of the request came from. Only JSON has types, so the rest is compared as text."""
    if sent == SECRET:
        return sent
    key = next(key for key in arguments if _letters(key) in (_letters(name), _letters(place + name)))
    value = arguments.pop(key)
    assert write(value) == sent or write(value) == [sent], name
    return value


def _letters(name):
    return re.sub(r"[\W_]", "", name)


def _as_text(value):
    if isinstance(value, dict):
        return {key: _as_text(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value if isinstance(value, str) else json.dumps(value)


def _split(sent, parameter):
    is_joined = parameter.get("type") == "array" and parameter.get("collectionFormat") != "multi"
    return sent.split(",") if is_joined else sent


def _path_values(route, seen):
    found = re.fullmatch(re.sub(r"\\\{.*?\\\}", "([^/]+)", re.escape(route)), seen.path)
    return dict(zip(re.findall(r"\{(.*?)\}", route), map(unquote, found.groups()), strict=True))


def _form(seen):
    media_type, options = parse_options_header(seen.headers.get("Content-Type", ""))
    if media_type != "multipart/form-data":
        return qs_codec.decode(seen.body.decode(), _BRACKETS)
    _, fields, files = FormDataParser().parse(io.BytesIO(seen.body), media_type, len(seen.body), options)
    uploads = {name: base64.b64encode(file.read()).decode() for name, file in files.items()}
    return qs_codec.decode({name: fields[name] for name in fields}, _BRACKETS) | uploads


def _with_x_nullable(node):
    """Swagger 2.0's extension, in words that a JSON Schema validator knows."""
    if isinstance(node, list):
        node[:] = map(_with_x_nullable, node)
    elif isinstance(node, dict):
        node.update({key: _with_x_nullable(value) for key, value in node.items()})
        if node.pop("x-nullable", False):
            return {"anyOf": [node, {"type": "null"}]}
    return node
