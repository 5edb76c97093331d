"""Functions as the tool definitions that a provider takes."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolrelay.core import exactjson
from toolrelay.core.text import shorten, suggestion
from toolrelay.formats.base import InvalidMessage, ToolFormat
from toolrelay.formats.mcp import Mcp
from toolrelay.formats.messages import FORMATS
from toolrelay.json_schema.flattening import UnsupportedSchema
from toolrelay.json_schema.keywords import Schema
from toolrelay.json_schema.non_strict import move_to_description, non_strict_schema
from toolrelay.json_schema.strict.limits import exceeded_limit, measure
from toolrelay.json_schema.strict.rewriter import strict_schema
from toolrelay.json_schema.strict.subset import Measure

if TYPE_CHECKING:  # Clients load this module, and have no use for functions.
    from toolrelay.functions.function import Function

TOOL_FORMATS: dict[str, ToolFormat] = {**FORMATS, "mcp": Mcp()}
USE_SEARCH = "Use `search`, or pick fewer functions with `only`."


@dataclass(frozen=True)
class ToolDefinitions:
    """The tool definitions for one request to a provider, as JSON, with notes on them."""

    json: bytes
    notes: list[str]
    """Sentences for the agent's author: what the provider would refuse, and why a function is not strict."""
    count: int

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """What the provider's `tools` field takes. The caller's own copy."""
        tools: list[dict[str, Any]] = exactjson.loads(self.json)
        return tools

    @property
    def revision(self) -> str:
        return hashlib.sha256(self.json).hexdigest()[:16]


def define_tools(
    functions: Iterable["Function"],
    format: str,
    *,
    strict: bool = False,
    deferred: Collection["Function"] | None = None,
) -> ToolDefinitions:
    """The provider's own search loads the `deferred`. Raises `InvalidMessage` if the format is unknown or has none."""
    provider = find_format(format)
    if deferred is not None and not provider.search_tool:
        native = " and ".join(name for name, each in TOOL_FORMATS.items() if each.search_tool)
        raise InvalidMessage(f"Only {native} have a native search. For {format}, use toolrelay's own: search=True.")
    builder = _DefinitionBuilder(provider, strict)
    tools = {function: function.compiled(builder) for function in functions}
    notes = []
    if provider.max_tools and len(tools) > provider.max_tools:
        notes.append(
            f"These are {len(tools)} tools, and {format} takes {provider.max_tools} in a request. {USE_SEARCH}"
        )
    loaded = len(tools)
    tools |= {function: function.compiled(builder) for function in deferred or ()}
    if strict and provider.subset is None:
        notes.append(f"{format} has no strict mode, so the schemas are given as they are.")
    notes += _keep_to_request_limits(tools, provider)
    notes += [note for tool in tools.values() for note in tool.notes]
    texts = [tool.json for tool in tools.values()]
    if deferred:
        texts[loaded:] = [text.removesuffix(b"}") + b',"defer_loading":true}' for text in texts[loaded:]]
        texts.insert(0, exactjson.dumps(provider.search_tool))
    listed = b"[%b]" % b",".join(texts)
    if provider.wrapper_key and tools:
        listed = b'[{"%b":%b}]' % (provider.wrapper_key.encode(), listed)
    return ToolDefinitions(listed, notes, len(texts))


@dataclass(frozen=True)
class _Definition:
    """One function's tool definition, as JSON."""

    json: bytes
    notes: list[str]
    counts: Counter[Measure] = field(default_factory=Counter)
    """Empty unless it is strict."""


@dataclass(frozen=True)
class _DefinitionBuilder:
    """Builds one function's definition. It is also the key under which `Function.compiled` caches that."""

    provider: ToolFormat
    strict: bool

    def __call__(self, function: "Function") -> _Definition:
        provider, schema = self.provider, _with_file_hints(function)
        notes = list(_invalid_name_notes(function, provider))
        if self.strict and provider.subset:
            try:
                strict = strict_schema(schema, provider.subset)
                counts = measure(strict)
                if too_many := exceeded_limit(counts, provider.subset.limits_per_tool):
                    raise UnsupportedSchema(f"it has more than {too_many}")
                return _Definition(exactjson.dumps(provider.define(function, strict, strict=True)), notes, counts)
            except UnsupportedSchema as reason:
                notes.append(f"{function.name} is not strict: {reason}.")
        schema = non_strict_schema(schema) if provider.subset else schema
        return _Definition(exactjson.dumps(provider.define(function, schema, strict=False)), notes)


def find_format(name: str) -> ToolFormat:
    if name not in TOOL_FORMATS:
        known = f"The formats are {', '.join(TOOL_FORMATS)}."
        raise InvalidMessage(f"There is no format '{shorten(name)}'. {known}{suggestion(name, TOOL_FORMATS)}")
    return TOOL_FORMATS[name]


def _with_file_hints(function: "Function") -> Schema:
    """In words, since that is all of it that every provider passes on."""
    hinted = {
        name: move_to_description(schema | {"contentEncoding": "base64"}, ["contentEncoding"])
        for name, schema in function.schema["properties"].items()
        if function.parameters[name].file
    }
    return function.schema | {"properties": function.schema["properties"] | hinted}


def _invalid_name_notes(function: "Function", provider: ToolFormat) -> Iterator[str]:
    for name in function.schema["properties"]:
        if provider.parameter_names and not re.fullmatch(provider.parameter_names, name):
            yield (
                f"{provider.name} refuses the name of {function.name}'s parameter '{shorten(name)}'. "
                f"Rename it to match {provider.parameter_names}."
            )


def _keep_to_request_limits(tools: dict["Function", _Definition], provider: ToolFormat) -> list[str]:
    """Takes `strict` off the tools that no longer fit, since the provider would refuse the whole request."""
    if not provider.subset or not (limits := provider.subset.limits_per_request):
        return []
    spent: Counter[Measure] = Counter()
    left_out: dict[str, list[str]] = {}
    for function, tool in tools.items():
        if not tool.counts:
            continue
        if too_many := exceeded_limit({what: spent[what] + tool.counts[what] for what in limits}, limits):
            left_out.setdefault(too_many, []).append(function.name)
            tools[function] = function.compiled(_DefinitionBuilder(provider, strict=False))
        else:
            spent += tool.counts
    return [
        f"{provider.name} takes {limit} in a request. {USE_SEARCH} These are not strict: {', '.join(names)}."
        for limit, names in left_out.items()
    ]
