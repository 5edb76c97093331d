"""The keys of a function that hold keys of their own."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.functions.fields import Commas, Count, Query, Seconds, SpecModel, from_json_text
from toolrelay.results.options import DEFAULT_MAX_BYTES, ResultOptions


class Approval(SpecModel):
    when: Query | None = None
    """JMESPath on the checked arguments. Any result but false needs approval. Left out, every call does."""


class ResponseOptions(SpecModel):
    doubt_when: Query | None = None
    """Like `errorWhen`, and checked first, for an error after which the API may have acted all the same."""
    error_when: Query | None = None
    """JMESPath on the body. A truthy result makes the call an `api_error`, and is that error's body."""
    select: Query | None = None
    """JMESPath that picks the result from the body."""
    max_bytes: Annotated[int, Field(ge=64, le=8 * 2**20)] = DEFAULT_MAX_BYTES
    """A larger result is cut to this size, as valid JSON."""

    @cached_property
    def options(self) -> ResultOptions:
        return ResultOptions(self.doubt_when, self.error_when, self.select, self.max_bytes)


class AuthType(CaseInsensitiveEnum):
    BASIC = "basic"
    OAUTH2 = "oauth2"


class ClientAuth(CaseInsensitiveEnum):
    BASIC = "basic"
    BODY = "body"


class Auth(SpecModel):
    type: AuthType
    """The kind of sign-in."""
    username: str = ""
    """For basic: the user's name."""
    password: str = ""
    """For basic: the password, as the placeholder of a secret."""
    token_url: str = ""
    """For oauth2: where tokens are asked for."""
    client_id: str = ""
    """For oauth2: the client's id."""
    client_secret: str = ""
    """For oauth2: the client's secret, as the placeholder of a secret."""
    grant: str = "client_credentials"
    """For oauth2: sent as grant_type."""
    client_auth: ClientAuth = ClientAuth.BASIC
    """For oauth2: whether the client's id and secret go in a Basic header or in the body."""
    scopes: Annotated[list[str], Commas] = []
    """For oauth2: the scopes to ask for."""
    params: dict[str, str] = {}
    """For oauth2: further fields of the token request, such as audience or refresh_token."""

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        given, of_basic = self.model_fields_set - {"type"}, {"username", "password"}
        if self.type is AuthType.BASIC and not (given and given <= of_basic):
            raise ValueError("of type basic takes 'username' and 'password', and nothing else")
        if self.type is AuthType.OAUTH2 and (given & of_basic or not self.token_url):
            raise ValueError("of type oauth2 needs 'tokenUrl', and takes a username or password only under 'params'")
        return self


class Paging(CaseInsensitiveEnum):
    LINK = "link"
    URL = "url"
    CURSOR = "cursor"
    PAGE = "page"
    OFFSET = "offset"


class Pagination(SpecModel):
    type: Paging
    """How the next page is found: by the Link header, a URL in the body, a cursor, a page number or an offset."""
    items: Query = "@"
    """JMESPath to a page's list of items."""
    next: Query | None = None
    """JMESPath to the next page's URL or cursor. A falsy result ends the paging."""
    parameter: str | None = None
    """The declared parameter that picks a page."""
    max_pages: Annotated[Count, Field(le=1000)] = 5
    """The most pages in one call."""
    max_items: Count | None = None
    """Stops after the page that reaches this many items."""

    @property
    def follows_links(self) -> bool:
        return self.type in (Paging.LINK, Paging.URL)

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        if self.type in (Paging.URL, Paging.CURSOR) and not self.next:
            raise ValueError(f"of type {self.type} needs 'next': where a page names the one after it")
        if not self.follows_links and not self.parameter:
            raise ValueError(f"of type {self.type} needs 'parameter': the one that picks a page")
        return self


class RateLimit(SpecModel):
    requests: Count
    """The most requests in a window."""
    per: Annotated[float, Field(gt=0, le=31 * 86400)] = 1
    """The length of the sliding window, in seconds."""
    group: str | None = None
    """Functions that name the same group share one limit."""


class CircuitBreaker(SpecModel):
    failures: Count = 10
    """Calls in a row that end in a connection error, a timeout or 502 to 504 before it opens."""
    cooldown: Seconds = 5
    """Seconds for which it stays open."""


def _read_switch(value: Any) -> Any:
    value = from_json_text(value)
    return ({} if value else None) if isinstance(value, bool) else value


OrSwitch = BeforeValidator(_read_switch)
"""Also takes true, for the defaults, and false."""
