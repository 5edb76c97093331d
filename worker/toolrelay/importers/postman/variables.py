"""Decides what each {{variable}} of a request becomes: its value, a secret, a worker's variable or an argument."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolrelay.core.text import shorten, words
from toolrelay.credentials.detection import is_credential_name, is_opaque, looks_like_credential
from toolrelay.importers.builder import FunctionBuilder, RawSpec
from toolrelay.importers.credentials import secret, secret_name
from toolrelay.importers.curl.shell import VARIABLE, as_variable
from toolrelay.importers.curl.values import DOC_PLACEHOLDER, ValueMapper
from toolrelay.importers.names import constant_name, parameter_name
from toolrelay.importers.nodes import Node, as_text
from toolrelay.importers.postman.collection import Item
from toolrelay.importers.postman.literals import LiteralNames

REFERENCE = re.compile(r"\{\{([^{}\n\"]+)\}\}")

_MAX_NESTING = 5
_MAX_LENGTH = 2**20
_TYPE_HINTS = {
    f"<{hint}>": kind
    for kind, hints in {
        "integer": ("integer", "long"),
        "number": ("number", "float", "double"),
        "boolean": ("boolean",),
        "string": ("string", "date", "dateTime", "uuid", "email", "uri"),
    }.items()
    for hint in hints
}
"""A collection that was made from an OpenAPI document has these in the place of values."""


@dataclass
class Variable:
    """A variable that a request uses."""

    name: str
    value: str = ""
    is_secret: bool = False
    is_address: bool = False
    """It may stand for a host: any secret in it is only a part, such as the password of a URL."""
    is_untyped: bool = False
    """It stands in JSON with no quotes round it, so it may be any value."""
    is_example: bool = False
    """Its value is only an example, as a path variable's is."""

    @property
    def public_value(self) -> str:
        """Empty unless it may be written to a file."""
        is_blank = DOC_PLACEHOLDER.fullmatch(self.value) or REFERENCE.search(self.value)
        return "" if self.is_secret or is_blank or is_opaque(self.value) else self.value


def is_secret(name: str, stated: Node) -> bool:
    is_marked = stated.get("type") == "secret" or name.startswith("vault:")
    return is_marked or is_credential_name(name) or looks_like_credential(value_of(stated))


def is_type_hint(value: Any) -> bool:
    return isinstance(value, str) and value in _TYPE_HINTS


def is_public(variable: Variable) -> bool:
    return bool(variable.public_value)


def value_of(stated: Node) -> str:
    return as_text(stated.get("value"))


class PostmanValues(ValueMapper):
    """A mapper that also knows a collection's variables, and their values."""

    noun = "request"

    def __init__(self, item: Item, prefix: str, known: frozenset[str], literals: LiteralNames) -> None:
        super().__init__(FunctionBuilder("", item.method), prefix, known)
        self.owner = ""
        """What a written-out credential is named after, if its label alone is taken."""
        self._stated, self._literals = item.variables, literals
        self._used: dict[str, Variable] = {}

    def marked(self, text: Any, inlines: Callable[[Variable], bool] = lambda _: False) -> str:
        """The text with its variables as they stand in a curl command. Those that `inlines` picks give their values."""

        def inlined(match: re.Match[str]) -> str:
            variable = self._lookup(match[1])
            is_nested = REFERENCE.search(variable.value) and not variable.is_secret
            is_short = len(variable.value) * match.string.count("{{") < _MAX_LENGTH
            return variable.value if is_short and (is_nested or (variable.value and inlines(variable))) else match[0]

        expanded = VARIABLE.sub("", as_text(text))
        for _ in range(_MAX_NESTING):
            expanded = REFERENCE.sub(inlined, expanded)
        return REFERENCE.sub(lambda match: self.mark(self._lookup(match[1])), expanded)

    def mark(self, variable: Variable) -> str:
        for key, known in self._used.items():
            if known.name == variable.name:
                return as_variable(key)
        key = f"v{len(self._used)}"
        self._used[key] = variable
        return as_variable(key)

    def variable_in(self, text: Any) -> Variable | None:
        """The variable, if the marked text is nothing else."""
        match = VARIABLE.fullmatch(text) if isinstance(text, str) else None
        return self._used.get(match[1]) if match else None

    def hide(self, name: str, value: str, found_in: str) -> str:
        if self.variable_in(value):
            return super().hide(name, value, found_in)
        value = "" if VARIABLE.fullmatch(value) else value  # It stands for one that the request leaves out.
        self.secrets.also_private.add(value)
        return secret(self.builder, name, self._literals.name(name, value, self.owner), found_in)

    def field(self, place: str, name: str, value: Any, *, keeps_value: bool = False, **keys: Any) -> Any:
        variable = self.variable_in(value)
        if variable and variable.is_secret:
            return self.fixed(value, by_model=True)
        if variable and not self.is_private(name, value):
            typed: RawSpec = {"schema": {}} if variable.is_untyped else {"type": "string"}
            return self.builder.add(name, typed | _argument_keys(variable, has_default=keeps_value) | keys, place)
        if is_type_hint(value) and not self.is_private(name, value):
            keys = keys | {"type": _TYPE_HINTS[value]}
        elif isinstance(value, list) and value and all(map(is_type_hint, value)) and not self.has_private(name, value):
            items = {"items": {"type": _TYPE_HINTS[value[0]]}}
            return self.builder.add(name, {"type": "array", "schema": items, "required": True} | keys, place)
        return super().field(place, name, value, keeps_value=keeps_value, **keys)

    def _lookup(self, name: str) -> Variable:
        stated = self._stated.get(name := name.strip(), {})
        is_private = is_secret(name, stated) or self.is_private("", value_of(stated))
        is_address = not is_private or ("://" in value_of(stated) and not is_secret(name, stated | {"value": ""}))
        # Postman makes up such a one as {{$randomPassword}} for each request.
        return Variable(name, value_of(stated), is_private and not name.startswith("$"), is_address)

    def _secret_variable(self, name: str, found_in: str) -> str:
        variable = self._used.get(name, Variable(name))
        self.secrets.also_private.add(variable.value)
        return secret(self.builder, variable.name, secret_name(self.secrets.prefix, variable.name), found_in)

    def _variable(self, name: str, by_model: bool) -> str:
        variable = self._used.get(name) or Variable(name, is_secret=is_credential_name(name))
        found_in = f"The collection's variable {shorten(parameter_name(variable.name))}"
        if variable.is_secret or (not by_model and is_opaque(variable.value)):
            return self._secret_variable(name, found_in)
        if not by_model:
            default = {"default": variable.public_value} if variable.public_value else {}
            key = constant_name(self.secrets.prefix, variable.name)
            return self.builder.supplied(variable.name, "env", key, description=found_in, **default)
        known = self.builder.parameters.get(parameter_name(variable.name))
        if known and known.keys().isdisjoint(("secret", "env")):
            return f"{{{{{known['name']}}}}}"
        return self.builder.add(variable.name, {"type": "string"} | _argument_keys(variable, has_default=True))


def _argument_keys(variable: Variable, *, has_default: bool) -> RawSpec:
    """An id is never a default: a model that left it out would act on the collection's sample."""
    if not (value := variable.public_value):
        return {"required": True}
    if has_default and not variable.is_example and words(variable.name)[-1:] != ["id"]:
        return {"default": value}
    return {"description": f"For example: {shorten(value, 200)}", "required": True}
