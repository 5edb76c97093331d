"""Reads a Python function's annotations and docstring as a tool's definition."""

import inspect
import warnings
from collections.abc import Callable
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, Field, create_model
from pydantic_core import to_json

from toolrelay.backends.python.declaring import CallContext
from toolrelay.core import exactjson
from toolrelay.json_schema.keywords import Schema, map_subschemas, walk

_NULL = {"type": "null"}
_UNHELPFUL_KEYWORDS = ("title", "discriminator")


class Signature:
    """A function's parameters, as a JSON Schema and as the pydantic model that makes their values."""

    def __init__(self, code: Callable[..., Any]) -> None:
        """Raises `ValueError` with the cause and the fix."""
        if inspect.isgeneratorfunction(code) or inspect.isasyncgenfunction(code):
            raise ValueError("it yields, but a call has one result. Return a list")
        parameters = _parameters(code)
        self.context_names = [each.name for each in parameters if _is_call_context(each.annotation)]
        given = [each for each in parameters if each.name not in self.context_names]
        # A parameter may be called json, or _id, which a model's field may not.
        self._names = {f"field_{number}": each.name for number, each in enumerate(given)}
        self._model, self.schema = _model_and_schema(dict(zip(self._names, given, strict=True)))
        self._validate = self._model.__pydantic_validator__.validate_json
        # How pydantic describes a Decimal, wherever it stands.
        self._takes_decimals = any(_are_number_and_text(each.get("anyOf", ())) for each in walk(self.schema))
        documented = docstring_parser.parse(inspect.getdoc(code) or "")
        self.description = "\n\n".join(filter(None, _paragraphs(documented)))
        descriptions = {each.arg_name: each.description for each in documented.params}
        for field, name in self._names.items():
            shown = self.schema["properties"].get(str(self._model.model_fields[field].validation_alias))
            if shown is not None:
                _drop_needless_null(shown)
                if description := descriptions.get(name):
                    shown.setdefault("description", description)

    def keywords(self, values: dict[str, Any]) -> dict[str, Any]:
        """The Python values for these JSON ones. Raises `ValidationError`."""
        data = exactjson.dumps(_long_decimals_as_text(values) if self._takes_decimals else values)
        return dict(zip(self._names.values(), vars(self._validate(data)).values(), strict=True))


def _are_number_and_text(choices: list[Schema]) -> bool:
    return all(any(each.get("type") == name for each in choices) for name in ("number", "string"))


def _long_decimals_as_text(value: Any) -> Any:
    """pydantic reads a JSON number through a float, which would round it on its way to a `Decimal`."""
    if isinstance(value, dict):
        return {key: _long_decimals_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_long_decimals_as_text, value))
    return str(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) != value else value


def _parameters(code: Callable[..., Any]) -> list[inspect.Parameter]:
    """The return annotation is not resolved: nothing needs it, and it may be imported for type checkers alone."""
    parameters = list(inspect.signature(code).parameters.values())
    for each in parameters:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise ValueError(f"parameter '{each.name}' is {each.kind.description}. Declare each argument by its name")
    written = {each.name: Any if each.annotation is each.empty else each.annotation for each in parameters}
    namespace = getattr(inspect.unwrap(code), "__globals__", {})
    try:
        hints = get_type_hints(SimpleNamespace(__annotations__=written), namespace, include_extras=True)
    except Exception as error:  # An annotation is any expression.
        raise ValueError(f"an annotation cannot be read: {error}. Import or define it in the module") from None
    return [each.replace(annotation=hints[each.name]) for each in parameters]


def _is_call_context(annotation: Any) -> bool:
    return annotation is CallContext or CallContext in get_args(annotation)


def _model_and_schema(parameters: dict[str, inspect.Parameter]) -> tuple[type[BaseModel], Schema]:
    fields: dict[str, Any] = {
        field: (_named(each), ... if each.default is each.empty else each.default) for field, each in parameters.items()
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a default that JSON cannot show, and is so left out.
            model = create_model("Arguments", **fields)
            return model, _plain(exactjson.loads(to_json(model.model_json_schema(), inf_nan_mode="null")))
    except Exception as error:
        cause = str(error).partition(". ")[0].splitlines()[0]
        raise ValueError(f"an annotation has no JSON form: {cause}. Use a type that pydantic reads from JSON") from None


def _named(parameter: inspect.Parameter) -> Any:
    """Its name comes first, so that an alias of its own wins."""
    kind, *notes = get_args(own) if get_origin(own := parameter.annotation) is Annotated else (own,)
    return Annotated[kind, Field(alias=parameter.name), *notes]


def _plain(schema: Schema) -> Schema:
    inner = map_subschemas(schema, lambda each: _plain(each) if isinstance(each, dict) else each)
    return {keyword: value for keyword, value in inner.items() if keyword not in _UNHELPFUL_KEYWORDS}


def _drop_needless_null(parameter: Schema) -> None:
    """Where the default is None, null may as well count as absent. That is what a provider's strict mode needs."""
    if parameter.get("default", ...) is None and _NULL in parameter.get("anyOf", ()):
        del parameter["default"]
        parameter["anyOf"].remove(_NULL)
        if len(parameter["anyOf"]) == 1:
            parameter.update(parameter.pop("anyOf")[0] | parameter)


def _paragraphs(documented: docstring_parser.Docstring) -> list[str]:
    """The parser takes the first line for a summary, even if its sentence goes on."""
    first, rest = documented.short_description or "", documented.long_description or ""
    return [first, rest] if documented.blank_after_short_description else [f"{first}\n{rest}".strip()]
