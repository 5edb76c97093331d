"""A function's `auth`, parsed once."""

from collections.abc import Mapping
from dataclasses import dataclass

from toolrelay.backends.http.render.endpoint import Endpoint, parse_endpoint
from toolrelay.functions.options import Auth, AuthType, ClientAuth
from toolrelay.functions.templates import Template


@dataclass(frozen=True, slots=True)
class SignIn:
    basic: tuple[Template, Template] | None
    """The user name and password: for the token endpoint if there is one, else for the API."""
    token_endpoint: Endpoint | None
    token_form: dict[str, Template]

    @property
    def templates(self) -> list[Template]:
        in_url = self.token_endpoint.templates if self.token_endpoint else ()
        return [*(self.basic or ()), *in_url, *self.token_form.values()]


def parse_auth(auth: Auth, variables: Mapping[str, str | None]) -> SignIn:
    """Raises `ValueError` with cause and cure."""
    if auth.type is AuthType.BASIC:
        return SignIn((Template.parse(auth.username), Template.parse(auth.password)), None, {})
    try:
        endpoint = parse_endpoint(Template.parse(auth.token_url.strip()), variables)
    except ValueError as error:
        raise ValueError(f"has a 'tokenUrl' that {error}") from None
    form = {"grant_type": auth.grant, "scope": " ".join(auth.scopes), **auth.params}
    basic = None
    if auth.client_auth is ClientAuth.BASIC and auth.client_secret:
        basic = Template.parse(auth.client_id), Template.parse(auth.client_secret)
    else:
        form |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
    return SignIn(basic, endpoint, {name: Template.parse(value) for name, value in form.items() if value})
