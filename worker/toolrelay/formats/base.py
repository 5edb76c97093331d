"""The interfaces that each provider's format implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import jiter

from toolrelay.core.calls import Call
from toolrelay.core.outcomes import CallResult, Media
from toolrelay.core.process import collector_paused
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import Schema
from toolrelay.json_schema.strict.subset import StrictSubset

if TYPE_CHECKING:  # Clients load this module, and have no use for functions.
    from toolrelay.functions.function import Function


class InvalidMessage(Exception):
    """An error for a message that cannot be read. Its text names the cause and the fix."""


@dataclass(slots=True)
class Turn:
    """The calls of one message, and the format to answer them in."""

    format: "Format"
    calls: list[Call]
    is_single: bool = False
    """The message was one call, so the reply is one result and no list."""


class ToolFormat(ABC):
    """The format of a provider's tool definitions."""

    name: str
    subset: StrictSubset | None = None
    """What its strict mode takes, if it has one."""
    max_tools: int | None = None
    parameter_names: str | None = None
    """A regular expression, if it does not take every name."""
    wrapper_key: str | None = None
    """The key of the one tool that holds all definitions, if they do not stand alone."""
    search_tool: dict[str, str] | None = None
    """The provider's own tool that loads definitions marked `defer_loading`, if it has one."""

    @abstractmethod
    def define(self, function: "Function", schema: Schema, *, strict: bool) -> dict[str, Any]: ...


class Format(ToolFormat):
    """The format of a provider's definitions, calls and results.

    The worker, the client and the published schemas all use this one description.
    """

    call_shape: ClassVar[Any]
    turn_shapes: ClassVar[tuple[Any, ...]] = ()
    """What holds calls, other than a bare list."""
    result_shape: ClassVar[Any]
    reply_shape: ClassVar[Any]
    """The results of a turn."""
    results_key: str | None = None
    """A turn's results lie under this key of one user message. With none, they are a bare list."""

    @abstractmethod
    def define(self, tool: Tool, schema: Schema, *, strict: bool) -> dict[str, Any]:
        """Reads nothing of how the tool is run."""

    @abstractmethod
    def read(self, message: Any) -> Turn | None:
        """None if the message is not in this format. Goes by values: SDKs add keys that are null."""

    @abstractmethod
    def write_result(self, call: Call, result: CallResult, position: int) -> Mapping[str, Any]:
        """One result, in `result_shape`."""

    @abstractmethod
    def content_of(self, result: Any) -> str:
        """What the model reads in a written result."""

    def media_of(self, result: Any) -> Media | None:
        """The file in a written result, where it is meant for the agent's code rather than for a provider."""
        return None

    def for_sdk(self, result: Any) -> Any:
        """A written result as the provider's SDK takes it. May change it in place."""
        return result

    def write_results(self, turn: Turn, results: list[CallResult]) -> list[Any]:
        return list(map(self.write_result, turn.calls, results, range(len(results))))

    def write(self, turn: Turn, results: list[CallResult]) -> Any:
        """What the provider takes back."""
        if turn.is_single:
            return self.write_result(turn.calls[0], results[0], 0)
        return self.wrap(turn, self.write_results(turn, results))

    def wrap(self, turn: Turn, results: list[Any]) -> Any:
        if turn.is_single:
            return results[0]
        return {"role": "user", self.results_key: results} if self.results_key else results

    def unwrap(self, turn: Turn, reply: Any) -> list[Any]:
        return [reply] if turn.is_single else list(reply[self.results_key] if self.results_key else reply)


def name_and_description(tool: Tool) -> dict[str, Any]:
    """Bedrock refuses an empty description, and Gemini a missing one."""
    return {"name": tool.name, "description": tool.spec.description.strip() or tool.name}


def sdk_values(body: bytes) -> Any:
    """JSON with floats, since no SDK can send a `Decimal`. A result's own numbers are safe inside its text."""
    # A large listing is so many objects that the collector would search the whole program several times meanwhile.
    with collector_paused():
        return jiter.from_json(body, cache_mode="keys")
