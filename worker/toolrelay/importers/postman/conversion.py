"""Turns each request of a collection into a function."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from toolrelay.backends.http.render.request import Method
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import escape_surrogates, unique_name, words
from toolrelay.credentials.detection import is_credential_name, is_opaque, looks_like_credential
from toolrelay.importers.builder import MAX_DESCRIPTION, FunctionBuilder, FunctionSkipped
from toolrelay.importers.credentials import prefix_for_title
from toolrelay.importers.curl.conversion import add_request
from toolrelay.importers.curl.url import CommandUrl
from toolrelay.importers.http_api import HttpApiSource
from toolrelay.importers.names import constant_name, function_name, parameter_name
from toolrelay.importers.nodes import as_dict, as_text
from toolrelay.importers.postman.auth import AuthConverter, attributes_of
from toolrelay.importers.postman.collection import (
    Item,
    description_of,
    find_items,
    is_required,
    read_collection,
    read_environment,
)
from toolrelay.importers.postman.literals import LiteralNames
from toolrelay.importers.postman.requests import as_command, described_entries
from toolrelay.importers.postman.variables import REFERENCE, PostmanValues, is_secret, is_type_hint, value_of
from toolrelay.importers.prose import plain_text, sentences

# Were these taken for credentials, every field with the same sample would be a secret.
_SAMPLE = re.compile(
    r"(?is).{,5}|<[\w -]+>|\{\{.*\}\}|string|password|username|secret|example|bearer|header|\w+://[^@?]*"
)
_SAMPLE_ID = re.compile(r"\ws/(\d+)(?:/|$)")


class PostmanConverter:
    """The converter of one collection's requests into functions."""

    def __init__(self, path: Path, prefix: str | None = None, environment_path: Path | None = None) -> None:
        root, environment = read_collection(path), read_environment(environment_path) if environment_path else {}
        stated = find_items(root)
        items = [item.within(environment) for item in stated]
        self._title = plain_text(as_text(as_dict(root.get("info")).get("name")), 200)
        self._prefix = constant_name(prefix or "") or prefix_for_title(self._title) or "API"
        self._file_name = escape_surrogates(path.name)
        self._known: frozenset[str] = frozenset()
        variables = REFERENCE.findall(exactjson.text([[item.request, item.auth] for item in items]))
        self._literals = LiteralNames(self._prefix, variables)
        # A credential may turn up again under a harmless name, so a first pass only collects them.
        found = {value for item in items for value in self._secrets_in(item)}
        found |= {value for item in stated for value in _secret_values(item)}
        self._known = frozenset(value for value in found if not _SAMPLE.fullmatch(value))
        self._literals = LiteralNames(self._prefix, variables)  # Forgets the names that the first pass gave out.
        self._outlines = []
        # The collection's own auth comes first, and so gets the plainest names.
        for item in sorted(items, key=lambda each: each.auth_owner):
            with suppress(FunctionSkipped):
                self._outlines.append(self._read(item).builder)
        self.items = dict(zip(self._names(items), items, strict=True))
        """By the names of their functions."""

    def source(self) -> HttpApiSource:
        identity = self._prefix.lower(), self._title, self._file_name
        return HttpApiSource(*identity, self.items, outlines=self._outlines, may_mix_services=True)

    def convert(self, name: str) -> FunctionBuilder:
        """Raises `FunctionSkipped`."""
        item = self.items[name]
        builder = self._read(item).builder
        builder.name = name
        *folders, title = (self._public(each, 200) for each in item.path)
        details = self._public(item.description, MAX_DESCRIPTION - len(title))
        if stated := sentences("" if details.lower().startswith(title.lower()) else title, details):
            builder.description = stated
        builder.generated_keys = () if details else ("description",)
        if tags := [tag for each in folders if (tag := plain_text(each.replace(",", " "), 64))]:
            builder.extra_keys["tags"] = list(dict.fromkeys(tags))
        for entry in described_entries(item.request):
            keys = builder.parameters.get(parameter_name(as_text(entry.get("key"))), {})
            if is_type_hint(entry.get("value")) and not is_required(entry):
                keys.pop("required", None)
            if keys and "secret" not in keys and (text := self._public(description_of(entry), 500)):
                keys["description"] = sentences(text, keys.get("description", ""))
        if sample := _SAMPLE_ID.search(builder.address):
            builder.notes.append(
                f"every call uses the id {sample[1]} in its path. If that is a sample, make it a parameter"
            )
        if item.has_script:
            builder.notes.append("Postman runs a script before it, which a function does not")
        return builder

    def _read(self, item: Item) -> PostmanValues:
        if item.method not in tuple(Method):
            raise FunctionSkipped(f"a function cannot have the method {parameter_name(item.method)}.")
        values = PostmanValues(item, self._prefix, self._known, self._literals)
        try:
            command = as_command(item, values)
            address = CommandUrl(command, values.noun)
            values.owner = self._public(item.auth_owner, 60)
            AuthConverter(item, values).apply(command, address)
            values.owner = self._public(item.path[-1], 60)
            add_request(values, command, address)
        except ToolrelayError as error:
            raise FunctionSkipped(str(error)) from None
        return values

    def _secrets_in(self, item: Item) -> Iterator[str]:
        yield from _secret_values(item)
        attributes = ((key, as_text(value)) for key, value in attributes_of(item.auth).items())
        yield from (value for key, value in attributes if key != "key" and is_credential_name(key))
        with suppress(FunctionSkipped):
            yield from self._read(item).secrets.values

    def _public(self, text: str, max_length: int) -> str:
        """Descriptions often quote a request with its key."""
        for value in sorted((each for each in self._known if each in text), key=len, reverse=True):
            text = text.replace(value, "…")
        kept = ("…" if is_opaque(word) or looks_like_credential(word) else word for word in text[:8000].split())
        return plain_text(" ".join(kept), max_length)

    def _names(self, items: list[Item]) -> Iterator[str]:
        """Every holder of a repeated name gets its folders in front, so no name depends on the order."""
        own = [self._name(item.path[-1:]) or self._route(item) for item in items]
        holders, taken = Counter(own), set[str]()
        for item, name in zip(items, own, strict=True):
            if holders[name] > 1:
                name = self._name((*item.path[:-1], name))
            taken.add(name := unique_name(name, taken))
            yield name

    def _name(self, texts: tuple[str, ...]) -> str:
        return function_name("_".join(word for text in texts for word in words(self._public(text, 200))))

    def _route(self, item: Item) -> str:
        try:
            return self._read(item).builder.name
        except FunctionSkipped:
            return "request"


def _secret_values(item: Item) -> Iterator[str]:
    return (value_of(each) for name, each in item.variables.items() if is_secret(name, each))
