"""JMESPath over JSON whose numbers are exact."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from toolrelay.core import exactjson
from toolrelay.core.lazy_json import LazyJson, parsed

_SEQUENCE_NODES = ("subexpression", "index_expression", "pipe")
_CHAINING_NODES = (*_SEQUENCE_NODES, "flatten", "projection", "value_projection", "filter_projection")


class _ExactFunctions(Functions):
    """jmespath knows a number by the name of its class, and `Decimal` is not among those."""

    def _get_allowed_pytypes(self, types: list[str]) -> tuple[list[str], list[tuple[str, ...]]]:
        allowed, of_items = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        return (
            [*allowed, "Decimal"] if "int" in allowed else allowed,
            [(*names, "Decimal") if "int" in names else names for names in of_items],
        )

    def _convert_to_jmespath_type(self, name: str) -> Any:
        return "number" if name == "Decimal" else super()._convert_to_jmespath_type(name)  # type: ignore[misc]

    @signature({"types": []})
    def _func_type(self, value: Any) -> str:
        return exactjson.type_name(value).replace("integer", "number")

    @signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        return value if isinstance(value, str) else exactjson.text(value)

    @signature({"types": []})
    def _func_to_number(self, value: Any) -> Any:
        if isinstance(value, str):
            value = exactjson.value_or_text(value)
        return value if type(value) in (int, Decimal) else None

    @signature({"types": ["array-number"]})
    def _func_avg(self, numbers: list[Decimal]) -> Decimal | None:
        return sum(numbers, Decimal()) / len(numbers) if numbers else None


class _LazyInterpreter(TreeInterpreter):
    """An interpreter that follows keys and leading indexes into a `LazyJson`, and parses only what it finds there."""

    def visit(self, node: Any, value: Any) -> Any:
        return parsed(self._follow(node, value)) if isinstance(value, LazyJson) else _INTERPRETER.visit(node, value)

    def _follow(self, node: Any, value: Any) -> Any:
        kind = node["type"]
        if not isinstance(value, LazyJson):
            return _INTERPRETER.visit(node, value)
        if kind in _SEQUENCE_NODES:
            for child in node["children"]:
                value = self._follow(child, value)
            return value
        if kind == "field":
            return _INTERPRETER.visit(node, value.value if value.members is None else value.members)
        if kind in ("index", "slice"):
            start, stop, step = node["children"] or (node["value"], node["value"] + 1, 1)
            is_leading = (start or 0) >= 0 and (step or 1) > 0 and (stop or 0) > 0
            items = value.leading_items() if is_leading else []
            return _INTERPRETER.visit(node, items if is_leading and stop <= len(items) else value.value)
        # Every other node only hands the value on, to its children or as its result.
        return super().visit(node, value)


_OPTIONS = Options(custom_functions=_ExactFunctions())
_INTERPRETER, _LAZY_INTERPRETER = TreeInterpreter(_OPTIONS), _LazyInterpreter(_OPTIONS)


def check(query: str) -> str:
    """Raises `ValueError` if the text is no query."""
    try:
        _parse(query)
    except (JMESPathError, RecursionError) as error:
        raise ValueError(f"is not valid JMESPath: {str(error).splitlines()[0].rstrip(':')}") from None
    return query


def search(query: str, value: Any) -> Any:
    """Raises `ValueError` if the query does not fit the value. The message quotes no part of the value."""
    try:
        return _LAZY_INTERPRETER.visit(_parse(query), value)
    except JMESPathTypeError as error:
        raise ValueError(f"{error.function_name}() takes {' or '.join(error.expected_types)}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise ValueError("it compares or combines values that do not go together") from None


def source_list(query: str, value: Any) -> tuple[list[Any], bool] | None:
    """The list that a projection such as `rows[].id` goes through, and whether the query filters it.

    None for any other query. Call it after `search`, which reports a query that does not fit.
    """
    node = _parse(query)
    while node["type"] == "subexpression":
        *steps, node = node["children"]
        for step in steps:
            value = _INTERPRETER.visit(step, value)
    if node["type"] not in ("projection", "filter_projection"):
        return None
    source = _INTERPRETER.visit(node["children"][0], value)
    return (source, node["type"] == "filter_projection") if isinstance(source, list) else None


def root_fields(query: str) -> set[str]:
    """The keys of the outermost object that a query reads."""
    return set(_root_fields(_parse(query)))


@lru_cache(maxsize=4096)
def _parse(query: str) -> Any:
    # Plain braces are written as in the rest of a function file.
    return _with_exact_literals(jmespath.compile(query.replace("\\{{", "{{")).parsed)


def _with_exact_literals(node: Any) -> Any:
    if isinstance(node, dict):
        if node.get("type") == "function_expression" and node["value"] not in _ExactFunctions.FUNCTION_TABLE:
            raise JMESPathError(f"there is no function {node['value']}()")
        return {key: _with_exact_literals(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_exact_literals(item) for item in node]
    return Decimal(repr(node)) if isinstance(node, float) else node


def _root_fields(node: Any) -> Iterator[str]:
    if not isinstance(node, dict) or node["type"] == "expref":
        return
    if node["type"] == "field":
        yield node["value"]
    children = node["children"]
    if node["type"] in _CHAINING_NODES:
        children = [child for child in children if child["type"] != "current"][:1]
    for child in children:
        yield from _root_fields(child)
