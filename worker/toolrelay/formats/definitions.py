"""Functions as the tool definitions that a provider takes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.text import shorten, suggestion
from toolrelay.formats.base import InvalidMessage, ToolFormat
from toolrelay.formats.counting import count, excess
from toolrelay.formats.loose import in_words, loose_schema
from toolrelay.formats.mcp import Mcp
from toolrelay.formats.merging import NotStrict
from toolrelay.formats.messages import FORMATS
from toolrelay.formats.strict import strict_schema
from toolrelay.formats.subsets import Count
from toolrelay.functions.function import Function
from toolrelay.json_schema.keywords import Schema

TOOL_FORMATS: dict[str, ToolFormat] = {**FORMATS, "mcp": Mcp()}
USE_ONLY = "Pick fewer functions with `only`."


@dataclass(frozen=True)
class Definitions:
    json: bytes
    notes: list[str]
    """Sentences for the agent's author: what the provider would refuse, and why a function is not strict."""

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """What the provider's `tools` field takes. The caller's own copy."""
        tools: list[dict[str, Any]] = exactjson.loads(self.json)
        return tools


def define_tools(functions: Iterable[Function], format: str, *, strict: bool = False) -> Definitions:
    """Raises `InvalidMessage` if the format is unknown."""
    provider = _find_format(format)
    definer = _Definer(provider, strict)
    tools = {function: function.compiled(definer) for function in functions}
    notes = []
    if provider.most_tools and len(tools) > provider.most_tools:
        notes.append(f"These are {len(tools)} tools, and {format} takes {provider.most_tools} in a request. {USE_ONLY}")
    if strict and provider.subset is None:
        notes.append(f"{format} has no strict mode, so the schemas are given as they are.")
    notes += _keep_to_request_limits(tools, provider)
    notes += [note for tool in tools.values() for note in tool.notes]
    listed = b"[%b]" % b",".join([tool.json for tool in tools.values()])
    if provider.holder and tools:
        listed = b'[{"%b":%b}]' % (provider.holder.encode(), listed)
    return Definitions(listed, notes)


@dataclass(frozen=True)
class _Tool:
    json: bytes
    notes: list[str]
    counts: Counter[Count] = field(default_factory=Counter)
    """Empty unless it is strict."""


@dataclass(frozen=True)
class _Definer:
    """Equal ones share what `Function.compiled` keeps."""

    provider: ToolFormat
    strict: bool

    def __call__(self, function: Function) -> _Tool:
        provider, schema = self.provider, _with_file_hints(function)
        notes = list(_refused_names(function, provider))
        if self.strict and provider.subset:
            try:
                strict = strict_schema(schema, provider.subset)
                counts = count(strict)
                if too_many := excess(counts, provider.subset.most_in_a_tool):
                    raise NotStrict(f"it has more than {too_many}")
                return _Tool(exactjson.dumps(provider.define(function, strict, strict=True)), notes, counts)
            except NotStrict as reason:
                notes.append(f"{function.name} is not strict: {reason}.")
        schema = loose_schema(schema) if provider.subset else schema
        return _Tool(exactjson.dumps(provider.define(function, schema, strict=False)), notes)


def _find_format(name: str) -> ToolFormat:
    if name not in TOOL_FORMATS:
        known = f"The formats are {', '.join(TOOL_FORMATS)}."
        raise InvalidMessage(f"There is no format '{shorten(name)}'. {known}{suggestion(name, TOOL_FORMATS)}")
    return TOOL_FORMATS[name]


def _with_file_hints(function: Function) -> Schema:
    """In words, since that is all of it that every provider passes on."""
    hinted = {
        name: in_words(schema | {"contentEncoding": "base64"}, ["contentEncoding"])
        for name, schema in function.schema["properties"].items()
        if function.parameters[name].file
    }
    return function.schema | {"properties": function.schema["properties"] | hinted}


def _refused_names(function: Function, provider: ToolFormat) -> Iterator[str]:
    for name in function.schema["properties"]:
        if provider.parameter_names and not re.fullmatch(provider.parameter_names, name):
            yield (
                f"{provider.name} refuses the name of {function.name}'s parameter '{shorten(name)}'. "
                f"Rename it to match {provider.parameter_names}."
            )


def _keep_to_request_limits(tools: dict[Function, _Tool], provider: ToolFormat) -> list[str]:
    """Takes `strict` off the tools that no longer fit, since the provider would refuse the whole request."""
    if not provider.subset or not (limits := provider.subset.most_in_a_request):
        return []
    spent: Counter[Count] = Counter()
    left_out: dict[str, list[str]] = {}
    for function, tool in tools.items():
        if not tool.counts:
            continue
        if too_many := excess({what: spent[what] + tool.counts[what] for what in limits}, limits):
            left_out.setdefault(too_many, []).append(function.name)
            tools[function] = function.compiled(_Definer(provider, strict=False))
        else:
            spent += tool.counts
    return [
        f"{provider.name} takes {limit} in a request. {USE_ONLY} These are not strict: {', '.join(names)}."
        for limit, names in left_out.items()
    ]
