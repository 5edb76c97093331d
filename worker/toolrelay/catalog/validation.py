"""Validates the keys in a file, and gives a function or its errors."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from toolrelay.backends.registry import target_type_for
from toolrelay.catalog import exports, rules
from toolrelay.core import exactjson
from toolrelay.core.text import suggestion
from toolrelay.functions import spec_errors
from toolrelay.functions.api import Api
from toolrelay.functions.function import VARIABLE_PREFIX, Function
from toolrelay.functions.parameters_schema import arguments_schema
from toolrelay.functions.spec import Parameter, ToolSpec
from toolrelay.functions.spec_errors import noting
from toolrelay.functions.target import Target
from toolrelay.functions.templates import Template
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import DEFINITIONS, Schema

Spec = TypeVar("Spec", bound=ToolSpec)


@dataclass
class Entry:
    """One function of a catalog, valid or not. A file that cannot be read is an entry with no name."""

    file: Path
    index: int = 0
    name: str | None = None
    function: Function | None = None
    errors: list[str] = field(default_factory=list)
    undocumented: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    """Known even if it has errors."""
    api: str | None = None
    api_file: Path | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        """Those that it is made from."""
        return (self.file, self.api_file) if self.api_file else (self.file,)

    @property
    def is_active(self) -> bool:
        return self.function is not None and self.function.is_switched_on and not self.errors


def check_function(raw: Any, file: Path = Path(), index: int = 0) -> Entry:
    entry = Entry(file, index)
    if not isinstance(raw, dict):
        entry.errors.append(f"item {index + 1} is no function. Write an object with name, method and endpoint.")
        return entry
    keys = exports.unwrap(raw)
    entry.name = name if isinstance(name := keys.get("name"), str) else None
    compile_function(entry, keys, target_type_for(keys))
    return entry


def compile_function(
    entry: Entry,
    keys: dict[str, Any],
    kind: type[Target],
    *,
    api: Api | None = None,
    shared_schema: Schema | None = None,
) -> None:
    """Gives the entry its function or its errors."""
    spec, own_schema = _read_keys(entry, keys, kind.spec_type, kind)
    if not spec:
        return
    variables = {each.name: _variable(each) for each in spec.parameters if each.env}
    if target := kind.parse(spec, variables, entry.errors):
        with noting(entry.errors, "parameters"):
            schemas = _schemas(spec, target.required_parameters(), shared_schema or own_schema)
            entry.function = Function(spec, *schemas, keys, target, variables, api)
    if entry.function:
        entry.errors += rules.errors(entry.function)


def describe_bug(bug: Exception) -> str:
    return f"toolrelay could not check this file ({type(bug).__name__}). Please report it."


def check_tool(keys: dict[str, Any]) -> Tool:
    """A tool that somebody else runs. Raises `ValueError` with every error."""
    entry = Entry(Path())
    spec, shared_schema = _read_keys(entry, keys, ToolSpec)
    if spec:
        with noting(entry.errors, "parameters"):
            tool = Tool(spec, *_schemas(spec, set(), shared_schema))
            entry.errors += rules.tool_errors(tool)
    if entry.errors:
        raise ValueError(" ".join(entry.errors))
    return tool


def _read_keys(
    entry: Entry, keys: dict[str, Any], model: type[Spec], kind: type[Target] = Target
) -> tuple[Spec | None, Schema]:
    parameters = None
    shared_schema: Schema = {}
    with noting(entry.errors, "parameters"):
        parameters, shared_schema = exports.read_parameters(keys.get("parameters"))
    parameters_were_read = not entry.errors
    keys = keys | {"parameters": parameters}
    try:
        spec = model.model_validate(keys)
    except ValidationError as invalid:
        entry.errors += spec_errors.describe(invalid, keys, model)
        spec = None
    if parameters_were_read and isinstance(parameters or [], list):
        _find_undocumented(entry, keys, kind)
    return spec, shared_schema


def _find_undocumented(entry: Entry, keys: dict[str, Any], kind: type[Target]) -> None:
    """Reads the keys as written, so that it also speaks of a function that has other errors."""
    parameters = [each for each in keys["parameters"] or () if isinstance(each, dict)]
    declared = [*(str(each.get("name")) for each in parameters), *kind.own_placeholders]
    labels = [each.get(key) for each in parameters for key in ("fileName", "contentType") if key in each]
    names = placeholders_in([*(keys.get(key) for key in kind.template_keys), *labels])
    entry.undocumented = [name for name in names if name not in declared]
    for name in entry.undocumented:
        hint = suggestion(name, declared, "Add it to 'parameters', or write \\{{ for plain braces.")
        entry.errors.append(f"the placeholder {{{{{name}}}}} has no parameter.{hint}")


def placeholders_in(values: Iterable[Any]) -> list[str]:
    """The names in these values of keys, at any depth."""
    names: dict[str, None] = {}
    for value in values:
        is_json_text = isinstance(value, str) and value.lstrip().startswith(("{", "[", '"'))
        _add_placeholders(exactjson.value_or_text(value) if is_json_text else value, names)
    return list(names)


def _add_placeholders(value: Any, names: dict[str, None]) -> None:
    if isinstance(value, str):
        for each in Template.parse(value).placeholders if "{{" in value else ():
            names[each.name] = None
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _add_placeholders(item, names)


def _variable(parameter: Parameter) -> str | None:
    if value := os.environ.get(f"{VARIABLE_PREFIX}{parameter.env}", "").strip():
        return value
    if not parameter.has_default:
        return None
    return parameter.default if isinstance(parameter.default, str) else exactjson.text(parameter.default)


def _schemas(spec: ToolSpec, needed: set[str], shared: Schema) -> tuple[Schema, Schema]:
    given, filled = list[Parameter](), list[Parameter]()
    for each in spec.parameters:
        (given if each.is_from_model else filled).append(each)
    required = [each.name for each in given if each.required or (each.name in needed and not each.has_default)]
    definitions = {key: shared[key] for key in DEFINITIONS if key in shared and filled}
    return arguments_schema(given, dict.fromkeys(required), shared), arguments_schema(filled, (), definitions)
