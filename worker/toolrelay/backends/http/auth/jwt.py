"""JSON Web Tokens that the worker signs itself."""

import asyncio
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from toolrelay.backends.http.auth import pem
from toolrelay.backends.http.auth.flow import AuthFlow
from toolrelay.backends.http.auth.tokens import Token, TokenFlow, TokenSource, TokenSpec
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.body import Encoded, compile_body
from toolrelay.backends.http.render.content import parse_body
from toolrelay.backends.http.render.request import Method
from toolrelay.core import exactjson
from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import Count, JsonText, SpecModel
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.values import RenderErrors, Values

_MAX_LIFETIME = 366 * 86400


class JwtAlgorithm(CaseInsensitiveEnum):
    """How a JSON Web Token is signed."""

    RS256 = "RS256"
    RS384 = "RS384"
    RS512 = "RS512"
    PS256 = "PS256"
    PS384 = "PS384"
    PS512 = "PS512"
    ES256 = "ES256"
    ES384 = "ES384"
    ES512 = "ES512"
    EDDSA = "EdDSA"
    HS256 = "HS256"
    HS384 = "HS384"
    HS512 = "HS512"


class JwtKeys(SpecModel):
    """How to make a JSON Web Token."""

    key: str
    """The placeholder of a secret: a private key in PEM, or the shared secret of HS256, HS384 or HS512."""
    algorithm: JwtAlgorithm = JwtAlgorithm.RS256
    """The signature's algorithm."""
    claims: Annotated[dict[str, Any], JsonText] = {}
    """The token's claims, with {{placeholders}} as in a body."""
    lifetime: Annotated[Count, Field(le=_MAX_LIFETIME)] = 300
    """The seconds from iat to exp."""

    @field_validator("claims")
    @classmethod
    def _leave_the_times_out(cls, claims: dict[str, Any]) -> dict[str, Any]:
        if claims.keys() & {"iat", "exp"}:
            raise ValueError("sets 'iat' or 'exp', which the worker fills. Remove it, and set 'lifetime'")
        return claims


class JwtSpec(JwtKeys, TokenSpec):
    """A JSON Web Token, sent as a bearer token."""

    type: Literal["jwt"]
    """The kind of sign-in."""


class JwtRenderer:
    """The templates of a token, for the flow that sends it."""

    def __init__(self, spec: JwtKeys, flow: AuthFlow) -> None:
        self.spec, self.parameters = spec, flow.parameters
        self._key = flow.compile(spec.key)
        self._body = parse_body(spec.claims, {})
        flow.templates += self._body.templates if self._body else ()

    @cached_property
    def _claims(self) -> Callable[[Values, RenderErrors], Encoded]:
        return compile_body(self._body, Method.POST, self.parameters)

    def render(self, values: Values, errors: RenderErrors) -> "UnsignedJwt":
        return UnsignedJwt(self, self._key(values, errors) or "", self._claims(values, errors)[0] or b"{}")

    def credential_parameters(self) -> set[str]:
        return {*in_credential_places(self.spec.key, is_inside_one=True), *in_credential_places(self.spec.claims)}


@dataclass(slots=True)
class UnsignedJwt(TokenSource):
    """One call's key and claims."""

    renderer: JwtRenderer
    signing_key: str
    claims: bytes

    def cache_key(self) -> Hashable:
        return self.signing_key, self.claims, self.renderer.spec.algorithm, self.renderer.spec.lifetime

    async def fetch(self, context: RequestContext) -> Token:
        started, late_by = time.monotonic(), time.time() % 1  # iat and exp are whole seconds.
        return Token.lasting(await self.signed(), self.renderer.spec.lifetime, started - late_by)

    async def signed(self, **default_claims: str) -> str:
        """Raises `CallFailed`."""
        spec, now = self.renderer.spec, int(time.time())
        claims = default_claims | exactjson.loads(self.claims) | {"iat": now, "exp": now + spec.lifetime}
        try:
            return await asyncio.to_thread(_sign, exactjson.dumps(claims), self.signing_key, spec.algorithm.value)
        except ValueError as why:
            raise pem.unusable("auth", spec.key, self.renderer.parameters, why) from None


class JwtAuth(TokenFlow[JwtSpec]):
    """Signs a token, and sends it until shortly before it expires."""

    spec_type = JwtSpec
    is_shown_in_dry_runs = True

    def __init__(self, spec: JwtSpec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        self._jwt = JwtRenderer(spec, self)

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> UnsignedJwt:
        return self._jwt.render(values, errors)

    def credential_parameters(self) -> set[str]:
        return self._jwt.credential_parameters()


def _sign(claims: bytes, key: str, algorithm: str) -> str:
    from jwt import InvalidKeyError, PyJWS

    signing_key: Any = key if algorithm.startswith("HS") else pem.private_key(key)
    try:
        return PyJWS().encode(claims, signing_key, algorithm)
    except (InvalidKeyError, TypeError, ValueError):
        raise ValueError(f"is not the kind of key that the algorithm {algorithm} takes") from None
