"""What the author of a Python function imports. It loads no library, so that their own tests start quickly."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

DECLARATIONS = "__toolrelay__"
"""The attribute that holds the keys of each `@function` on a callable."""

F = TypeVar("F", bound=Callable[..., Any])


@overload
def function(code: F, /, **keys: Any) -> F: ...
@overload
def function(**keys: Any) -> Callable[[F], F]: ...
def function(code: F | None = None, /, **keys: Any) -> F | Callable[[F], F]:
    """Offers a Python function to models, with any keys of a function in snake_case. It is returned unchanged."""

    def declare(code: F) -> F:
        if not callable(code):
            raise TypeError("@function takes only keywords, as in @function(name='credit').")
        setattr(code, DECLARATIONS, (*getattr(code, DECLARATIONS, ()), keys))
        return code

    return declare if code is None else declare(code)


class ToolError(Exception):
    """An error for the model to read. By raising it, a function says that its call took no effect."""


class MissingSecret(LookupError):
    """The error for a secret that the worker does not have."""


class CallActor(dict[str, str]):
    """Who is calling, in the form that a client's `actor=` takes."""

    @property
    def tenant(self) -> str | None:
        return self.get("tenant")

    @property
    def user(self) -> str | None:
        return self.get("user")


class CallContext:
    """What the agent's code and the worker know of a call. A parameter of this type is hidden from the model."""

    __slots__ = ("_secrets", "actor", "context", "key")

    def __init__(
        self,
        *,
        actor: Mapping[str, str] | None = None,
        context: Mapping[str, Any] | None = None,
        key: str = "",
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self.actor = CallActor(actor or {})
        self.context = dict(context or {})
        self.key = key
        """The same for every delivery of this call, and for no other call."""
        self._secrets = secrets or {}

    def secret(self, name: str) -> str:
        if name not in self._secrets:
            raise MissingSecret(name)
        return self._secrets[name]
