"""The request that a call would send. Nothing is sent, so no approval is needed, and no secret has to be set."""

from dataclasses import replace
from typing import Any

from toolrelay.catalog.catalog import Catalog
from toolrelay.core.calls import Call, Envelope
from toolrelay.core.outcomes import CallFailed
from toolrelay.execution.admission import admit
from toolrelay.execution.executor import Executor
from toolrelay.functions.function import Function

# It fits a host, a path and a header, and is base64 too. The redactor hides it as it would the real value.
_STAND_IN = "toolrelayunsetsecret"


def dry_run(executor: Executor, call: Call, envelope: Envelope, *, even_if_off: bool = False) -> dict[str, Any]:
    """Redacted. Raises `CallFailed` if the call would be refused."""
    catalog, secrets = executor.catalog.current, executor.secrets.current
    if even_if_off and (entry := catalog.by_name.get(call.name)) and entry.function and not entry.is_active:
        catalog = Catalog([replace(entry, function=_switched_on(entry.function))])
    job = admit([call], envelope, catalog, secrets).jobs[0]
    if job.function and job.function.secret_names and isinstance(job.state, CallFailed):
        names = {parameter: name.filled_with("") for parameter, name in job.function.secret_names.items()}
        unset = {parameter: name for parameter, name in names.items() if name not in secrets.values}
        secrets = replace(secrets, values=_EverySecret({**dict.fromkeys(unset.values(), _STAND_IN), **secrets.values}))
        lenient = _taking_any_text(job.function, list(unset))
        catalog = Catalog([replace(catalog.by_name[lenient.name], function=lenient)])
        job = admit([job.call], envelope, catalog, secrets).jobs[0]
    if isinstance(job.state, CallFailed) and (digest := job.state.details.get("approval")):
        job = admit([job.call], replace(envelope, approved=(digest,)), catalog, secrets).jobs[0]
    if isinstance(prepared := job.state, CallFailed):
        raise prepared
    shown: dict[str, Any] = prepared.function.target.describe(prepared.request, prepared.redactor)
    return shown


def _switched_on(function: Function) -> Function:
    spec = function.spec.model_copy(update={"is_active": True, "disabled": False, "removed": False})
    return replace(function, spec=spec)


def _taking_any_text(function: Function, parameters: list[str]) -> Function:
    properties = function.filled_schema["properties"] | {name: {"type": "string"} for name in parameters}
    return replace(function, filled_schema=function.filled_schema | {"properties": properties})


class _EverySecret(dict[str, str]):
    """Secrets that also hold whichever one a message's context or actor picks."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return _STAND_IN
