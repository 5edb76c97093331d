"""A command's form, plain or multipart, with a parameter for each field."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolrelay.functions.templates import Template
from toolrelay.importers.curl.multipart import FormPart
from toolrelay.importers.curl.values import ValueMapper

FILE = {"type": "string", "description": "The file's bytes, in base64", "required": True, "file": True}


def form_body(values: ValueMapper, parts: list[FormPart]) -> dict[str, Any]:
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
    body = {}
    for name, group in by_name.items():
        label = values.label(name)
        if len({(part.file_name or part.local_name, part.content_type, part.value is None) for part in group}) == 1:
            body[values.key(name)] = _labelled_field(values, label, group)
        else:
            body[values.key(name)] = [
                _labelled_field(values, f"{label.removesuffix('[]')}_{number}", [replace(part, name="")])
                for number, part in enumerate(group, 1)
            ]
        if any(part.has_more for part in group):
            values.builder.notes.append(f"the headers and the encoder of its field '{label}' are left out")
    return body


def _labelled_field(values: ValueMapper, label: str, group: list[FormPart]) -> Any:
    """The parts have the same labels."""
    template = _field(values, label, group)
    if isinstance(template, str) and Template.parse(template).sole:
        values.builder.keys_of(template).update(_labels(values, label, group))
    elif group[0].file_name or group[0].content_type:
        values.builder.notes.append(f"the file names and types of its field '{label}' are left out")
    return template


def _field(values: ValueMapper, label: str, group: list[FormPart]) -> Any:
    """A name that is repeated, or that ends in [], has a list."""
    items = [part.value for part in group]
    is_list = len(group) > 1 or group[0].name.endswith("[]")
    if None in items:
        many = {"type": "array", "schema": {"items": {"type": "string"}}} if is_list else {}
        return values.builder.add(label, FILE | many, "body")
    if is_list and not values.has_private(label, items):
        return values.field("body", label, items, style="repeat")
    if is_list:
        values.builder.notes.append(f"only the first of its '{label}' fields is sent")
    return values.field("body", label, items[0])


def _labels(values: ValueMapper, label: str, group: list[FormPart]) -> Iterator[tuple[str, str]]:
    part = group[0]
    if part.file_name and not values.is_private("", part.file_name):
        yield "fileName", values.fixed(part.file_name, by_model=True)
    elif name := part.file_name or part.local_name:
        yield "fileName", values.field("body", f"{label.removesuffix('[]')}_name", name, keeps_value=True)
    if part.content_type:
        yield "contentType", values.content_type(part.content_type)
