"""A body that is a form, plain or multipart."""

from functools import reduce

from toolrelay.backends.http.render.content import MEDIA_TYPE
from toolrelay.importers.builder import FORM, MULTIPART, literal
from toolrelay.importers.openapi.arguments import Arguments, json_text, stated_style
from toolrelay.importers.openapi.combining import both, choices, either
from toolrelay.importers.openapi.fields import (
    add_field,
    add_field_examples,
    fixed_fields,
    is_sent_as_json,
    tell_needed_fields,
)
from toolrelay.importers.openapi.nodes import Node, essence, mapping, text
from toolrelay.importers.prose import sentences
from toolrelay.json_schema.keywords import Schema


def add_form(arguments: Arguments, stated: str, schema: Schema, media: Node, required: bool) -> None:
    draft, media_type = arguments.draft, essence(stated)
    if media_type == MULTIPART and "anyOf" in schema:
        schema = _with_all_branches(arguments, schema)
    fields = fixed_fields(arguments, schema)
    if any(_is_file(arguments, field) for field in (fields or {}).values()):
        media_type = MULTIPART
    if fields == {} and not required:
        return
    draft.set_content_type(stated if media_type == FORM else media_type)
    if fields is None:
        is_object = arguments.types_of(schema) <= {"object"}
        whole = (arguments.never_null(schema) if is_object else {}) | {"type": "object"}
        draft.body = arguments.add("request", "body", whole, required)
        return
    draft.body = {}
    tell_needed_fields(arguments, schema)
    fields = {name: arguments.never_null(field) for name, field in fields.items()}
    for name in fields:
        encoding = mapping(mapping(media.get("encoding")).get(name))
        _add_form_field(arguments, media_type, name, fields, encoding, name in schema.get("required", ()))
        if media_type == MULTIPART and mapping(encoding.get("headers")):
            draft.notes.append(f"the headers of its field '{name}' are left out")
    add_field_examples(arguments, media, schema)


def _add_form_field(
    arguments: Arguments, media_type: str, name: str, fields: dict[str, Schema], encoding: Node, required: bool
) -> None:
    body, key, field = arguments.draft.body, literal(name), fields[name]
    opened, types = arguments.schemas.opened(field), arguments.types_of(field)
    is_nested = bool(types & {"array", "object"})
    stated = text(encoding.get("contentType"))
    offered = [each.strip() for each in stated.split(",") if each.strip()] if media_type == MULTIPART else []
    exact = [each for each in offered if MEDIA_TYPE.fullmatch(each)]
    if _is_file(arguments, field) or (media_type == MULTIPART and name == "file" and types <= {"string"}):
        file = as_file(opened, is_list="array" in types)
        if len(offered) == len(exact) == 1:
            body[key] = arguments.add("body", name, file, required, file=True, contentType=literal(exact[0]))
        else:
            body[key] = arguments.add("body", name, file, required, file=True)
            _let_the_model_label(arguments, body[key], offered)
    elif media_type == FORM and is_nested and is_sent_as_json(encoding):
        body[key] = arguments.add("body", name, json_text(field, opened.get("description", "")), required)
    elif exact and not stated_style(encoding):
        part_type = next((each for each in exact if "json" in each), exact[0])
        if "json" not in part_type and "object" in types | arguments.types_of(opened.get("items", {})):
            described = sentences(f"As {part_type} text", opened.get("description", ""))
            fields = {name: {"type": "string", "description": described, "contentSchema": field}}
        add_field(arguments, "form", name, fields, required)
        if key in body:
            arguments.draft.keys_of(body[key])["contentType"] = literal(part_type)
    else:
        add_field(arguments, "form", name, fields, required, _style(arguments, media_type, field, encoding))


def _let_the_model_label(arguments: Arguments, file: str, offered: list[str]) -> None:
    """Where several types are allowed, the bytes do not always tell which: CSV and plain text look alike."""
    if set(offered) <= {"*/*"}:
        return
    keys = arguments.draft.keys_of(file)
    label: Schema = {"type": "string", "description": f"The media type of {keys['name']}: {', '.join(offered)}"}
    if all(map(MEDIA_TYPE.fullmatch, offered)):
        label = {"type": "string", "description": f"The media type of {keys['name']}", "enum": offered}
    keys["contentType"] = arguments.add("body", f"{keys['name']}_type", label, required=False)


def _with_all_branches(arguments: Arguments, schema: Schema) -> Schema:
    """A file has to be a parameter of its own, so here the branches' fields stand side by side."""
    merged = {key: value for key, value in schema.items() if key not in ("anyOf", "allOf")}
    for choice in choices(schema):
        branches = [arguments.schemas.writable(arguments.schemas.opened(branch)) for branch in choice]
        fields: dict[str, Schema] = {}
        for name, field in (pair for branch in branches for pair in branch.get("properties", {}).items()):
            has_values = "enum" in field and "enum" in fields.get(name, {})
            fields[name] = either([fields[name], field]) if has_values else field
        required = reduce(set.intersection, (set(branch.get("required", ())) for branch in branches))
        merged = both({"type": "object", "properties": fields, "required": sorted(required)}, merged)
    return merged


def _style(arguments: Arguments, media_type: str, field: Schema, encoding: Node) -> str | None:
    """None where the default will do. Unless told otherwise, OpenAPI repeats a list of plain values."""
    types = arguments.types_of(field)
    if types and not types & {"array", "object"}:
        return None
    items = arguments.types_of(arguments.schemas.opened(field).get("items", {}))
    is_plain_list = types == {"array"} and not items & {"array", "object"}
    style = stated_style(encoding) or ("repeat" if is_plain_list else None)
    is_default = style == "deepObject" if media_type == FORM else style == "repeat" and is_plain_list
    return None if is_default else style


def _is_file(arguments: Arguments, field: Schema) -> bool:
    opened = arguments.schemas.opened(field)
    return any(arguments.schemas.opened(each).get("format") == "binary" for each in (opened, opened.get("items", {})))


def as_file(schema: Schema, *, is_list: bool) -> Schema:
    shape: Schema = {"type": "array", "items": {"type": "string"}} if is_list else {"type": "string"}
    return shape | {"description": sentences("In base64", schema.get("description", ""))}
