"""The arguments and flags that commands share, among them one for each setting."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

Command = Callable[..., None]

# A setting with no word for its value is a switch.
_FLAGS = {
    "amqp_url": ("URL", "The broker. Default: amqp://localhost"),
    "functions": ("PATH", "The catalog: a file or a folder. Default: functions"),
    "modules": ("MODULE", "A Python module with @function, such as myapp.tools. May be repeated"),
    "queue": ("NAME", "The call queue. Default: tool_calls"),
    "concurrency": ("N", "Messages held and running at once. Default: 256"),
    "memory": ("MIB", "For the messages and responses being held. Past it, calls wait. Default: 256"),
    "timeout": ("SECONDS", "For a call whose function sets none. Default: 30"),
    "on_error": ("Handle|Ignore", "For functions that say Default. Default: Handle"),
    "log_level": ("Release|Debug|Detailed", "For functions that say Default. Default: Debug in a worker, else Release"),
    "log_exceptions": (None, "Log the text of what Python functions raise. Default: only in call and dev"),
    "secrets_dir": ("DIR", "A folder with one file for each secret"),
    "ledger_url": ("URL", "Valkey or Redis, for the ledger of writes"),
    "store_url": ("URL", "Valkey, Redis or sqlite:///FILE, for connections and kept results. Default: the ledger"),
    "encryption_key": ("KEYS", "For the store, from `toolrelay keygen`. Of several, the first encrypts"),
    "search_model": ("NAME|DIR", "A sentence model in ONNX, which makes find_tools better. Default: none"),
    "http_port": ("PORT", "Serve /healthz, /readyz and /metrics there. Default: off"),
    "http_host": ("HOST", "The address for --http-port. Default: 127.0.0.1"),
    "proxy": ("URL", "An HTTP proxy for all requests"),
    "ca_file": ("FILE", "Further certificate authorities, as PEM"),
    "allow_commands": (None, "Let function files start programs as MCP servers"),
    "console_token": ("TOKEN", "What every request to the console needs. Default: random"),
    "console_hosts": ("NAMES", "Further host names by which browsers reach the console, as through a proxy"),
}
BROKER = ("amqp_url", "queue", "ca_file")
STORE = ("store_url", "encryption_key")
CATALOG = ("functions", "modules")
_CALLS = ("memory", "timeout", "on_error", "log_level", "secrets_dir", "search_model", "proxy", "ca_file")
EXECUTOR = (*STORE, *CATALOG, *_CALLS, "log_exceptions", "allow_commands")
CONSOLE = ("console_token", "console_hosts")
WORKER = tuple(name for name in _FLAGS if name not in CONSOLE)

CatalogPath = Annotated[Path | None, typer.Argument(metavar="[PATH]", help="The catalog: a file or a folder")]
FunctionName = Annotated[str, typer.Argument(metavar="NAME", help="The function's name")]
_ADDRESS = "Where the console listens. Default: a free port on 127.0.0.1"
ConsoleAddress = Annotated[str, typer.Option("--http", metavar="[HOST:]PORT", help=_ADDRESS, show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON")]
_ONLY = "Comma-separated names, globs and tag:x. A ! before one leaves it out. May be repeated"
Only = Annotated[list[str] | None, typer.Option("--only", metavar="LIST", help=_ONLY)]
_SEARCH = "Give find_tools and call_tool in place of the catalog"
Search = Annotated[bool, typer.Option("--search", help=_SEARCH)]
Context = Annotated[list[str] | None, typer.Option("--context", metavar="KEY=VALUE", help="May be repeated")]
_ACTOR = "Who is calling: tenant=NAME or user=NAME. May be repeated"
Actor = Annotated[list[str] | None, typer.Option("--actor", metavar="KEY=VALUE", help=_ACTOR)]


def at_path(settings: "Settings", path: Path | None) -> "Settings":
    return settings.model_copy(update={"functions": path}) if path else settings


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these settings, and hands it them all as its first argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            from toolrelay.core.settings import load_settings

            command(load_settings(**{name: given.pop(name) for name in flags}), **given)

        flags = {name: _flag(name) for name in names}
        own = list(inspect.signature(command).parameters.values())[1:]
        with_flags.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags.values())}
        return with_flags

    return decorate


def _flag(name: str) -> inspect.Parameter:
    metavar, text = _FLAGS[name]
    one_value = str | None if metavar else bool | None
    flag, kind = ("module", list[str] | None) if name == "modules" else (name.replace("_", "-"), one_value)
    option = typer.Option(f"--{flag}", metavar=metavar, help=f"{text}  [TOOLRELAY_{name.upper()}]")
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])
