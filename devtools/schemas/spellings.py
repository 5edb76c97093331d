"""Every way to write a value that the loader takes. The usual one comes first, and is what editors offer."""

import inspect
import re
from typing import Any

from pydantic_core import core_schema

from devtools.schemas.generator import REF_TEMPLATE, DocstringGenerator
from toolrelay.backends.http.auth.flow import Schemes
from toolrelay.functions.fields import CommaSeparated, JsonText
from toolrelay.functions.options import OrBoolean, OrCalls
from toolrelay.json_schema.keywords import Schema


def ref(name: str) -> Schema:
    return {"$ref": REF_TEMPLATE.format(model=name)}


def any_of(*schemas: Schema) -> Schema:
    return {
        "anyOf": [each for schema in schemas for each in (schema["anyOf"] if schema.keys() == {"anyOf"} else [schema])]
    }


def text_like(pattern: str) -> Schema:
    return {"type": "string", "pattern": rf"^\s*(?:{pattern})\s*$"}


def in_any_case(*words: str) -> Schema:
    """JSON Schema's patterns have no flag for it."""
    return text_like(re.sub("[a-z]", lambda letter: f"[{letter[0].upper()}{letter[0]}]", "|".join(words).lower()))


SPELLINGS = {
    "Empty": {"type": ["null", "string"], "maxLength": 0},
    "BooleanAsText": in_any_case("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0"),
    "BooleanAsNumber": {"type": "integer", "minimum": 0, "maximum": 1},
    "NumberAsText": text_like(r"[-+]?[0-9_]*\.?[0-9][0-9_]*\.?(?:[eE][-+]?[0-9]+)?"),
    "JsonAsText": text_like(r"\{[\s\S]*\}|\[[\s\S]*\]|null"),
}
EMPTY, JSON_TEXT = ref("Empty"), ref("JsonAsText")
OWN_KEYS = {
    "patternProperties": {"^x-": {"description": "Yours. toolrelay ignores it."}},
    "additionalProperties": False,
}


class LenientGenerator(DocstringGenerator):
    """A schema generator that also allows what `functions.fields` and pydantic's lax mode let through.

    pydantic refuses a "$ref" that is not its own, so the spellings are written in place here, and named afterwards.
    """

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        generated = super().model_schema(schema)
        for key, own in generated["properties"].items():
            notes = {note: own.pop(note) for note in ("description", "default") if note in own}
            if "le" in own:  # pydantic's own name, for a limit that is set on top of a validator.
                own["maximum"] = own.pop("le")
            may_be_empty = own and key not in generated.get("required", ())
            generated["properties"][key] = notes | (any_of(own, SPELLINGS["Empty"]) if may_be_empty else own)
        return generated | OWN_KEYS

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        return any_of({"type": "boolean"}, SPELLINGS["BooleanAsText"], SPELLINGS["BooleanAsNumber"])

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        return any_of(super().int_schema(schema), SPELLINGS["NumberAsText"])

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        return any_of(super().float_schema(schema), SPELLINGS["NumberAsText"])

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Schema:
        return any_of({"type": "number"}, SPELLINGS["NumberAsText"])

    def enum_schema(self, schema: core_schema.EnumSchema) -> Schema:
        values = [member.value for member in schema["members"]]
        return any_of({"enum": values}, in_any_case(*values))

    def literal_schema(self, schema: core_schema.LiteralSchema) -> Schema:
        return any_of({"enum": schema["expected"]}, in_any_case(*schema["expected"]))

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        generated = super().dict_schema(schema)
        return generated | {"additionalProperties": False} if "patternProperties" in generated else generated

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        inner, read = super().function_before_schema(schema), _function_of(schema)
        if read is JsonText.func:
            return any_of(inner, SPELLINGS["JsonAsText"])
        if isinstance(owner := getattr(read, "__self__", None), Schemes):
            schemes = (self.generate_inner(flow.spec_type.__pydantic_core_schema__) for flow in owner.by_type.values())
            return any_of(*schemes, SPELLINGS["JsonAsText"])
        if read is OrCalls.func:
            return any_of({"type": "integer", "minimum": 1}, inner, SPELLINGS["NumberAsText"], SPELLINGS["JsonAsText"])
        if read is OrBoolean.func:
            return any_of(inner, {"type": "boolean"}, in_any_case("true", "false"), SPELLINGS["JsonAsText"])
        if read is CommaSeparated.func:
            one_item = [] if inner["items"].get("type") == "string" else [inner["items"]]
            return any_of(inner, {"type": "string"}, *one_item)
        return inner

    def function_after_schema(self, schema: core_schema.AfterValidatorFunctionSchema) -> Schema:
        inner, check = super().function_after_schema(schema), _function_of(schema)
        # `matching` keeps its pattern in a closure.
        if inspect.isfunction(check) and (compiled := inspect.getclosurevars(check).nonlocals.get("compiled")):
            return inner | {"pattern": f"^(?:{_beyond_ascii(compiled.pattern)})$"}
        return inner


def _function_of(schema: Any) -> Any:
    return schema["function"]["function"]


def _beyond_ascii(pattern: str) -> str:
    r"""Python's \w takes the letters of every script, and JSON Schema's does not."""
    return re.sub(r"(?<!\[)\\w", r"[\\w]", pattern).replace(r"\w", r"\w\u00aa-\uffdc")


def with_spellings_named(schema: Any) -> Any:
    if isinstance(schema, list):
        return [with_spellings_named(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    name = next((name for name, spelling in SPELLINGS.items() if spelling == schema), None)
    return ref(name) if name else {key: with_spellings_named(value) for key, value in schema.items()}
