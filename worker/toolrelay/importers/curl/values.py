"""Decides what each value of a command becomes: a secret, a parameter or fixed text."""

import re
from collections.abc import Callable
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.text import shorten
from toolrelay.credentials.detection import is_credential_name, is_opaque, looks_like_credential
from toolrelay.importers.builder import FunctionBuilder, RawSpec, literal
from toolrelay.importers.credentials import SecretCollector, secret
from toolrelay.importers.curl.shell import UNNAMED, VARIABLE, as_variable
from toolrelay.importers.prose import plain_text

DOC_PLACEHOLDER = re.compile(r"\{{1,2}([\w-]++)\}{1,2}|<([\w-]++)>|^:(\w+)$|^(YOUR_[A-Z_]+|[A-Z_]+_ID)$")
"""How API documentation marks what is to be filled in."""

_NAMED_IN_CAPITALS = re.compile(
    r"""(?<![\w%-]) ( (?:YOUR|MY)(?:_[A-Z\d]+)+ | OWNER | REPO | ORG | HOST | HOSTNAME | DOMAIN | SUBDOMAIN | REGION
        | (?:[A-Z][A-Z\d]*_)* (?: ID | U?UID | SID | NAME | USERNAME | SLUG | NUMBER | KEY | TOKEN | URL | ENDPOINT )
        | (?:[A-Z][A-Z\d]*_)+ (?: HOST | DOMAIN | SUBDOMAIN | REGION | ADDR | ADDRESS | PORT | PATH | VERSION )
    ) (?![\w-])""",
    re.VERBOSE,
)
"""A placeholder in a host or a path. Elsewhere, INDEX_NAME may be one of the API's constants."""
_NAMED_IN_A_HOST = re.compile(
    rf"(?<![\w%-]) (?:[A-Z][A-Z\d]*(?:_[A-Z\d]+)+) | {_NAMED_IN_CAPITALS.pattern}", re.VERBOSE
)
"""No real host is spelled like PROJECT_REF."""

_MIN_SEARCHED = 6
"""A shorter credential is found in other text by chance."""


def placeholders_as_variables(text: str) -> str:
    return DOC_PLACEHOLDER.sub(lambda match: as_variable(match[match.lastindex or 0].replace("-", "_")), text)


def url_placeholders_as_variables(text: str, *, is_host: bool = False) -> str:
    in_capitals = _NAMED_IN_A_HOST if is_host else _NAMED_IN_CAPITALS
    pieces = VARIABLE.split(placeholders_as_variables(text))
    return "".join(
        as_variable(piece) if at % 2 else in_capitals.sub(as_variable(r"\g<0>"), piece)
        for at, piece in enumerate(pieces)
    )


