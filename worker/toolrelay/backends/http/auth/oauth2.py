"""Renders a function's `auth`: a Basic header, or the request for a token."""

import base64
from urllib.parse import quote_plus, urlencode

from toolrelay.backends.http.auth.flow import SignIn
from toolrelay.backends.http.render.request import Request
from toolrelay.backends.http.render.url import compile_url
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, TextRenderer, Values, as_text, blame, compile_text

_SECRET_FIELDS = ("client_secret", "refresh_token", "password", "assertion", "client_assertion")


class AuthPlan:
    def __init__(self, sign_in: SignIn, parameters: dict[str, Parameter]) -> None:
        def text(template: Template) -> TextRenderer:
            return compile_text(template, parameters, lambda value, _parameter, _placeholder: as_text(value))

        self._sign_in = sign_in
        self._basic = [text(template) for template in sign_in.basic or ()]
        self._form = {name: text(template) for name, template in sign_in.token_form.items()}
        self._token_url = compile_url(sign_in.token_endpoint, parameters) if sign_in.token_endpoint else None

    def apply(self, request: Request, values: Values, errors: RenderErrors, redactor: CallRedactor) -> Request | None:
        """Signs the request, or gives the token request whose answer will."""
        if self._token_url is None:
            request.headers |= self._basic_header(values, errors, redactor)
            return None
        form = {name: text for name, render in self._form.items() if (text := render(values, errors)) is not None}
        redactor.passing += tuple(form[name] for name in _SECRET_FIELDS if name in form)
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        headers |= self._basic_header(values, errors, redactor)
        return Request("POST", *self._token_url(values, errors), headers, urlencode(form).encode())

    def _basic_header(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> dict[str, str]:
        if not self._sign_in.basic:
            return {}
        user, password = (render(values, errors) or "" for render in self._basic)
        if self._token_url:  # RFC 6749, section 2.3.1
            user, password = quote_plus(user), quote_plus(password)
        elif ":" in user:
            blame(self._sign_in.basic[0], errors, "cannot hold a colon, as the user name of Basic authentication")
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        redactor.passing += (token, password)
        return {"Authorization": f"Basic {token}"}
