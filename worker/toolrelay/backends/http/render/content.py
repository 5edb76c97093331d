"""A function's headers and body, parsed once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from toolrelay.core import exactjson
from toolrelay.functions.fields import from_json_text
from toolrelay.functions.spec import Parameter, Type
from toolrelay.functions.templates import Placeholder, Template

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?: *;[ -~]*)?", re.ASCII)
RESERVED_HEADERS = ("host", "content-length", "transfer-encoding", "upgrade", "expect")

_CDATA = re.compile(r"<!\[CDATA\[.*?\]\]>", re.DOTALL)


class Encoding(Enum):
    """A body's encoding. Its value is the pattern of the media types that pick it."""

    JSON = r"(.*[/+]json)?"
    FORM = r"application/x-www-form-urlencoded"
    MULTIPART = r"multipart/form-data"
    XML = r".*[/+]xml"
    TEXT = r".*"


@dataclass(frozen=True, slots=True)
class Body:
    """A function's parsed body template."""

    tree: Any
    """JSON in which every string, keys too, is a `Template`."""
    encoding: Encoding
    has_content_type: bool

    @property
    def templates(self) -> list[Template]:
        return list(_templates_in(self.tree))

    @property
    def fields(self) -> dict[str, Placeholder]:
        """The outermost members that are one placeholder each."""
        members = self.tree.items() if isinstance(self.tree, dict) else ()
        return {key.filled_with(""): value.sole for key, value in members if isinstance(value, Template) and value.sole}

    def list_fields(self, parameters: dict[str, Parameter]) -> dict[str, list[Parameter]]:
        """The outermost members that list one plain value or file after another, such as `["{{a}}", "{{b}}"]`."""
        found = {}
        for key, items in self.tree.items() if isinstance(self.tree, dict) else ():
            if isinstance(items, list) and all(isinstance(each, Template) and each.sole for each in items):
                sources = [parameters[each.sole.name] for each in items if each.sole.name in parameters]
                if all(each.type not in (None, Type.ARRAY, Type.OBJECT) for each in sources):
                    found[key.filled_with("")] = sources
        return found


def parse_headers(headers: dict[str, Any]) -> dict[str, Template]:
    """Raises `ValueError` with the cause and the fix."""
    parsed: dict[str, Template] = {}
    for name, value in headers.items():
        if name.lower() in RESERVED_HEADERS:
            raise ValueError(f"sets '{name}', which belongs to the connection. Remove it")
        if name.lower() in map(str.lower, parsed):
            raise ValueError(f"sets '{name}' twice. Keep one")
        if isinstance(value, dict | list):
            raise ValueError(f"has a list or object for '{name}'. Write it as text")
        if value is not None:
            text = value.strip() if isinstance(value, str) else exactjson.text(value)
            if CONTROL_CHARACTER.search(text):
                raise ValueError(f"has a line break or other control character in '{name}'. Remove it")
            parsed[name] = Template.parse(text)
    return parsed


def parse_body(body: Any, headers: dict[str, Template]) -> Body | None:
    """Raises `ValueError` with the cause and the fix."""
    content_type = next(
        (value.filled_with("") for name, value in headers.items() if name.lower() == "content-type"), ""
    )
    media_type = content_type.partition(";")[0].strip().lower()
    encoding = next(each for each in Encoding if re.fullmatch(each.value, media_type))
    is_text = encoding in (Encoding.XML, Encoding.TEXT)
    if isinstance(body, str) and Template.parse(body.strip()).sole:
        return Body(Template.parse(body.strip()), encoding, bool(content_type))
    if isinstance(body, str) and not is_text:
        body = from_json_text(body.strip() or None)
    if body is None or (is_text and not body):
        return None
    if encoding is not Encoding.JSON and re.search(r'(?i)charset="?+(?!utf-?8)', content_type):
        raise ValueError("is always sent as UTF-8. Say so in Content-Type, or leave the charset out")
    if is_text and not isinstance(body, str):
        raise ValueError(f"should be text, since the Content-Type is {media_type}")
    if encoding in (Encoding.FORM, Encoding.MULTIPART) and not isinstance(body, dict):
        raise ValueError("should be an object, with a member for each field of the form")
    if exactjson.nests_too_deep(body):
        raise ValueError(f"nests deeper than {exactjson.MAX_DEPTH} levels. Flatten it")
    return Body(_parse_xml(body) if encoding is Encoding.XML else _parse_tree(body), encoding, bool(content_type))


def _parse_xml(text: str) -> Template:
    """CDATA would keep a value's escapes as they are, so the section pauses round each placeholder."""
    return Template.parse(
        _CDATA.sub(lambda section: re.sub(r"(?<!\\)\{\{[^{}]+\}\}", r"]]>\g<0><![CDATA[", section[0]), text)
    )


def _parse_tree(value: Any) -> Any:
    if isinstance(value, str):
        return Template.parse(value).with_quotes_marked()
    if isinstance(value, dict):
        return {Template.parse(key): _parse_tree(member) for key, member in value.items()}
    return [_parse_tree(item) for item in value] if isinstance(value, list) else value


def _templates_in(tree: Any) -> Iterator[Template]:
    if isinstance(tree, Template):
        yield tree
    elif isinstance(tree, dict | list):
        for branch in [*tree, *tree.values()] if isinstance(tree, dict) else tree:
            yield from _templates_in(branch)
