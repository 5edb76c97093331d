"""The keys of a function that is a tool of an MCP server."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from toolrelay.backends.http.spec import RequestSpec
from toolrelay.functions.fields import JsonText, SpecModel, from_json_text, matching
from toolrelay.functions.values import as_text


def _as_word(value: Any) -> Any:
    """YAML reads 8080 and true as a number and a boolean."""
    return value if value is None or isinstance(value, dict | list) else as_text(value)


def _as_words(value: Any) -> Any:
    if isinstance(value, str) and not value.lstrip().startswith("["):
        raise ValueError('should be a list of words, such as ["node", "server.js"], since no shell reads it')
    return from_json_text(value)


Word = Annotated[str, matching(r"[^\0]*", "text with no NUL character"), BeforeValidator(_as_word)]
EnvironmentName = Annotated[str, matching(r"[^\s=\0{}]+", "the name of a variable, with no = or placeholders")]


class McpServer(SpecModel):
    """The keys under `mcp`."""

    url: str | None = None
    """The server's Streamable HTTP endpoint, with {{placeholders}}."""
    command: Annotated[list[Word], BeforeValidator(_as_words)] = []
    """The program that serves on standard input and output, and its arguments. It runs only with ALLOW_COMMANDS."""
    env: Annotated[dict[EnvironmentName, Word], JsonText] = {}
    """The command's whole environment. Its values take {{placeholders}}."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("needs either 'url' or 'command'")
        if self.url and self.env:
            raise ValueError("has 'env', which only a 'command' gets. Send the values in 'headers'")
        return self


class McpSpec(RequestSpec):
    """A function that is a tool of an MCP server."""

    mcp: Annotated[McpServer, JsonText]
    """The MCP server: its `url`, or its `command` and `env`. An API has it in place of `baseUrl`."""
    tool: str
    """The server's name for the tool. It stands in place of `method`, `endpoint` and `body`."""
