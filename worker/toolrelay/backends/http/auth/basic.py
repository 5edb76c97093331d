"""Basic authentication."""

import base64
from typing import Literal, Self

from pydantic import model_validator

from toolrelay.backends.http.auth.flow import AuthFlow, AuthSpec
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.render.request import Request
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, Values, add_errors


class BasicSpec(AuthSpec):
    """A user name and a password."""

    type: Literal["basic"]
    """The kind of sign-in."""
    username: str = ""
    """The user's name."""
    password: str = ""
    """The password, as the placeholder of a secret."""

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not (self.username or self.password):
            raise ValueError("of type basic needs 'username' and 'password'")
        return self


class BasicAuth(AuthFlow[BasicSpec]):
    """Sends the same `Authorization` header with every request."""

    spec_type = BasicSpec

    def __init__(self, spec: BasicSpec, parameters: dict[str, Parameter], variables: Variables) -> None:
        super().__init__(spec, parameters, variables)
        self._username, self._password = self.compile(spec.username), self.compile(spec.password)

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> str:
        username, password = self._username(values, errors) or "", self._password(values, errors) or ""
        if ":" in username:
            why = "cannot hold a colon, as the user name of Basic authentication"
            add_errors(Template.parse(self.spec.username), errors, why)
        return basic_header(username, password, redactor)

    async def sign(self, request: Request, context: RequestContext) -> None:
        request.headers["Authorization"] = context.credentials

    def credential_parameters(self) -> set[str]:
        """Where the password is empty or a fixed word, the user name is the key."""
        username, password = (template.placeholders for template in self.templates)
        return {placeholder.name for placeholder in password or username}


def basic_header(username: str, password: str, redactor: CallRedactor) -> str:
    token = base64.b64encode(f"{username}:{password}".encode()).decode()
    redactor.per_call += (token, password)
    return f"Basic {token}"
