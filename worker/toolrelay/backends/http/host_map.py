"""Sends a function to a host of its own, but only while its API is at the host that goes with that one."""

import re
from collections.abc import Mapping

from toolrelay.backends.http.render.endpoint import parse_origin, with_variables
from toolrelay.core.text import shorten
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template


def with_mapped_host(endpoint: Template, host_map: Mapping[str, str], variables: Variables) -> Template:
    """Raises `ValueError` with the cause and the fix."""
    pairs = [(_base_url(old, variables), _base_url(new, variables)) for old, new in host_map.items()]
    match with_variables(endpoint, variables).parts:
        case [str(start), *rest]:
            for old, new in pairs:
                if found := re.match(rf"(?i){re.escape(old)}(?=[/?])", start):
                    return Template.of([new + start[found.end() :], *rest])
    return endpoint


def _base_url(text: str, variables: Variables) -> str:
    template = with_variables(Template.parse(text.strip()), variables)
    for each in template.placeholders:
        raise ValueError(f"holds {{{{{shorten(each.name)}}}}}, but only an 'env' parameter is filled there")
    url = template.filled_with("").rstrip("/")
    if not parse_origin("/".join(url.split("/")[:3])):
        raise ValueError('should lead from one URL to another, as in {"https://api.x.example": "https://up.x.example"}')
    return url
