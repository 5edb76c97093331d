"""The keys that only an API or an override has. Their other keys are a function's."""

from typing import Annotated, Any

from pydantic import Field

from toolrelay.functions.fields import CommaSeparated, JsonText, SpecModel
from toolrelay.functions.options import Concurrency, OrCalls, RateLimit
from toolrelay.functions.spec import ApiName

NOT_INHERITED = ("name", "description", "method", "endpoint", "body", "readOnly", "idempotent", "disabled", "removed")
NOT_OVERRIDDEN = ("name", "api", "disabled", "removed")


class ApiSpec(SpecModel):
    """An API: where its functions go, and what they share."""

    api: ApiName
    """The name by which functions join it."""
    rate_limit: Annotated[RateLimit | None, JsonText] = None
    """The most requests in a window, of all its functions together."""
    max_concurrency: Annotated[Concurrency | None, OrCalls] = None
    """The most calls at once in one worker, of all its functions together."""
    overrides: Annotated[dict[str, dict[str, Any]], JsonText] = {}
    """By name, glob or tag:x, keys that win over a function's own. Later ones win over earlier."""
    functions: list[Any] = []
    """Functions of this API. Others join it from files of their own, with `api`."""


class OverrideSpec(SpecModel):
    """Keys that win over those of the selected functions."""

    hide: Annotated[list[str], CommaSeparated] = []
    """Optional parameters that the model no longer sees."""
    fixed: Annotated[dict[str, Any], JsonText] = Field({}, alias="set")
    """Values for parameters, which the model then no longer sees."""
