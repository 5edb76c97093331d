"""The `auth` for an API that takes AWS signatures."""

import re

from toolrelay.importers.builder import FunctionBuilder, RawSpec
from toolrelay.importers.names import constant_name

SIGNED_HEADERS = ("authorization", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token")
"""The signature sets these."""

_REGION = r"[a-z]{2}(?:-[a-z]+)+-\d+"
_HOST = re.compile(
    rf"(?:(?P<service>[a-z][a-z\d-]*)\.)?(?:dualstack\.)?(?P<region>{_REGION})\.(?:(?P<last>[a-z\d-]+)\.)?"
    r"(?:amazonaws\.com|on\.aws)"
)
_SIGNING_NAMES = {"lambda-url": "lambda", "bedrock-runtime": "bedrock", "email": "ses"}


def sigv4(
    builder: FunctionBuilder, prefix: str, host: str, keys: RawSpec, region: str = "", service: str = ""
) -> RawSpec:
    """A region or service that is neither given nor part of the host becomes a variable."""
    scope = {"region": region, "service": service}
    if found := _HOST.search(host):
        named = found["last"] or found["service"]  # OpenSearch has its name after the region.
        scope = {"region": region or found["region"], "service": service or _SIGNING_NAMES.get(named, named)}
    for key in [key for key in scope if not scope[key]]:
        scope[key] = builder.supplied(key, "env", constant_name(prefix, key), description=f"The AWS {key} to sign for")
    return {"type": "sigv4", **keys, **scope}


def without_signed_headers(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in SIGNED_HEADERS}
