"""A body's top-level fields, each as a parameter of its own."""

from toolrelay.importers.builder import MAX_DESCRIPTION, literal
from toolrelay.importers.nodes import Node, as_text
from toolrelay.importers.openapi.arguments import ParameterBuilder, stated_style
from toolrelay.importers.openapi.composition import choices
from toolrelay.importers.openapi.examples import examples_of, stated_fields
from toolrelay.importers.prose import plain_text, sentences
from toolrelay.json_schema.keywords import Schema

_MAX_HINT = 300


def fixed_fields(arguments: ParameterBuilder, schema: Schema) -> dict[str, Schema] | None:
    """None where the body is no fixed set of fields, and so has to be one parameter."""
    fields: dict[str, Schema] = schema.get("properties", {})
    others = schema.get("additionalProperties")
    if schema.get("type") != "object" or others or (not fields and others is not False):
        return None
    if not all(
        _only_narrows(arguments.schemas.dereference(branch), fields) for choice in choices(schema) for branch in choice
    ):
        return None
    return fields | {name: {} for name in schema.get("required", ()) if name not in fields}


def _only_narrows(branch: Schema, fields: dict[str, Schema]) -> bool:
    """It says which of these fields go together, and brings no field or shape of its own."""
    return "anyOf" not in branch and all(
        name in fields and not member.keys() & {"properties", "items", "anyOf", "$ref"}
        for name, member in branch.get("properties", {}).items()
    )


def describe_required_fields(arguments: ParameterBuilder, schema: Schema) -> None:
    """No parameter can say that it or another is required, so the description does."""
    always = schema.get("required", ())
    groups = [
        [" + ".join(name for name in each.get("required", ()) if name not in always) for each in branches]
        for branches in (map(arguments.schemas.dereference, choice) for choice in choices(schema))
    ]
    if not groups and schema.get("minProperties") and not always:
        groups = [list(schema.get("properties", ()))]
    for options in groups:
        if options and all(options):
            hint = plain_text(f"It needs one of: {', '.join(dict.fromkeys(options))}.", _MAX_HINT)
            builder = arguments.builder
            builder.description = sentences(plain_text(builder.description, MAX_DESCRIPTION - len(hint) - 2), hint)


def is_sent_as_json(encoding: Node) -> bool:
    return "json" in as_text(encoding.get("contentType")) and not stated_style(encoding)


def add_field(
    arguments: ParameterBuilder,
    place: str,
    name: str,
    fields: dict[str, Schema],
    required: bool,
    style: str | None = None,
) -> None:
    if secret := arguments.secret_for(place, name, fields[name], fields):
        value = arguments.add_secret(name, secret, required)
    else:
        value = arguments.add("body", name, fields[name], required, style=style)
    if value:
        arguments.builder.body[literal(name)] = value


def add_field_examples(arguments: ParameterBuilder, media: Node, schema: Schema) -> None:
    """Files, credentials and JSON text are left out: an example does not give them as a model would."""
    builder = arguments.builder
    keys = {
        name: builder.keys_of(builder.body[literal(name)])
        for name in schema.get("properties", ())
        if literal(name) in builder.body
    }
    names = {
        name: each["name"]
        for name, each in keys.items()
        if "schema" in each and not each.get("file") and "contentSchema" not in each["schema"]
    }
    for example in examples_of(arguments.document, media):
        if isinstance(example, dict):
            judged = (name for name in names if name in example or keys[name].get("required"))
            builder.examples.append({names[name]: example.get(name) for name in judged})
    for name, node in stated_fields(arguments.document, media).items():
        if name in names:
            builder.examples += [{names[name]: each} for each in examples_of(arguments.document, {"schema": node})]
