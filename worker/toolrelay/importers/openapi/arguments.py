"""Declares one operation's inputs as parameters or as secrets."""

from collections.abc import Iterable
from typing import Any

from toolrelay.core.text import words
from toolrelay.importers.builder import JSON, FunctionBuilder, FunctionSkipped, RawSpec
from toolrelay.importers.credentials import secret
from toolrelay.importers.nodes import Node
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.examples import examples_of
from toolrelay.importers.openapi.inlining import Inliner
from toolrelay.importers.openapi.schemas import SchemaConverter
from toolrelay.importers.openapi.security import SecuritySchemes
from toolrelay.importers.prose import sentences
from toolrelay.json_schema.keywords import Schema, types_of, walk

_STYLES = {"spaceDelimited": "space", "pipeDelimited": "pipe"}


class ParameterBuilder:
    """The builder of one operation's parameters, which the converters of its parts share."""

    def __init__(
        self,
        document: Document,
        builder: FunctionBuilder,
        schemas: SchemaConverter,
        security: SecuritySchemes,
        requirement: dict[str, Node],
    ) -> None:
        self.document = document
        self.builder = builder
        self.schemas = schemas
        self.requirement = requirement
        self._security = security

    def add(self, place: str, name: str, schema: Schema, required: bool, **keys: Any) -> str:
        """Gives the placeholder. The schema stays as it is until `finish`, which needs to see them all."""
        if not name.isascii():  # Little or nothing of it is left in the parameter's name.
            schema = schema | {"description": sentences(name, self.schemas.dereference(schema).get("description", ""))}
        stated = {key: value for key, value in {"required": required, **keys}.items() if value}
        return self.builder.add(name, {**stated, "schema": schema}, place)

    def add_examples(self, placeholder: str, node: Node) -> None:
        """Of a parameter or a media type that became one argument."""
        name = self.builder.keys_of(placeholder)["name"]
        self.builder.examples += [{name: value} for value in examples_of(self.document, node)]

    def secret_for(self, place: str, name: str, schema: Schema, siblings: Iterable[str] = ()) -> str | None:
        """The secret's name, if this input is a credential."""
        if not self.types_of(schema) <= {"string"} or "enum" in (resolved := self.schemas.dereference(schema)):
            return None
        if words(name) == ["client", "secret"] and ["client", "id"] in map(words, siblings):
            return self._security.client_secret()  # On its own, the name also serves for a payment's secret.
        return self._security.secret_for(place, name, resolved.get("description", ""), self.requirement)

    def add_secret(self, name: str, secret_name: str, required: bool) -> str | None:
        """None for an optional one beside a security scheme: it is only another way to sign in."""
        if self.requirement and not required and secret_name != self._security.client_secret():
            if not self._security.sends(secret_name, self.requirement):
                self.builder.notes.append(f"the optional credential '{name}' is left out, since another one is sent")
            return None
        return secret(self.builder, name, secret_name, f"The credential that is sent as {name}")

    def leave_out(self, what: str, required: bool, why: str) -> None:
        if required:
            raise FunctionSkipped(f"{what} {why}.")
        self.builder.notes.append(f"{what} is left out, since it {why}")

    def types_of(self, schema: Schema, depth: int = 3) -> set[str]:
        resolved = self.schemas.dereference(schema)
        if stated := types_of(resolved):
            return set(stated)
        return {name for branch in resolved.get("anyOf", ()) if depth for name in self.types_of(branch, depth - 1)}

    def never_null(self, schema: Schema) -> Schema:
        """Only JSON can carry a null."""
        return schema | {"nullable": False} if self.schemas.dereference(schema).get("nullable") else schema

    def finish(self) -> None:
        unfinished = {name: keys for name, keys in self.builder.parameters.items() if "schema" in keys}
        inliner = Inliner(self.schemas, [keys["schema"] for keys in unfinished.values()])
        for name, keys in unfinished.items():
            self.builder.parameters[name] = _parameter(keys, inliner.finish(keys["schema"]))
        if definitions := inliner.definitions():
            schemas = (keys.get("schema", {}) for keys in self.builder.parameters.values())
            next(each for each in schemas if any("$ref" in part for part in walk(each)))["$defs"] = definitions
        if inliner.has_cut:
            self.builder.notes.append("its schemas are very large, so their deepest parts are left open")


def stated_style(node: Node) -> str | None:
    """Of a query parameter or a form's field."""
    style, explode = node.get("style"), node.get("explode")
    if style == "deepObject":
        return "deepObject"
    if isinstance(style, str) and style in _STYLES:
        return "repeat" if explode is True else _STYLES[style]
    if style is None and explode is None:
        return None
    return "comma" if explode is False or (style == "simple" and not explode) else "repeat"


def json_text(schema: Schema, description: str) -> Schema:
    """For a query's or a form's field that holds JSON."""
    shape = {"contentMediaType": JSON, "contentSchema": schema}
    return {"type": "string", "description": sentences("JSON text", description), **shape}


def _parameter(keys: RawSpec, schema: Schema) -> RawSpec:
    """What a parameter has a key for moves out of its schema."""
    if isinstance(schema.get("type"), list) or schema.get("type") == "null":
        lifted = ["description", "nullable"]
    else:
        lifted = ["type", "description", "nullable"]
        lifted += ["enum"] if "" not in schema.get("enum", ()) and "type" in schema else []
        is_number = schema.get("type") in ("integer", "number")
        lifted += ["minimum", "maximum"] if is_number and _in_order(schema) else []
    own: RawSpec = {key: schema.pop(key) for key in lifted if key in schema}
    heading: RawSpec = {key: own[key] for key in ("type", "description") if key in own}
    parameter: RawSpec = {"name": keys["name"], **heading, **keys, **own}
    del parameter["schema"]
    return parameter | {"schema": schema} if schema or "type" not in own else parameter


def _in_order(schema: Schema) -> bool:
    return not {"minimum", "maximum"} <= schema.keys() or schema["minimum"] <= schema["maximum"]
