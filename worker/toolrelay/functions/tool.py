"""A tool's definition, apart from how it is run."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolrelay.json_schema.keywords import Schema, walk

if TYPE_CHECKING:  # Clients load this module, and have no use for specs.
    from toolrelay.functions.spec import Parameter, ToolSpec


@dataclass(frozen=True, eq=False)
class Tool:
    """A name, a description and parameters. A `Function` adds how its calls are run."""

    spec: "ToolSpec"
    schema: Schema
    """Of the arguments that a model gives."""
    filled_schema: Schema
    """Of the secret, env, context and actor parameters."""

    @cached_property
    def name(self) -> str:
        return self.spec.name

    @cached_property
    def parameters(self) -> dict[str, "Parameter"]:
        return {parameter.name: parameter for parameter in self.spec.parameters}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {each.name: each.default for each in self.spec.parameters if each.has_default and each.is_from_model}

    @cached_property
    def keywords(self) -> set[str]:
        """Every key that stands in its schemas."""
        return {key for root in (self.schema, self.filled_schema) for schema in walk(root) for key in schema}
