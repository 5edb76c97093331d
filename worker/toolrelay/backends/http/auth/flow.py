"""The interface of a sign-in scheme."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Generic, get_args

from pydantic import Field
from typing_extensions import TypeVar

from toolrelay.backends.http.context import HttpFunction, RequestContext
from toolrelay.backends.http.render.request import Request
from toolrelay.core.calls import Actor
from toolrelay.core.text import closest, shorten, suggestion
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.fields import SpecModel, from_json_text, matching
from toolrelay.functions.spec import Parameter
from toolrelay.functions.target import Variables
from toolrelay.functions.templates import Template
from toolrelay.functions.values import RenderErrors, TextRenderer, Values, compile_text, plain_text

HeaderName = Annotated[str, matching(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "a header name, with no spaces or placeholders")]
Status = Annotated[int, Field(ge=400, le=599)]


class AuthSpec(SpecModel):
    """The keys under `auth`. A scheme's subclass narrows `type` to a `Literal` of its name."""

    type: str


AuthSpecT = TypeVar("AuthSpecT", bound=AuthSpec, default=Any)


class AuthFlow(ABC, Generic[AuthSpecT]):
    """One function's `auth`. It renders credentials once for each call, and signs each attempt and page with them."""

    spec_type: ClassVar[type[AuthSpec]]
    headers: tuple[str, ...] = ("Authorization",)
    """The headers that it fills, which the function's file may then not set."""
    is_shown_in_dry_runs: ClassVar[bool] = True
    is_per_actor: ClassVar[bool] = False
    """Each actor has credentials of their own, in the store."""
    unmet: tuple[str, ...] = ()
    """What this worker lacks to sign, as in `Target.unmet`."""

    def __init__(self, spec: AuthSpecT, parameters: dict[str, Parameter], variables: Variables) -> None:
        """Raises `ValueError` with the cause and the fix."""
        self.spec = spec
        self.parameters = parameters
        self.templates: list[Template] = []

    def parse(self, text: str) -> Template:
        """For `__init__`: parses a value of the spec, and counts its placeholders as used."""
        self.templates.append(template := Template.parse(text))
        return template

    def compile(self, text: str) -> TextRenderer:
        """Like `parse`, for a value that is plain text."""
        return compile_text(self.parse(text), self.parameters, plain_text)

    @abstractmethod
    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> Any:
        """The call's credentials, without I/O. Adds what it derives from a secret to `redactor.per_call`."""

    def assign(self, credentials: Any, actor: Actor, redactor: CallRedactor) -> None:
        """As `Target.assign`, for what `render` gave."""

    @abstractmethod
    async def sign(self, request: Request, context: RequestContext) -> None:
        """Changes the request, from `context.credentials`. Raises `CallFailed`."""

    def renew(self, status: int, request: Request, context: RequestContext) -> bool:
        """True if the status refuses a credential that the next `sign` will replace. That happens once a request."""
        return False

    def errors(self, function: HttpFunction) -> Iterable[str]:
        return ()

    def used_parameters(self) -> set[str]:
        return {placeholder.name for template in self.templates for placeholder in template.placeholders}

    def credential_parameters(self) -> set[str]:
        return self.used_parameters()


class Schemes:
    """The flows that an `auth` may name."""

    def __init__(self, *flows: type[AuthFlow]) -> None:
        self.by_type = {get_args(flow.spec_type.model_fields["type"].annotation)[0]: flow for flow in flows}

    def read(self, value: Any) -> Any:
        """Validates an `auth` as the spec that its `type` names."""
        if not isinstance(keys := from_json_text(value), dict):
            return keys
        if "type" not in keys and (key := closest("type", map(str, keys))):
            raise ValueError(f"has an unknown key '{shorten(key)}'. Did you mean 'type'?")
        name = str(keys.get("type")).strip().lower()
        if name not in self.by_type:
            *others, last = self.by_type
            hint = suggestion(name, self.by_type, "A fixed token or key needs no 'auth': put it in 'headers'")
            raise ValueError(f"should have a 'type' of {', '.join(others)} or {last}.{hint}")
        return self.by_type[name].spec_type.model_validate(keys | {"type": name})

    def flow(self, spec: AuthSpec, parameters: dict[str, Parameter], variables: Variables) -> AuthFlow:
        return self.by_type[spec.type](spec, parameters, variables)
