"""What a client returns: a call's result, a turn's reply, and tool definitions."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from toolrelay.core import exactjson
from toolrelay.core.calls import CALL_TOOL, Call, bare_name
from toolrelay.core.outcomes import CallFailed, Media, Outcome
from toolrelay.results.truncation import error_result


@dataclass(slots=True)
class Result:
    """One call and how it ended."""

    id: str | int | None
    name: str
    arguments: Any
    """As the model sent them: an object, or its JSON text."""
    outcome: Outcome | str
    """Plain text for a code that only a newer worker knows."""
    content: str
    """What the model reads."""
    media: Media | None = None
    """The image or PDF that `content` describes, for a plain call with `with_media`."""

    @property
    def ok(self) -> bool:
        return self.outcome is Outcome.OK

    @property
    def error(self) -> dict[str, Any] | None:
        """`code` and `message`, and the API's `status` and `body`. None if the call is ok, or its failure ignored."""
        content = None if self.ok else exactjson.value_or_text(self.content)
        error = content.get("error") if isinstance(content, dict) else None
        return error if isinstance(error, dict) and error.get("code") == self.outcome else None

    @property
    def approval(self) -> str | None:
        """The digest that lets this very call run, once a person has approved it."""
        return (self.error or {}).get("approval")

    @property
    def result_id(self) -> str | None:
        """The id of a result that was kept, or is pending, for `read_result` and for `file` parameters."""
        content = self.error or exactjson.value_or_text(self.content)
        # An API's own JSON may have such a key too.
        is_ours = isinstance(content, dict) and (not self.ok or "totalBytes" in content or "contentType" in content)
        return content.get("resultId") if is_ours else None

    def unwrapped(self) -> "Result":
        """For a call of `call_tool`, a copy with the function's own name and arguments, to show to a person."""
        if bare_name(self.name) != CALL_TOOL or "function" in (self.error or {}):
            return self
        from toolrelay.functions.arguments import read_arguments  # Other calls need no schema library.
        from toolrelay.functions.call_tool import unwrap

        try:
            call = unwrap(Call(self.id, self.name, self.arguments))
            arguments = read_arguments(call.arguments)
        except CallFailed:
            return self
        return replace(
            self, name=call.name, arguments=exactjson.text(arguments) if isinstance(self.arguments, str) else arguments
        )

    def json(self) -> Any:
        """The content's value, with each fraction a `Decimal`. Raises `ValueError` if it is no JSON."""
        return exactjson.loads(self.content)


def refused(result: Result, failure: CallFailed) -> Result:
    """The same call, ended by a failure that no worker had to be asked for."""
    return replace(result, outcome=failure.outcome, content=error_result(failure).content)


def read_outcome(code: str) -> Outcome | str:
    try:
        return Outcome(code)
    except ValueError:
        return code


@dataclass(slots=True)
class Reply:
    """The answer to a turn: the messages for the provider, and each call's `Result`."""

    messages: Any
    """What the provider takes back: a list for a turn, and one dict for one call."""
    results: list[Result]

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.results)

    @property
    def approvals(self) -> list[str]:
        """The digests of the calls that wait for approval."""
        return [digest for result in self.results if (digest := result.approval)]


class ToolrelayWarning(UserWarning):
    """A warning that the tools differ from what was asked: one cannot be strict, or there are too many."""


class Definitions(NamedTuple):
    """Tool definitions in a provider's format, with notes on what could not be kept as asked."""

    tools: list[Any]
    notes: list[str]


def warn_and_unwrap(definitions: Definitions) -> list[Any]:
    for note in definitions.notes:
        warnings.warn(note, ToolrelayWarning, stacklevel=3)
    return definitions.tools