class ValueMapper:
    """A mapper from a command's literal values to templates. It declares the parameters that they need."""

    noun = "command"
    """What descriptions and errors call the thing that is imported."""

    def __init__(self, builder: FunctionBuilder, prefix: str, known: frozenset[str]) -> None:
        """`known` are credentials that must not be written, wherever else they turn up."""
        self.builder = builder
        self.secrets = SecretCollector(builder, prefix)
        self._known = {each for each in known if len(each) >= _MIN_SEARCHED}

    def is_private(self, name: str, value: Any) -> bool:
        if type(value) not in (str, int) or value == "":
            return False
        text = str(value)
        return is_credential_name(name) or looks_like_credential(text) or any(each in text for each in self._known)

    def has_private(self, name: str, value: Any) -> bool:
        if isinstance(value, dict) and is_credential_name(name):
            return bool(value)
        if isinstance(value, dict):
            return any(self.is_private("", key) or self.has_private(key, member) for key, member in value.items())
        if isinstance(value, list):
            return any(self.has_private(name, item) for item in value)
        return self.is_private(name, value)

    def hide(self, name: str, value: str, found_in: str) -> str:
        """$NAME keeps its name."""
        if (variable := VARIABLE.fullmatch(value)) and not variable[1].startswith(UNNAMED):
            return self._secret_variable(variable[1], found_in)
        return self.secrets.hide(value, name, found_in)

    def fixed(self, text: str, *, by_model: bool, write: Callable[[str], str] = literal) -> str:
        """The text's template. Its variables are secrets if named so, and else the model's or the operator's."""
        pieces = VARIABLE.split(text)
        return "".join(self._variable(each, by_model) if at % 2 else write(each) for at, each in enumerate(pieces))

    def field(self, place: str, name: str, value: Any, *, keeps_value: bool = False, **keys: Any) -> Any:
        """The template for a field of the query or the body. With `keeps_value`, the command's is the default."""
        if self.is_private(name, value):
            return self.hide(name, str(value), f"The {place}'s '{plain_text(name, 80)}' in the {self.noun}")
        if self.has_private(name, value) or (isinstance(value, dict | list) and _has_variable(value)):
            return self._split_into_fields(place, name, value)
        if _has_variable(value) and (not VARIABLE.fullmatch(value) or is_credential_name(value)):
            return self.fixed(value, by_model=True)
        # Whatever might be a key is not even kept as an example.
        if _has_variable(value) or DOC_PLACEHOLDER.fullmatch(str(value)) or is_opaque(exactjson.text(value)):
            return self.builder.add(name, _typed(value) | {"required": True} | keys, place)
        if keeps_value and value != "":
            return self.builder.add(name, _typed(value) | {"default": value} | keys, place)
        example = {"description": f"For example: {shorten(exactjson.text(value), 200)}", "required": True}
        return self.builder.add(name, _typed(value) | (example if value not in ("", None) else {}) | keys, place)

    def content_type(self, stated: str) -> str:
        if self.is_private("", stated):
            return self.hide("Content-Type", stated, f"The {self.noun}'s Content-Type")
        return self.fixed(stated, by_model=False)

    def members(self, place: str, members: dict[str, Any]) -> RawSpec:
        return {self.key(name): self.field(place, self.label(name), value) for name, value in members.items()}

    def key(self, name: str) -> str:
        if self.is_private("", name):
            return self.hide("key", name, f"A field's name in the {self.noun}")
        return self.fixed(name, by_model=True)

    def label(self, name: str) -> str:
        """A name that is itself a credential must not become a parameter's."""
        return "value" if self.is_private("", name) else name

    def _split_into_fields(self, place: str, name: str, value: Any) -> Any:
        if isinstance(value, dict) and is_credential_name(name):
            # Under "credentials", a member is one whatever it is called.
            inner = {key: f"{self.label(key)} secret" if not is_credential_name(key) else key for key in value}
            return {self.key(key): self.field(place, self.label(inner[key]), value[key]) for key in value}
        if isinstance(value, dict):
            return self.members(place, value)
        return [self.field(place, name, item) for item in value]

    def _secret_variable(self, name: str, found_in: str) -> str:
        return secret(self.builder, name.lower(), name, found_in)

    def _variable(self, name: str, by_model: bool) -> str:
        if is_credential_name(name):
            return self._secret_variable(name, f"${name} in the command")
        if not by_model:
            return self.builder.supplied(name.lower(), "env", name, description=f"${name} in the command")
        if name.lower() not in self.builder.parameters:
            return self.builder.add(name.lower(), {"type": "string", "required": True})
        return f"{{{{{name.lower()}}}}}"


def _has_variable(value: Any) -> bool:
    return VARIABLE.search(exactjson.text(value)) is not None


def _typed(value: Any) -> RawSpec:
    if value is None:
        return {"schema": {}}
    keys: RawSpec = {"type": exactjson.type_name(value)}
    if isinstance(value, list):
        kinds = {exactjson.type_name(item) for item in value}
        keys["schema"] = {"items": {"type": kinds.pop()} if len(kinds) == 1 else {}}
    return keys
