"""Reads and checks a model's arguments."""

import re
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.json_schema.coercion import Coercer, NestsTooDeep
from toolrelay.json_schema.errors import validation_errors
from toolrelay.json_schema.keywords import Schema, validator_for

_FENCE = re.compile(r"```[A-Za-z0-9]*+(.*)```", re.DOTALL)
_TOO_DEEP = f"The arguments nest deeper than the limit of {exactjson.MAX_DEPTH} levels. Send flatter ones."


class ArgumentValidator:
    """A validator for one schema's arguments, which coerces their types first."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._coercer = Coercer.of(schema)
        self._validator = validator_for(schema)

    def check(self, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """The coerced values, and what is wrong with each bad one."""
        try:
            coerced = self._coercer.coerce(values)
        except NestsTooDeep:
            raise CallFailed(Outcome.INVALID_ARGUMENTS, _TOO_DEEP) from None
        if self._validator.is_valid(coerced):
            return coerced, {}
        return coerced, validation_errors(coerced, self._validator, self._schema)


def read_arguments(arguments: Any) -> dict[str, Any]:
    if isinstance(arguments, str):
        arguments = _from_text(arguments)
    if isinstance(arguments, str):  # encoded twice
        arguments = _from_text(arguments)
    if isinstance(arguments, dict):
        return arguments
    if arguments is None:
        return {}
    kind = exactjson.type_name(arguments)
    raise CallFailed(Outcome.INVALID_ARGUMENTS, f"The arguments should be one JSON object, not a JSON {kind}.")


def _from_text(text: str) -> Any:
    text = text.strip()
    if text.startswith("```") and (fenced := _FENCE.fullmatch(text)):
        text = fenced[1].strip()
    try:
        return exactjson.loads(text) if text else None
    except ValueError as error:
        message = f"The arguments are not valid JSON: {exactjson.explain(error)}. Send one complete JSON object."
        raise CallFailed(Outcome.INVALID_ARGUMENTS, message) from None
