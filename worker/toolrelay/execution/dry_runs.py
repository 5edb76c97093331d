"""The request that a call would send. Nothing is sent, so no approval is needed, and no secret has to be set."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any

from toolrelay.catalog.catalog import Catalog
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.credentials.secrets import Secrets
from toolrelay.execution.admission import admit
from toolrelay.execution.executor import Executor
from toolrelay.functions.function import Function
from toolrelay.functions.preparation import Prepared

# A secret may be a word, a whole address, or a port or other number.
_STAND_INS = ("toolrelay-unset-secret", "https://toolrelay-unset-secret.invalid", "59173")
_MAX_ATTEMPTS = 250


def dry_run(executor: Executor, call: Call, envelope: Envelope) -> dict[str, Any]:
    """Redacted. Raises `CallFailed` if the call would be refused."""
    catalog, secrets = executor.catalog.current, executor.secrets.current
    job = admit([call], envelope, catalog, secrets)[0]
    if job.function and job.function.secret_names and _lacks_a_secret(job.state):
        prepared = _prepare_with_stand_ins(job.call, envelope, catalog, job.function, secrets)
    else:
        prepared = _prepare(call, envelope, catalog, secrets)
    shown: dict[str, Any] = prepared.function.target.describe(prepared.request, prepared.redactor)
    return shown


def _lacks_a_secret(state: Prepared | CallFailed) -> bool:
    return isinstance(state, CallFailed) and state.outcome in (Outcome.FUNCTION_INACTIVE, Outcome.AUTH_FAILED)


def _prepare(call: Call, envelope: Envelope, catalog: Catalog, secrets: Secrets) -> Prepared:
    state = admit([call], envelope, catalog, secrets)[0].state
    if isinstance(state, CallFailed) and (digest := state.details.get("approval")):
        state = admit([call], replace(envelope, approved=(digest,)), catalog, secrets)[0].state
    if isinstance(state, CallFailed):
        raise state
    return state


def _prepare_with_stand_ins(
    call: Call, envelope: Envelope, catalog: Catalog, function: Function, secrets: Secrets
) -> Prepared:
    """The first stand-ins that fit. The redactor hides them as it would the real values."""
    names = {parameter: name.filled_with("") for parameter, name in function.secret_names.items()}
    unset = {parameter: name for parameter, name in names.items() if name not in secrets.values}
    catalog = Catalog([replace(catalog.by_name[function.name], function=_unchecked(function, list(unset)))])
    failures = []
    for values in _with_stand_ins(secrets, set(unset.values())):
        try:
            return _prepare(call, envelope, catalog, replace(secrets, values=values))
        except CallFailed as failure:
            if failure.outcome is not Outcome.AUTH_FAILED:
                raise
            failures.append(failure)
    raise failures[0]


def _unchecked(function: Function, parameters: list[str]) -> Function:
    """A copy in which any text fits these parameters."""
    properties = function.filled_schema["properties"] | {name: {"type": "string"} for name in parameters}
    return replace(function, filled_schema=function.filled_schema | {"properties": properties}, _compiled={})


def _with_stand_ins(secrets: Secrets, names: set[str]) -> Iterator["_EverySecret"]:
    for *fixed, picked in islice(product(_STAND_INS, repeat=len(names) + 1), _MAX_ATTEMPTS):
        yield _EverySecret({**secrets.values, **dict(zip(sorted(names), fixed, strict=True))}, picked)


class _EverySecret(dict[str, str]):
    """Secrets that also hold whichever one a message's context or actor picks."""

    def __init__(self, values: dict[str, str], picked: str) -> None:
        super().__init__(values)
        self._picked = picked

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return self._picked
