"""A function that passed validation, with everything about it that can be worked out once."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

from typing_extensions import TypeVar

from toolrelay.core import exactjson
from toolrelay.functions.api import UNCURATED, Api, Curation
from toolrelay.functions.limits import Scope, concurrency_limits, rate_limits
from toolrelay.functions.options import Concurrency, RateLimit
from toolrelay.functions.spec import FunctionSpec
from toolrelay.functions.target import Target
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.tool import Tool

VARIABLE_PREFIX = "TOOLRELAY_VAR_"

T = TypeVar("T")
TargetT = TypeVar("TargetT", bound=Target, default=Any, covariant=True)


@dataclass(frozen=True, eq=False)
class Function(Tool, Generic[TargetT]):
    """A tool that toolrelay runs. Its `target` holds what only its back end knows."""

    spec: FunctionSpec
    source: dict[str, Any]
    """The keys as they stand in the file, merged with those of its API."""
    target: TargetT
    variables: Mapping[str, str | None]
    """The values of the env parameters, None where not set."""
    api: Api | None = None
    curation: Curation = UNCURATED
    former_tags: frozenset[str] = frozenset()
    """The tags that its file has just lost, and may only lack because it is half written."""
    _compiled: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def revision(self) -> str:
        return exactjson.digest(self.source)[:12]

    @property
    def is_switched_on(self) -> bool:
        return self.spec.is_active and not (self.spec.disabled or self.spec.removed)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return super().defaults | {
            name: value for name, value in self.curation.fixed.items() if name in self.parameters
        }

    @cached_property
    def is_read_only(self) -> bool:
        stated = self.spec.read_only
        return self.target.is_read_only if stated is None else stated

    @cached_property
    def is_write(self) -> bool:
        """Not safe to send twice."""
        if self.spec.idempotent is not None:
            return not self.spec.idempotent
        return not (self.is_read_only or self.target.is_idempotent)

    @cached_property
    def changes_something(self) -> bool:
        return self.is_write or not self.is_read_only

    @cached_property
    def is_safe_to_repeat(self) -> bool:
        return not self.is_write or self.target.is_keyed

    @cached_property
    def rate_limits(self) -> tuple[tuple[Scope, RateLimit], ...]:
        return rate_limits(self.spec, self.api)

    @cached_property
    def concurrency_limits(self) -> tuple[tuple[Scope, Concurrency], ...]:
        return concurrency_limits(self.spec, self.api)

    @property
    def needs_store(self) -> bool:
        return self.target.is_per_actor or self.spec.response.keep

    @cached_property
    def file_parameters(self) -> frozenset[str]:
        return frozenset(each.name for each in self.spec.parameters if each.file)

    @cached_property
    def uses_kept_results(self) -> bool:
        """Its calls may take a file by its id, or give a `resultId`."""
        return bool(self.spec.response.keep or self.file_parameters or self.target.may_stay_pending)

    @cached_property
    def secret_names(self) -> dict[str, Template]:
        """By parameter. A placeholder in a secret's name is a key of the message's context or actor."""
        return {
            parameter.name: Template.of(map(self._as_message_key, Template.parse(parameter.secret).parts))
            for parameter in self.spec.parameters
            if parameter.secret
        }

    @cached_property
    def open_context_keys(self) -> list[str]:
        """The context that this function reads, less the credentials."""
        plain = (each.context for each in self.spec.parameters if each.context and not each.is_credential)
        return sorted({*plain, *(key.name for name in self.secret_names.values() for key in name.placeholders)})

    def compiled(self, compile_function: "Callable[[Function], T]") -> T:
        """What a higher layer makes of this function: made when first needed, and gone when the function is."""
        if compile_function not in self._compiled:
            self._compiled[compile_function] = compile_function(self)
        return self._compiled[compile_function]  # type: ignore[no-any-return]

    def unset(self, secrets: Container[str]) -> list[str]:
        """A line for each secret, variable or other need that keeps this function inactive."""
        fixed = (name.filled_with("") for name in self.secret_names.values() if not name.placeholders)
        lines = [
            f"the secret {name} is not set. Set TOOLRELAY_SECRET_{name}, or add it to the secrets folder as UTF-8."
            for name in fixed
            if name not in secrets
        ] + [
            f"the variable {VARIABLE_PREFIX}{self.parameters[name].env} is not set. Set it in the worker's environment."
            for name, value in self.variables.items()
            if value is None
        ]
        return [*self.target.unmet, *lines]

    def _as_message_key(self, part: str | Placeholder) -> str | Placeholder:
        parameter = self.parameters.get(part.name) if isinstance(part, Placeholder) else None
        key = parameter and (parameter.context or parameter.actor)
        return Placeholder(str(key)) if key else part
