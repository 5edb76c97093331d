"""A body that is a form, plain or multipart."""

import re
from functools import reduce

from toolrelay.backends.http.render.content import MEDIA_TYPE
from toolrelay.importers.builder import FORM, MULTIPART, literal
from toolrelay.importers.nodes import Node, as_dict, as_text, base_media_type
from toolrelay.importers.openapi.arguments import ParameterBuilder, json_text, stated_style
from toolrelay.importers.openapi.composition import all_of, any_of, choices
from toolrelay.importers.openapi.fields import (
    add_field,
    add_field_examples,
    describe_required_fields,
    fixed_fields,
    is_sent_as_json,
)
from toolrelay.importers.prose import sentences
from toolrelay.json_schema.keywords import Schema

_BINARY_TYPE = re.compile(r"(?:image|audio|video|font)/(?!svg)|application/(?:pdf|g?zip|octet-stream)\b")


def add_form(arguments: ParameterBuilder, stated: str, schema: Schema, media: Node, required: bool) -> None:
    builder, media_type = arguments.builder, base_media_type(stated)
    if media_type == MULTIPART and "anyOf" in schema:
        schema = _with_all_branches(arguments, schema)
    fields = fixed_fields(arguments, schema)
    if any(_is_file(arguments, field) for field in (fields or {}).values()):
        media_type = MULTIPART
    if fields == {} and not required:
        return
    builder.set_content_type(stated if media_type == FORM else media_type)
    if fields is None:
        is_object = arguments.types_of(schema) <= {"object"}
        whole = (arguments.never_null(schema) if is_object else {}) | {"type": "object"}
        builder.body = arguments.add("request", "body", whole, required)
        return
    builder.body = {}
    describe_required_fields(arguments, schema)
    fields = {name: arguments.never_null(field) for name, field in fields.items()}
    for name in fields:
        encoding = as_dict(as_dict(media.get("encoding")).get(name))
        _add_form_field(arguments, media_type, name, fields, encoding, name in schema.get("required", ()))
        if media_type == MULTIPART and as_dict(encoding.get("headers")):
            builder.notes.append(f"the headers of its field '{name}' are left out")
    add_field_examples(arguments, media, schema)


def _add_form_field(
    arguments: ParameterBuilder, media_type: str, name: str, fields: dict[str, Schema], encoding: Node, required: bool
) -> None:
    body, key, field = arguments.builder.body, literal(name), fields[name]
    resolved, types = arguments.schemas.dereference(field), arguments.types_of(field)
    is_nested = bool(types & {"array", "object"})
    stated = as_text(encoding.get("contentType"))
    offered = [each.strip() for each in stated.split(",") if each.strip()] if media_type == MULTIPART else []
    exact = [each for each in offered if MEDIA_TYPE.fullmatch(each)]
    is_upload = media_type == MULTIPART and name == "file" and types <= {"string"}
    if is_upload or _is_file(arguments, field) or _is_raw(arguments, resolved, offered):
        file = as_file(resolved, is_list="array" in types)
        if len(offered) == len(exact) == 1:
            body[key] = arguments.add("body", name, file, required, file=True, contentType=literal(exact[0]))
        else:
            body[key] = arguments.add("body", name, file, required, file=True)
            _add_content_type_parameter(arguments, body[key], offered)
    elif media_type == FORM and is_nested and is_sent_as_json(encoding):
        body[key] = arguments.add("body", name, json_text(field, resolved.get("description", "")), required)
    elif exact and not stated_style(encoding):
        part_type = next((each for each in exact if "json" in each), exact[0])
        if "json" not in part_type and "object" in types | arguments.types_of(resolved.get("items", {})):
            described = sentences(f"As {part_type} text", resolved.get("description", ""))
            fields = {name: {"type": "string", "description": described, "contentSchema": field}}
        add_field(arguments, "form", name, fields, required)
        if key in body:
            arguments.builder.keys_of(body[key])["contentType"] = literal(part_type)
    else:
        add_field(arguments, "form", name, fields, required, _style(arguments, media_type, field, encoding))


def _add_content_type_parameter(arguments: ParameterBuilder, file: str, offered: list[str]) -> None:
    """Where several types are allowed, the bytes do not always tell which: CSV and plain text look alike."""
    if set(offered) <= {"*/*"}:
        return
    keys = arguments.builder.keys_of(file)
    label: Schema = {"type": "string", "description": f"The media type of {keys['name']}: {', '.join(offered)}"}
    if all(map(MEDIA_TYPE.fullmatch, offered)):
        label = {"type": "string", "description": f"The media type of {keys['name']}", "enum": offered}
    keys["contentType"] = arguments.add("body", f"{keys['name']}_type", label, required=False)


def _with_all_branches(arguments: ParameterBuilder, schema: Schema) -> Schema:
    """A file has to be a parameter of its own, so here the branches' fields stand side by side."""
    merged = {key: value for key, value in schema.items() if key not in ("anyOf", "allOf")}
    for choice in choices(schema):
        branches = [arguments.schemas.writable(arguments.schemas.dereference(branch)) for branch in choice]
        fields: dict[str, Schema] = {}
        for name, field in (pair for branch in branches for pair in branch.get("properties", {}).items()):
            has_values = "enum" in field and "enum" in fields.get(name, {})
            fields[name] = any_of([fields[name], field]) if has_values else field
        required = reduce(set.intersection, (set(branch.get("required", ())) for branch in branches))
        merged = all_of({"type": "object", "properties": fields, "required": sorted(required)}, merged)
    return merged


def _style(arguments: ParameterBuilder, media_type: str, field: Schema, encoding: Node) -> str | None:
    """None where the default will do. Unless told otherwise, OpenAPI repeats a list of plain values."""
    types = arguments.types_of(field)
    if types and not types & {"array", "object"}:
        return None
    items = arguments.types_of(arguments.schemas.dereference(field).get("items", {}))
    is_plain_list = types == {"array"} and not items & {"array", "object"}
    style = stated_style(encoding) or ("repeat" if is_plain_list else None)
    is_default = style == "deepObject" if media_type == FORM else style == "repeat" and is_plain_list
    return None if is_default else style


def _is_file(arguments: ParameterBuilder, field: Schema) -> bool:
    resolved = arguments.schemas.dereference(field)
    return any(
        arguments.schemas.dereference(each).get("format") == "binary" for each in (resolved, resolved.get("items", {}))
    )


def _is_raw(arguments: ParameterBuilder, field: Schema, offered: list[str]) -> bool:
    """Since OpenAPI 3.1 a file has no type of its own, and only its encoding may show what it is."""
    item = arguments.schemas.dereference(field.get("items", {})) if field.get("type") == "array" else field
    is_unencoded = arguments.types_of(item) <= {"string"} and not item.keys() & {"format", "enum"}
    return is_unencoded and any(map(_BINARY_TYPE.match, offered))


def as_file(schema: Schema, *, is_list: bool) -> Schema:
    shape: Schema = {"type": "array", "items": {"type": "string"}} if is_list else {"type": "string"}
    return shape | {"description": sentences("In base64", schema.get("description", ""))}
