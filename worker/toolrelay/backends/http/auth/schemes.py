"""The list of sign-in schemes."""

from typing import Any, get_args

from toolrelay.backends.http.auth.basic import BasicAuth
from toolrelay.backends.http.auth.flow import AuthFlow
from toolrelay.backends.http.auth.oauth2 import OAuth2
from toolrelay.core.text import closest, shorten, suggestion
from toolrelay.functions.fields import from_json_text

FLOWS: tuple[type[AuthFlow], ...] = (BasicAuth, OAuth2)

FLOWS_BY_TYPE = {get_args(flow.spec_type.model_fields["type"].annotation)[0]: flow for flow in FLOWS}


def read_auth(value: Any) -> Any:
    """Validates a function's `auth` as the spec that its `type` names."""
    if not isinstance(keys := from_json_text(value), dict):
        return keys
    if "type" not in keys and (key := closest("type", map(str, keys))):
        raise ValueError(f"has an unknown key '{shorten(key)}'. Did you mean 'type'?")
    name = str(keys.get("type")).strip().lower()
    if name not in FLOWS_BY_TYPE:
        cause, hint = f"should have a 'type' of {' or '.join(FLOWS_BY_TYPE)}", suggestion(name, FLOWS_BY_TYPE)
        raise ValueError(f"{cause}.{hint}" if hint else cause)
    return FLOWS_BY_TYPE[name].spec_type.model_validate(keys | {"type": name})
