"""From the keys in a file to a function, or to the reasons why not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from toolrelay.backends.http.auth.flow import parse_auth
from toolrelay.backends.http.render.content import Body, parse_body, parse_headers
from toolrelay.backends.http.render.endpoint import Endpoint, parse_endpoint
from toolrelay.catalog import exports, rules
from toolrelay.core import exactjson
from toolrelay.core.text import suggestion
from toolrelay.functions import spec_errors
from toolrelay.functions.function import VARIABLE_PREFIX, Function
from toolrelay.functions.spec import FunctionSpec, Method, Parameter, ToolSpec
from toolrelay.functions.templates import Template
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import DEFINITIONS, Schema, arguments_schema

Spec = TypeVar("Spec", bound=ToolSpec)


@dataclass
class Entry:
    """One function of a catalog, sound or not. A file that cannot be read is an entry with no name."""

    file: Path
    index: int = 0
    name: str | None = None
    function: Function | None = None
    errors: list[str] = field(default_factory=list)
    undocumented: list[str] = field(default_factory=list)

    @property
    def is_active(self) -> bool:
        return self.function is not None and self.function.spec.is_active and not self.errors


def check_function(raw: Any, file: Path = Path(), index: int = 0) -> Entry:
    entry = Entry(file, index)
    if not isinstance(raw, dict):
        entry.errors.append(f"item {index + 1} is no function. Write an object with name, method and endpoint.")
        return entry
    keys = exports.unwrap(raw)
    entry.name = name if isinstance(name := keys.get("name"), str) else None
    spec, shared_schema = _read_keys(entry, keys, FunctionSpec)
    if spec and (function := _parse(entry, spec, keys, shared_schema)):
        entry.function = function
        entry.errors += rules.errors(function)
    return entry


def check_tool(keys: dict[str, Any]) -> Tool:
    """A tool that somebody else runs. Raises `ValueError` with every error."""
    entry = Entry(Path())
    spec, shared_schema = _read_keys(entry, keys, ToolSpec)
    if spec:
        with _noting(entry, "parameters"):
            tool = Tool(spec, *_schemas(spec, set(), shared_schema))
            entry.errors += rules.tool_errors(tool)
    if entry.errors:
        raise ValueError(" ".join(entry.errors))
    return tool


def _read_keys(entry: Entry, keys: dict[str, Any], model: type[Spec]) -> tuple[Spec | None, Schema]:
    parameters = None
    shared_schema: Schema = {}
    with _noting(entry, "parameters"):
        parameters, shared_schema = exports.read_parameters(keys.get("parameters"))
    parameters_were_read = not entry.errors
    keys = keys | {"parameters": parameters}
    try:
        spec = model.model_validate(keys)
    except ValidationError as invalid:
        entry.errors += spec_errors.describe(invalid, keys)
        spec = None
    if parameters_were_read and isinstance(parameters or [], list):
        _find_undocumented(entry, keys)
    return spec, shared_schema


def _find_undocumented(entry: Entry, keys: dict[str, Any]) -> None:
    """Reads the keys as written, so that it also speaks of a function that has other faults."""
    parameters = [each for each in keys["parameters"] or () if isinstance(each, dict)]
    declared = [str(each.get("name")) for each in parameters]
    labels = [each.get(key) for each in parameters for key in ("fileName", "contentType")]
    texts = _texts_in([*(keys.get(key) for key in ("endpoint", "headers", "body", "auth")), *labels])
    names = dict.fromkeys(each.name for text in texts if "{{" in text for each in Template.parse(text).placeholders)
    entry.undocumented = [name for name in names if name not in declared]
    for name in entry.undocumented:
        cure = suggestion(name, declared, "Add it to 'parameters', or write \\{{ for plain braces.")
        entry.errors.append(f"the placeholder {{{{{name}}}}} has no parameter.{cure}")


def _texts_in(value: Any, *, outermost: bool = True) -> Iterator[str]:
    for item in [*value, *value.values()] if isinstance(value, dict) else value:
        if outermost and isinstance(item, str):
            item = exactjson.value_or_text(item)
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            yield from _texts_in(item, outermost=False)


def _parse(entry: Entry, spec: FunctionSpec, source: dict[str, Any], shared_schema: Schema) -> Function | None:
    variables = {each.name: _variable(each) for each in spec.parameters if each.env}
    endpoint, headers, body, sign_in, schemas = None, {}, None, None, None
    with _noting(entry, "endpoint"):
        endpoint = parse_endpoint(Template.parse(spec.endpoint.strip()), variables)
    with _noting(entry, "headers"):
        headers = parse_headers(spec.headers)
    with _noting(entry, "body"):
        body = _if_sent(parse_body(spec.body, headers), spec.method)
    with _noting(entry, "auth"):
        sign_in = parse_auth(spec.auth, variables) if spec.auth else None
    with _noting(entry, "parameters"):
        schemas = endpoint and _schemas(spec, _names_in_address(endpoint), shared_schema)
    return (
        Function(spec, *schemas, source, endpoint, headers, body, sign_in, variables) if endpoint and schemas else None
    )


def _variable(parameter: Parameter) -> str | None:
    if value := os.environ.get(f"{VARIABLE_PREFIX}{parameter.env}", "").strip():
        return value
    if not parameter.has_default:
        return None
    return parameter.default if isinstance(parameter.default, str) else exactjson.text(parameter.default)


def _if_sent(body: Body | None, method: Method) -> Body | None:
    return None if method in (Method.GET, Method.HEAD) else body


def _names_in_address(endpoint: Endpoint) -> set[str]:
    return {each.name for template in (endpoint.origin, *endpoint.segments) for each in template.placeholders}


def _schemas(spec: ToolSpec, in_address: set[str], shared: Schema) -> tuple[Schema, Schema]:
    given = [each for each in spec.parameters if each.is_from_model]
    filled = [each for each in spec.parameters if not each.is_from_model]
    required = [each.name for each in given if each.required or (each.name in in_address and not each.has_default)]
    definitions = {key: shared[key] for key in DEFINITIONS if key in shared and filled}
    return arguments_schema(given, dict.fromkeys(required), shared), arguments_schema(filled, (), definitions)


@contextmanager
def _noting(entry: Entry, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        entry.errors.append(f"'{key}' {error}.")
