"""Requests that are signed with a shared key."""

import base64
import hmac
import time
from typing import Annotated, Literal, NamedTuple

from toolrelay.backends.http.auth.flow import AuthFlow, AuthSpec, HeaderName
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.content import CONTROL_CHARACTER, parse_headers
from toolrelay.backends.http.render.headers import compile_headers
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import JsonText
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Placeholder, Template
from toolrelay.functions.values import RenderErrors, Values, as_text

_SIGNATURE = "request.signature"
_PARTS = "method", "target", "body", "timestamp", "timestampMs"
REQUEST_PLACEHOLDERS = frozenset({_SIGNATURE, *(f"request.{part}" for part in _PARTS)})


class HashAlgorithm(CaseInsensitiveEnum):
    """The hash function of an HMAC."""

    SHA1 = "sha1"
    SHA256 = "sha256"
    SHA384 = "sha384"
    SHA512 = "sha512"


class SignatureEncoding(CaseInsensitiveEnum):
    """How a signature is written."""

    HEX = "hex"
    BASE64 = "base64"


class HmacSpec(AuthSpec):
    """An HMAC of each request."""

    type: Literal["hmac"]
    """The kind of sign-in."""
    key: str
    """The shared key, as the placeholder of a secret."""
    algorithm: HashAlgorithm = HashAlgorithm.SHA256
    """The hash function."""
    encoding: SignatureEncoding = SignatureEncoding.HEX
    """How the signature is written."""
    message: str
    """What is signed. It may use request.method, .target, .body, .timestamp and .timestampMs as placeholders."""
    headers: Annotated[dict[HeaderName, str | int], JsonText]
    """The headers to add. They may use the same, and one holds {{request.signature}}."""


class _Credentials(NamedTuple):
    key: bytes
    texts: dict[str, bytes]
    """The call's values, by placeholder."""


class HmacAuth(AuthFlow[HmacSpec]):
    """Fills the message from the request as it is sent, and the headers from its HMAC."""

    spec_type = HmacSpec

    def __init__(self, spec: HmacSpec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        self._key, self._message = self.compile(spec.key), Template.parse(spec.message)
        self._headers = parse_headers(spec.headers)
        self.headers = tuple(self._headers)
        if Placeholder(_SIGNATURE) in self._message.parts:
            raise ValueError(f"has {{{{{_SIGNATURE}}}}} in its 'message', which is what gets signed. Remove it")
        if not any(Placeholder(_SIGNATURE) in value.parts for value in self._headers.values()):
            raise ValueError(f"sends no signature. Put {{{{{_SIGNATURE}}}}} in one of its 'headers'")
        of_the_call = {name: _without_the_request(value) for name, value in self._headers.items()}
        self._check_headers = compile_headers(of_the_call, parameters)
        self.templates += [_without_the_request(self._message), *of_the_call.values()]
        self._names = self.used_parameters()

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> _Credentials:
        self._check_headers(values, errors)
        texts = {name: as_text(values[name]).encode() for name in self._names if values.get(name) is not None}
        return _Credentials((self._key(values, errors) or "").encode(), texts)

    async def sign(self, request: Request, context: RequestContext) -> None:
        key, texts = context.credentials
        now = time.time_ns() // 10**6
        parts = (
            request.method.encode(),
            request.target.encode(),
            request.body or b"",
            b"%d" % (now // 1000),
            b"%d" % now,
        )
        texts = texts | {f"request.{name}": part for name, part in zip(_PARTS, parts, strict=True)}
        digest = hmac.digest(key, _filled(self._message, texts), self.spec.algorithm.value)
        signature = digest.hex() if self.spec.encoding is SignatureEncoding.HEX else base64.b64encode(digest).decode()
        context.redactor.per_call += (signature,)
        texts[_SIGNATURE] = signature.encode()
        for name, template in self._headers.items():
            request.headers[name] = text = _filled(template, texts).decode(errors="replace").strip(" ")
            if CONTROL_CHARACTER.search(text):
                message = f"The body goes into the header {name}, so it cannot hold a line break or control character."
                raise CallFailed(Outcome.INVALID_ARGUMENTS, message)

    def credential_parameters(self) -> set[str]:
        placed = {*in_credential_places(self.spec.key, is_inside_one=True), *in_credential_places(self.spec.headers)}
        return placed - REQUEST_PLACEHOLDERS


def _without_the_request(template: Template) -> Template:
    return Template.of(
        part if isinstance(part, str) or part.name not in REQUEST_PLACEHOLDERS else "" for part in template.parts
    )


def _filled(template: Template, texts: dict[str, bytes]) -> bytes:
    return b"".join(part.encode() if isinstance(part, str) else texts.get(part.name, b"") for part in template.parts)
