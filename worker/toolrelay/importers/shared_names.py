"""Renames each `secret` or `env` parameter after its secret or variable, so that an API can declare it once."""

import re
from typing import Any

from toolrelay.backends.http.target import HttpTarget
from toolrelay.catalog.validation import placeholders_in
from toolrelay.importers.builder import RawSpec
from toolrelay.importers.nodes import as_text

PLACEHOLDER = re.compile(r"(?<!\\)\{\{\s*+([^{}]*?)\s*+\}\}")


def used_names(function: RawSpec) -> set[str]:
    return set(placeholders_in(function.get(key) for key in HttpTarget.template_keys))


def shared_name(parameter: RawSpec) -> str | None:
    name = as_text(parameter.get("secret") or parameter.get("env"))
    return name if re.fullmatch(r"\w+", name) else None


def with_shared_names(function: RawSpec) -> RawSpec:
    """Secrets and variables go by their own names, which are the same in every function and are no argument's."""
    parameters = function.get("parameters", [])
    names: dict[str, str] = {}
    for each in parameters:
        if (name := shared_name(each)) and name not in (*names.values(), *(other["name"] for other in parameters)):
            names[each["name"]] = name
    keys = {key: _renamed(value, names) for key, value in function.items() if key in HttpTarget.template_keys}
    labelled = [
        each | {key: _renamed(each[key], names) for key in each.keys() & {"fileName", "contentType"}}
        for each in parameters
    ]
    return (
        function | keys | {"parameters": [each | {"name": names.get(each["name"], each["name"])} for each in labelled]}
    )


def _renamed(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_renamed(key, names): _renamed(member, names) for key, member in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    if not isinstance(value, str):
        return value
    return PLACEHOLDER.sub(lambda match: f"{{{{{names[match[1]]}}}}}" if match[1] in names else match[0], value)
