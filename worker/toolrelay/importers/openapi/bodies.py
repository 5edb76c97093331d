"""An operation's request body."""

import re

from toolrelay.backends.http.render.content import MEDIA_TYPE
from toolrelay.importers.builder import FORM, JSON, MULTIPART, literal
from toolrelay.importers.nodes import Node, as_dict, as_text, base_media_type, is_true
from toolrelay.importers.openapi.arguments import ParameterBuilder
from toolrelay.importers.openapi.fields import (
    add_field,
    add_field_examples,
    describe_required_fields,
    fixed_fields,
)
from toolrelay.importers.openapi.forms import add_form, as_file
from toolrelay.importers.prose import sentences
from toolrelay.json_schema.keywords import Schema

_BEST_FIRST = (JSON, r".*[/+]json", r"(?:\*|application)/\*|", FORM, MULTIPART, r"text/.*", r".*[/+]xml", r".*")
_OTHER_MULTIPART = re.compile(r"multipart/(?!form-data).*")


def add_body(arguments: ParameterBuilder, body: Node) -> None:
    if not (content := {base_media_type(kind): (kind, media) for kind, media in as_dict(body.get("content")).items()}):
        return
    media_type = next(each for pattern in _BEST_FIRST for each in content if re.fullmatch(pattern, each))
    written, media = content[media_type][0], arguments.document.resolve(content[media_type][1])
    # A key may list several types, and a document's boundary is not the request's.
    stated = literal(
        written.strip() if MEDIA_TYPE.fullmatch(written.strip()) and media_type != MULTIPART else media_type
    )
    schemas, required = arguments.schemas, is_true(body.get("required"))
    schema = schemas.writable(schemas.dereference(schemas.convert(media.get("schema"))))
    if description := as_text(body.get("description")):
        schema = schema | {"description": description}
    if arguments.builder.method in ("GET", "HEAD"):
        if (
            schema.keys() & {"properties", "items", "anyOf"}
            or schema.get("additionalProperties")
            or schema.get("type", "object") != "object"
        ):
            arguments.leave_out("the body", required, f"cannot be sent with a {arguments.builder.method}")
    elif _OTHER_MULTIPART.fullmatch(media_type):
        arguments.leave_out("the body", required, f"is {media_type}, which is not supported")
    elif media_type in (FORM, MULTIPART):
        add_form(arguments, stated, schema, media, required)
    elif re.fullmatch("|".join(_BEST_FIRST[:3]), media_type) and schema.get("format") != "binary":
        if re.fullmatch(r"[^*]+json", media_type):
            arguments.builder.set_content_type(stated)
        _add_json(arguments, schema, media, required)
    else:
        _add_raw(arguments, stated, schema, required)


def _add_json(arguments: ParameterBuilder, schema: Schema, media: Node, required: bool) -> None:
    if (fields := fixed_fields(arguments, schema)) is None:
        arguments.builder.body = arguments.add("request", "body", arguments.never_null(schema), required)
        arguments.add_examples(arguments.builder.body, media)
        return
    arguments.builder.body = {}
    describe_required_fields(arguments, schema)
    for name in fields:
        add_field(arguments, "body", name, fields, name in schema.get("required", ()))
    add_field_examples(arguments, media, schema)


def _add_raw(arguments: ParameterBuilder, stated: str, schema: Schema, required: bool) -> None:
    """The model writes the whole text, or gives the bytes."""
    media_type = base_media_type(stated)
    is_text = re.search(r"^text/|xml|yaml|json|graphql|sql|jwt|sparql", media_type) and schema.get("format") != "binary"
    arguments.builder.set_content_type(
        "application/octet-stream" if "*" in media_type else stated, is_bytes=not is_text
    )
    if not is_text:
        whole = as_file(schema, is_list=False)
    elif schema.get("type") == "string":
        whole = arguments.never_null(schema)
    else:
        whole = {"type": "string", "description": sentences(f"As {media_type} text", schema.get("description", ""))}
        if shape := {key: value for key, value in schema.items() if key != "description"}:
            whole["contentSchema"] = shape
    arguments.builder.body = arguments.add("request", "body", whole, required, file=not is_text)
