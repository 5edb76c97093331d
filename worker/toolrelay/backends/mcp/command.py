"""The command that starts a server, as a function's file has it and as one call fills it in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from toolrelay.backends.mcp.spec import McpSpec
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.sensitivity import in_credential_places
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Placeholder, Template, placeholder_names
from toolrelay.functions.values import RenderError, RenderErrors, Values, as_text, compile_text


class Command(NamedTuple):
    """A program with its arguments, and its whole environment."""

    words: tuple[str, ...]
    env: dict[str, str]

    def redacted(self, redactor: CallRedactor) -> dict[str, Any]:
        words = [redactor.redact_own(word) for word in self.words]
        return {"command": words, "env": redactor.redact_headers(self.env.items(), own=True)}


class CommandTemplate:
    """A function's `mcp.command` and `mcp.env`, parsed once."""

    def __init__(self, spec: McpSpec) -> None:
        self._server = spec.mcp
        self._parameters = parameters = {each.name: each for each in spec.parameters}
        self._words = [compile_text(Template.parse(word), parameters, _as_word) for word in spec.mcp.command]
        self._env = {
            name: compile_text(Template.parse(text), parameters, _as_word) for name, text in spec.mcp.env.items()
        }

    def errors(self) -> Iterator[str]:
        for name in sorted(self.host_parameters() & self._parameters.keys()):
            if not (self._parameters[name].env or self._parameters[name].is_from_model):
                yield (
                    f"'mcp.command' holds {{{{{name}}}}}, but only an 'env' parameter can stand there: "
                    "any user of the machine can read a command line. Pass it in 'mcp.env'."
                )

    def used_parameters(self) -> set[str]:
        return placeholder_names(*self._server.command, *self._server.env.values())

    def host_parameters(self) -> set[str]:
        return placeholder_names(*self._server.command)

    def credential_parameters(self) -> set[str]:
        return set(in_credential_places(self._server.env))

    def render(self, values: Values, errors: RenderErrors, _redactor: CallRedactor) -> Command:
        words = tuple(word(values, errors) or "" for word in self._words)
        return Command(words, {name: text(values, errors) or "" for name, text in self._env.items()})


def _as_word(value: Any, _parameter: Parameter, _placeholder: Placeholder) -> str:
    if "\0" in (text := as_text(value)):
        raise RenderError("cannot hold a NUL character")
    return text
