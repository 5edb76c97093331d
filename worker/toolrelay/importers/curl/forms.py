"""A command's form, plain or multipart, with a parameter for each field."""

from collections import defaultdict
from collections.abc import Iterator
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
        template = body[values.key(name)] = _field(values, label, group)
        labels = {(part.file_name, part.content_type) for part in group}
        if any(part.has_more for part in group):
            values.builder.notes.append(f"the headers and the encoder of its field '{label}' are left out")
        if len(labels) == 1 and isinstance(template, str) and Template.parse(template).sole:
            values.builder.keys_of(template).update(_labels(values, label, group))
        elif labels != {("", "")}:
            values.builder.notes.append(f"the file names and types of its field '{label}' are left out")
    return body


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
    elif len(group) == 1 and not part.name.endswith("[]") and (name := part.file_name or part.local_name):
        yield "fileName", values.field("body", f"{label}_name", name, keeps_value=True)
    if part.content_type:
        yield "contentType", values.content_type(part.content_type)
