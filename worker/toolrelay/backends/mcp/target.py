"""The MCP details of one function: its server, and which of its values are the tool's arguments."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any, Self, cast

from toolrelay.backends.http.context import HttpFunction
from toolrelay.backends.http.render.request import Method, Request
from toolrelay.backends.http.spec import HttpSpec, RequestSpec
from toolrelay.backends.http.target import HttpTarget
from toolrelay.backends.mcp.command import Command, CommandTemplate
from toolrelay.backends.mcp.spec import McpSpec
from toolrelay.core import exactjson
from toolrelay.core.calls import Actor
from toolrelay.core.settings import Settings
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.functions.function import Function
from toolrelay.functions.spec import FunctionSpec
from toolrelay.functions.target import Target, Variables
from toolrelay.functions.templates import placeholder_names
from toolrelay.functions.values import RenderErrors, Values

_NO_SDK = "MCP servers need the extra toolrelay[mcp]. Run: pip install 'toolrelay[mcp]'"
_NO_COMMANDS = "its MCP server is a command, and commands are not allowed. Set TOOLRELAY_ALLOW_COMMANDS=true."
_HTTP_KEYS = sorted(RequestSpec.model_fields.keys() - FunctionSpec.model_fields.keys() - {"retries"})
_PROTOCOL_HEADERS = ("accept", "accept-encoding", "content-type", "mcp-protocol-version", "mcp-session-id")


@dataclass(slots=True)
class ToolCall:
    """A rendered call of a server's tool."""

    server: Request | Command
    """A request still lacks its body."""
    identity: Hashable
    """The server, with every value that says who connects to it. Only calls that agree in it may share a session."""
    arguments: Values


class McpTarget(Target[McpSpec, ToolCall]):
    """A function's server and tool. Over HTTP, an `HttpTarget` holds the URL, the headers and `auth`."""

    key = "tool"
    api_key = "mcp"
    blank_keys = (("tool", "tool"),)
    spec_type = McpSpec
    template_keys = ("mcp", *(key for key in HttpTarget.template_keys if key in RequestSpec.model_fields))
    own_placeholders = HttpTarget.own_placeholders

    def __init__(self, spec: McpSpec, server: HttpTarget | CommandTemplate) -> None:
        super().__init__(spec)
        self.server = server
        self.http = server if isinstance(server, HttpTarget) else None
        self.auth = self.http.auth if self.http else None
        self.is_per_actor = bool(self.http and self.http.is_per_actor)
        self.unmet = (*(() if _has_sdk() else [_NO_SDK]), *(self.http.unmet if self.http else ()))

    @classmethod
    def parse(cls, spec: McpSpec, variables: Variables, errors: list[str]) -> Self | None:
        if not spec.mcp.url:
            return cls(spec, CommandTemplate(spec))
        shared: dict[str, Any] = {key: getattr(spec, key) for key in RequestSpec.model_fields}
        found: list[str] = []
        request = HttpSpec.model_construct(method=Method.POST, endpoint=spec.mcp.url, **shared)
        http = HttpTarget.parse(request, variables, found)
        errors += map(_about_the_url, found)
        return cls(spec, http) if http else None

    def unmet_by(self, settings: Settings) -> tuple[str, ...]:
        if self.http:
            return self.http.unmet_by(settings)
        return () if settings.allow_commands else (_NO_COMMANDS,)

    def errors(self, function: Function[Self]) -> Iterator[str]:
        for name in self._server_parameters:
            if name in self.parameters and self.parameters[name].is_from_model:
                yield (
                    f"parameter '{name}' would let the model decide how the server is reached. "
                    "Give it 'secret', 'env', 'context' or 'actor'."
                )
        if isinstance(self.server, CommandTemplate):
            yield from self.server.errors()
            for key in (McpSpec.model_fields[key].alias for key in _HTTP_KEYS if getattr(self.spec, key)):
                yield f"'{key}' only applies to a server with a 'url'. Remove it, or use 'mcp.env'."
            return
        yield from map(_about_the_url, self.server.errors(as_http_function(function)))
        for header in self.server.headers:
            if header.lower() in _PROTOCOL_HEADERS:
                yield f"'headers' sets '{header}', which belongs to the protocol. Remove it."

    def credential_parameters(self) -> set[str]:
        return self.server.credential_parameters()

    def host_parameters(self) -> set[str]:
        return self.server.host_parameters()

    def lower_cased_parameters(self) -> set[str]:
        return self.http.lower_cased_parameters() if self.http else set()

    def render(self, values: Values, errors: RenderErrors, redactor: CallRedactor) -> ToolCall:
        arguments = dict(values)
        identity = exactjson.dumps([arguments.pop(name, None) for name in self._server_parameters])
        return ToolCall(self.server.render(values, errors, redactor), (self._definition, identity), arguments)

    def assign(self, request: ToolCall, actor: Actor, redactor: CallRedactor) -> None:
        if self.http and isinstance(request.server, Request):
            self.http.assign(request.server, actor, redactor)

    def destination(self, request: ToolCall) -> Hashable:
        return request.server.origin if isinstance(request.server, Request) else request.server.words

    def describe(self, request: ToolCall, redactor: CallRedactor) -> dict[str, Any]:
        if isinstance(request.server, Command):
            server = request.server.redacted(redactor)
        else:
            assert self.http
            shown = self.http.describe(request.server, redactor)
            server = {"url": shown["url"], "headers": shown["headers"]}
        arguments = redactor.redact_own_json(request.arguments)
        return {"mcp": server, "tool": self.spec.tool, "arguments": arguments}

    @cached_property
    def _server_parameters(self) -> list[str]:
        """Those that go into reaching the server. All others are the tool's arguments."""
        in_secret_names = placeholder_names(*(each.secret for each in self.spec.parameters))
        return sorted(self.server.used_parameters() | in_secret_names)

    @cached_property
    def _definition(self) -> str:
        return repr([self.spec.mcp, *(getattr(self.spec, key) for key in _HTTP_KEYS)])


def as_http_function(function: Function[McpTarget]) -> HttpFunction:
    """The function as the HTTP back end's parts see it. Only for a server with a URL."""
    http = function.target.http
    assert http
    return cast(HttpFunction, replace(function, target=cast(McpTarget, http)))


@cache
def _has_sdk() -> bool:
    return find_spec("mcp") is not None


def _about_the_url(error: str) -> str:
    return error.replace("'endpoint'", "'mcp.url'", 1)
