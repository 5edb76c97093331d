"""The settings. Each is a `TOOLRELAY_*` variable and a flag."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, BeforeValidator, DirectoryPath, Field, FilePath, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from toolrelay.core.encryption_keys import read_keys
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import comma_separated

MAX_TIMEOUT = 600
SQLITE = "sqlite:///"

_VALKEY_SCHEMES = ("redis", "rediss", "valkey", "valkeys")


class CaseInsensitiveEnum(StrEnum):
    """An enum whose values may be typed in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member.lower() == str(value).strip().lower()), None)


class OnError(CaseInsensitiveEnum):
    """Whether a failed call is reported to the model as an error, or ignored."""

    DEFAULT = "Default"
    HANDLE = "Handle"
    IGNORE = "Ignore"


class LogLevel(CaseInsensitiveEnum):
    """How much is logged about each call."""

    DEFAULT = "Default"
    RELEASE = "Release"
    DEBUG = "Debug"
    DETAILED = "Detailed"


def _url(*schemes: str) -> AfterValidator:
    return AfterValidator(_url_check(*schemes))


def _url_check(*schemes: str) -> Callable[[str], str]:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0 and "@" not in parts.path
        except ValueError:
            is_valid = False
        if not is_valid or parts.fragment or "@" in parts.query:
            raise ValueError(
                f"it should look like {schemes[0]}://user:password@host:port, "
                "with any / ? # or @ in the password percent-encoded"
            )
        if {"no_verify_ssl", "ssl_cert_reqs", "ssl_check_hostname"} & parse_qs(parts.query).keys():
            raise ValueError("certificates are always verified. For a private authority, set TOOLRELAY_CA_FILE")
        return url

    return check


def _store_url(url: str) -> str:
    if url.partition(":")[0] in _VALKEY_SCHEMES:
        return _url_check(*_VALKEY_SCHEMES)(url)
    file = Path(url.removeprefix(SQLITE))
    if not url.startswith(SQLITE) or file.name in ("", ":memory:"):
        raise ValueError("it should start with redis:// or rediss://, or be sqlite:///FILE")
    if not file.parent.is_dir():
        raise ValueError("its folder does not exist. An absolute path has four slashes, as in sqlite:////data/store.db")
    return url


def _encryption_keys(text: str) -> str:
    read_keys(text)
    return text


def _queue_name(name: str) -> str:
    if not name.isprintable() or name.startswith("amq.") or not 0 < len(name.encode()) <= 200:
        raise ValueError("it should be 1 to 200 bytes of printable text that does not start with 'amq.'")
    return name


def _module_names(given: Any) -> tuple[str, ...]:
    """Each item is a module, or comma-separated names."""
    items = given if isinstance(given, list | tuple | set) else [given]
    texts = (getattr(item, "__name__", str(item)) for item in items)
    return tuple(dict.fromkeys(comma_separated(",".join(texts))))


class Settings(BaseSettings):
    """The settings of a worker, a client or a command."""

    model_config = SettingsConfigDict(env_prefix="TOOLRELAY_", env_ignore_empty=True, frozen=True)

    amqp_url: Annotated[str, _url("amqp", "amqps")] = Field("amqp://localhost", repr=False)
    functions: Path = Path("functions")
    modules: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_module_names)] = ()
    queue: Annotated[str, AfterValidator(_queue_name)] = "tool_calls"
    concurrency: int = Field(256, ge=1, le=65535)
    memory: int = Field(256, ge=1)
    """In MiB. Half is for messages, and half for responses."""
    timeout: float = Field(30, gt=0, le=MAX_TIMEOUT)
    on_error: OnError = OnError.HANDLE
    log_level: LogLevel = LogLevel.DEBUG
    log_exceptions: bool = False
    """The log has the text of what a Python function raises, at any level."""
    secrets_dir: DirectoryPath | None = None
    ledger_url: Annotated[str, _url(*_VALKEY_SCHEMES)] | None = Field(None, repr=False)
    store_url: Annotated[str, AfterValidator(_store_url)] | None = Field(None, repr=False)
    encryption_key: Annotated[str, AfterValidator(_encryption_keys)] | None = Field(None, repr=False)
    search_model: str | None = None
    """A model hub's name, or a folder."""
    http_port: int | None = Field(None, ge=1, le=65535)
    http_host: str = "127.0.0.1"
    proxy: Annotated[str, _url("http")] | None = Field(None, repr=False)
    ca_file: FilePath | None = None
    allow_commands: bool = False
    """A function file may start a program as its MCP server."""
    console_token: str | None = Field(None, repr=False)
    console_hosts: str | None = None
    """Further names by which browsers reach the console, with commas between them."""


def load_settings(**given: Any) -> Settings:
    """The environment's settings, under those given here. An error never shows the value: URLs hold passwords."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            name = str(error["loc"][0])
            message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            lines.append(f"--{name.replace('_', '-')} (TOOLRELAY_{name.upper()}): {message}.")
        raise ToolrelayError("\n".join(lines)) from None


def without_password(url: str) -> str:
    parts = urlsplit(url)
    user = f"{parts.username}@" if parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
