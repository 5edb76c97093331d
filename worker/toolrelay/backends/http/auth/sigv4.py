"""AWS Signature Version 4, which botocore computes."""

import hashlib
import time
from importlib.util import find_spec
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from toolrelay.backends.http.auth.flow import AuthFlow, AuthSpec
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.headers import compile_headers
from toolrelay.backends.http.render.request import Request
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.values import RenderErrors, Values, add_errors

_S3_SERVICES = ("s3", "s3-object-lambda", "s3-outposts", "s3express")
_BODY_HASH = "X-Amz-Content-SHA256"
_SESSION_TOKEN = "X-Amz-Security-Token"
_UNSIGNED_HEADERS = ("authorization", "traceparent", "tracestate")
"""An earlier attempt's signature, and what a span sets after signing."""


class SigV4Spec(AuthSpec):
    """An AWS access key."""

    type: Literal["sigv4"]
    """The kind of sign-in."""
    access_key: str
    """The access key's id."""
    secret_key: str
    """The secret access key, as the placeholder of a secret."""
    session_token: str = ""
    """The token of temporary credentials, as the placeholder of a secret."""
    region: str
    """The region, such as eu-west-1."""
    service: str
    """The service's signing name, such as s3 or execute-api."""


class SigV4(AuthFlow[SigV4Spec]):
    """Signs the method, URL, headers and body of each request."""

    spec_type = SigV4Spec

    def __init__(self, spec: SigV4Spec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        self.headers = ("Authorization", "X-Amz-Date", *([_SESSION_TOKEN] if spec.session_token else []))
        if not find_spec("botocore"):
            self.unmet = ("sigv4 needs the extra toolrelay[aws]. Run: pip install 'toolrelay[aws]'",)
        self._keys = {key: self.parse(text.strip()) for key, text in spec if text and key != "type"}
        if not all(template.filled_with("").isprintable() for template in self._keys.values()):
            raise ValueError("holds a line break or other control character. Remove it")
        self._render = compile_headers(self._keys, parameters)  # All but one end up in a header.

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> dict[str, str]:
        keys = self._render(values, errors)
        for key, template in self._keys.items():
            if key != "session_token" and not keys.get(key):
                add_errors(template, errors, "is needed to sign the request")
        redactor.per_call += tuple(keys[key] for key in ("secret_key", "session_token") if keys.get(key))
        return keys

    async def sign(self, request: Request, context: RequestContext) -> None:
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        keys = context.credentials
        is_s3 = keys["service"] in _S3_SERVICES
        path, _, query = request.target.partition("?")
        path, query = _canonical_path(path) if is_s3 else path, _canonical_query(query)
        request.target = f"{path}?{query}" if query else path
        # A function may state the body's hash, as in UNSIGNED-PAYLOAD. The real one is always right.
        own = {name: value for name, value in request.headers.items() if name.lower() != _BODY_HASH.lower()}
        request.headers = own | _amz_headers(request, keys)
        signed = {name: value for name, value in request.headers.items() if name.lower() not in _UNSIGNED_HEADERS}
        signed["Host"] = request.origin.host_port_subcomponent or ""
        # S3 signs an object's key, in which an encoded slash is a slash.
        url = f"{request.origin}{path.replace('%2F', '/') if is_s3 else path}?{query}"
        aws_request = AWSRequest(request.method, url, signed)
        aws_request.context["timestamp"] = request.headers["X-Amz-Date"]
        credentials = Credentials(keys["access_key"], keys["secret_key"])
        signer = (S3SigV4Auth if is_s3 else SigV4Auth)(credentials, keys["service"], keys["region"])
        # Step by step, since `add_auth` writes the session token and the signature to the debug log.
        signature = signer.signature(
            signer.string_to_sign(aws_request, signer.canonical_request(aws_request)), aws_request
        )
        names = signer.signed_headers(signer.headers_to_sign(aws_request))
        context.redactor.per_call += (signature,)
        request.headers["Authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={signer.scope(aws_request)}, SignedHeaders={names}, Signature={signature}"
        )

    def credential_parameters(self) -> set[str]:
        spec = self.spec
        return set(in_credential_places([spec.access_key, spec.secret_key, spec.session_token], is_inside_one=True))


def _amz_headers(request: Request, keys: dict[str, str]) -> dict[str, str]:
    headers = {"X-Amz-Date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())}
    if token := keys.get("session_token"):
        headers[_SESSION_TOKEN] = token
    headers[_BODY_HASH] = hashlib.sha256(request.body or b"").hexdigest()
    return headers


def _canonical_path(path: str) -> str:
    return "/".join(map(_encoded_once, path.split("/")))


def _canonical_query(query: str) -> str:
    """Servers sign their own spelling of a URL, and botocore the one that it is given. Sending theirs fits both."""
    pairs = (pair.replace("+", " ").split("=", 1) for pair in query.split("&") if pair)
    return "&".join("=".join(map(_encoded_once, pair)) for pair in pairs)


def _encoded_once(text: str) -> str:
    return quote(unquote_to_bytes(text), safe="")
