"""Generates JSON Schema draft 7 from pydantic models. Editors know that draft best, and AsyncAPI builds on it."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, NoDefault
from pydantic_core import core_schema

from toolrelay.json_schema.keywords import Schema

REF_TEMPLATE = "#/definitions/{model}"


class DocstringGenerator(GenerateJsonSchema):
    """A schema generator that takes each key's description from the docstring under it.

    pydantic's `use_attribute_docstrings` would do the same on import, and so slow down every worker's start.
    """

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        model = schema["cls"]
        texts = _docstrings(*reversed(model.__mro__[: model.__mro__.index(BaseModel)]))
        by_key = {model.model_fields[name].alias or name: text for name, text in texts.items()}
        return _described(super().model_schema(schema), by_key)

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> Schema:
        return _described(super().typed_dict_schema(schema), _docstrings(schema["cls"]))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        """An editor would type a default of null or "" into the file."""
        default = super().get_default_value(schema)
        return NoDefault if default in (None, "") or isinstance(default, BaseModel) else default


class ClosedGenerator(DocstringGenerator):
    """A schema generator for what toolrelay writes itself, where a `TypedDict` has no further keys."""

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> Schema:
        return super().typed_dict_schema(schema) | {"additionalProperties": False}


def schema_of(annotation: Any, generator: type[DocstringGenerator] = DocstringGenerator) -> Schema:
    schema = TypeAdapter(annotation).json_schema(ref_template=REF_TEMPLATE, schema_generator=generator)
    if "$defs" in schema:
        schema["definitions"] = schema.pop("$defs")
    return schema


def document(
    annotation: Any, title: str, description: str, generator: type[DocstringGenerator] = DocstringGenerator
) -> Schema:
    return heading(title, description) | schema_of(annotation, generator)


def heading(title: str, description: str) -> Schema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, "description": description}


def _described(generated: Schema, texts: dict[str, str]) -> Schema:
    generated.pop("title", None)
    for key, text in texts.items():
        generated["properties"][key] = generated["properties"][key] | {"description": text}
    return generated


def _docstrings(*classes: type) -> dict[str, str]:
    found = {}
    for each in classes:
        (definition,) = ast.parse(inspect.getsource(each)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = text
    return found
