"""The part of a function that belongs to its back end: where a call goes, and how it is put into a request."""

import base64
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

from typing_extensions import TypeVar

from toolrelay.core.calls import Actor
from toolrelay.core.settings import Settings
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.spec import FunctionSpec
from toolrelay.functions.values import RenderErrors, Values

if TYPE_CHECKING:
    from toolrelay.functions.function import Function

SpecT = TypeVar("SpecT", bound=FunctionSpec, default=Any)
RequestT = TypeVar("RequestT", default=Any)

Variables = Mapping[str, str | None]
"""The values of a function's `env` parameters, None where not set."""


class Target(Generic[SpecT, RequestT]):
    """One function's details for its back end. It does no I/O.

    The defaults fit a back end that takes a call's values as they are, and treats every call as a write.
    """

    key: ClassVar[str]
    """The key of a function file that picks this kind of target."""
    spec_type: ClassVar[type[FunctionSpec]]
    template_keys: ClassVar[tuple[str, ...]] = ()
    """Its keys that take placeholders."""
    own_placeholders: ClassVar[frozenset[str]] = frozenset()
    """Those that it fills itself, and that so need no parameter."""
    api_key: ClassVar[str] = ""
    """The key of an API that picks this kind of target, and holds the API's address. Empty if it has no APIs."""
    blank_keys: ClassVar[tuple[tuple[str, Any], ...]] = ()
    """The least that a function of an API has to say, with which the API's own keys are checked."""

    is_read_only = False
    is_idempotent = False
    """Like `is_read_only`, this holds where the file does not say."""
    is_keyed = False
    """The receiver drops a second request with the same key."""
    needs_key = False
    """Its back end gets the call's key."""
    reads_envelope = False
    """It sees the message's whole context, which an approval then covers."""
    is_per_actor = False
    """Each actor has credentials of their own, in the store."""
    may_stay_pending = False
    """Its back end may raise `Resumable`."""
    unmet: tuple[str, ...] = ()
    """What this worker lacks to run it, such as an extra, each as "cause. Fix." The function is then inactive."""

    def __init__(self, spec: SpecT) -> None:
        self.spec = spec
        self.parameters = {parameter.name: parameter for parameter in spec.parameters}

    @classmethod
    def parse(cls, spec: SpecT, variables: Variables, errors: list[str]) -> Self | None:
        """Adds to `errors`, and gives None if they leave nothing to check further."""
        return cls(spec)

    @classmethod
    def join_api(cls, address: Any, keys: dict[str, Any]) -> dict[str, Any]:
        """A function's keys, with its API's address in them. Raises `ValueError` with the cause and the fix."""
        return keys | {cls.api_key: address}

    def unmet_by(self, settings: Settings) -> tuple[str, ...]:
        """What these settings lack to run it. Loading a catalog adds that to `unmet`."""
        return ()

    def errors(self, function: "Function[Self]") -> Iterable[str]:
        return ()

    def warnings(self, function: "Function[Self]") -> Iterable[str]:
        return ()

    def used_parameters(self) -> set[str]:
        return set(self.parameters)

    def required_parameters(self) -> set[str]:
        """Those that no request can do without."""
        return set()

    def credential_parameters(self) -> set[str]:
        """Those whose place in the request shows them to be credentials."""
        return set()

    def host_parameters(self) -> set[str]:
        """Those that pick where a call goes."""
        return set()

    def lower_cased_parameters(self) -> set[str]:
        """Those that are sent in lower case, and so have to be redacted in it too."""
        return set()

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> RequestT:
        """Notes in `errors` each value that does not fit, and gives `redactor` any credential that it derives."""
        return values  # type: ignore[return-value]

    def file_value(self, data: bytes) -> Any:
        """The value that `render` takes for a `file` parameter with these bytes."""
        return base64.b64encode(data).decode()

    def assign(self, request: RequestT, actor: Actor, redactor: CallRedactor) -> None:
        """Makes a rendered request the actor's. Only if it `is_per_actor`. Raises `CallFailed`."""

    def destination(self, request: RequestT) -> Hashable:
        """What fails or slows down as one, such as a host."""
        return self.key

    def describe(self, request: RequestT, redactor: CallRedactor) -> dict[str, Any]:
        """The request as a dry run shows it."""
        return {self.key: redactor.redact_own_json(request)}

    def opaque_argument(self, values: Values) -> str | None:
        """One that stands in for the others, so that a condition on them says nothing about the call."""
        return None

    def fingerprint(self, values: Values) -> Any:
        """JSON that changes with what the call would do. An approval covers it. `values` holds no credential."""
        return [self.spec.model_dump(mode="json", exclude=set(FunctionSpec.model_fields)), values]
