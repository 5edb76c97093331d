"""The rate and concurrency limits that a function's calls count against: its own, and its API's."""

from typing import Literal, NamedTuple

from toolrelay.functions.api import Api
from toolrelay.functions.options import Concurrency, RateLimit
from toolrelay.functions.spec import FunctionSpec


class Scope(NamedTuple):
    """The calls that a limit counts together."""

    kind: Literal["function", "api", "group"]
    name: str

    @property
    def subject(self) -> str:
        return "its API" if self.kind == "api" else "the function"


def rate_limits(spec: FunctionSpec, api: Api | None) -> tuple[tuple[Scope, RateLimit], ...]:
    """A request counts once in a group for which both state the same limit.

    The shortest window is first: the fleet counts a request in each before it asks the next, which may refuse it.
    """
    stated = ((scope, limit) for scope, owner in _owners(spec, api) if (limit := owner.rate_limit))
    distinct = dict.fromkeys((Scope("group", limit.group) if limit.group else scope, limit) for scope, limit in stated)
    return tuple(sorted(distinct, key=lambda each: each[1].per))


def concurrency_limits(spec: FunctionSpec, api: Api | None) -> tuple[tuple[Scope, Concurrency], ...]:
    return tuple((scope, limit) for scope, owner in _owners(spec, api) if (limit := owner.max_concurrency))


def _owners(spec: FunctionSpec, api: Api | None) -> list[tuple[Scope, FunctionSpec | Api]]:
    own = Scope("function", spec.name), spec
    return [own, (Scope("api", api.name), api)] if api else [own]
