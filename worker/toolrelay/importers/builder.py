"""The builder in which every importer assembles a function."""

import re
from dataclasses import dataclass, field
from typing import Any

from toolrelay.core.text import unique_name
from toolrelay.importers.names import parameter_name

RawSpec = dict[str, Any]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

MAX_PARAMETERS = 1000
MAX_DESCRIPTION = 1000

ORIGIN = re.compile(r"^(?:[^/?]*//)?[^/?]*")
"""What stands before the path in an endpoint, with any placeholders."""

_OTHER_CHARSET = re.compile(r'(?i)charset="?+(?!utf-?8)[\w-]+"?')


class FunctionSkipped(Exception):
    """An error that leaves one function out of an import, while the others go on."""


class FileDiffers(FunctionSkipped):
    """A function that is left out because its file would change, which nobody asked for."""

    def __init__(self, changes: list[str]) -> None:
        super().__init__("its file exists and differs. Add --overwrite to update it.")
        self.changes = ", ".join(changes)


def literal(text: str) -> str:
    """The template that stands for exactly this text."""
    return text.replace("{{", "\\{{")


@dataclass
class FunctionBuilder:
    """A function under construction, with notes for the person who imports it."""

    name: str
    method: str
    description: str = ""
    address: str = ""
    query: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    sign_in_headers: list[str] = field(default_factory=list)
    """Those of its headers with which it signs in."""
    connection: RawSpec | None = None
    """The `auth` with which each user could sign in instead, but for the client's id and secret."""
    body: Any = None
    extra_keys: RawSpec = field(default_factory=dict)
    """Such as `auth` and `tags`."""
    parameters: dict[str, RawSpec] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the person who imports should know, such as what was left out."""
    generated_keys: tuple[str, ...] = ()
    """Keys that the importer only makes up, so that a file's own values win over them."""
    examples: list[RawSpec] = field(default_factory=list)
    """Arguments that its source gives as right. One that an example lacks though it is required is None."""

    def add(self, name: str, keys: RawSpec, place: str = "") -> str:
        """Declares a parameter and gives its placeholder. A name that is taken gets its place in front."""
        if len(self.parameters) >= MAX_PARAMETERS:
            raise FunctionSkipped(f"it is over the limit of {MAX_PARAMETERS:,} parameters.")
        free = parameter_name(name)
        if free in self.parameters:
            free = unique_name(parameter_name(f"{place} {name}"), self.parameters)
        self.parameters[free] = {"name": free, **keys}
        return f"{{{{{free}}}}}"

    def supplied(self, name: str, source: str, key: str, **keys: Any) -> str:
        """The placeholder for a `secret` or `env` parameter, which is declared once however often it is used."""
        for known in self.parameters.values():
            if known.get(source) == key:
                return f"{{{{{known['name']}}}}}"
        return self.add(name, {"type": "string", **keys, source: key}, source)

    def keys_of(self, placeholder: str) -> RawSpec:
        """The parameter that `add` or `supplied` gave this placeholder for."""
        return self.parameters[placeholder[2:-2]]

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers.items() if key.lower() == name.lower()), None)

    def set_content_type(self, template: str, *, is_bytes: bool = False) -> None:
        """Keeps its parameters, such as a version. A body that the worker encodes is always UTF-8."""
        if not is_bytes and _OTHER_CHARSET.search(template):
            template = _OTHER_CHARSET.sub("charset=utf-8", template)
            self.notes.append("its body is sent as UTF-8, in place of the charset that was stated")
        if template.lower() != JSON or is_bytes:
            self.headers["Content-Type"] = template

    def add_cookie(self, name: str, value: str) -> None:
        key = next((key for key in self.headers if key.lower() == "cookie"), "Cookie")
        self.headers[key] = "; ".join(filter(None, (self.headers.get(key), f"{literal(name)}={value}")))

    def as_function(self) -> RawSpec:
        """The keys of its file, all but `isActive`."""
        keys = {
            "name": self.name,
            "description": self.description,
            "method": self.method,
            "endpoint": f"{self.address}?{'&'.join(self.query)}" if self.query else self.address,
            "headers": self.headers or None,
            "body": self.body,
            "parameters": list(self.parameters.values()),
            **self.extra_keys,
        }
        return {key: value for key, value in keys.items() if value not in (None, "")}
