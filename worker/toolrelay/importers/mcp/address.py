"""From the URL or the command that a person typed to the keys of an API. No credential is among them."""

import os
import shlex
import shutil
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from toolrelay.backends.http.render.endpoint import parse_origin
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import unique_name
from toolrelay.credentials.detection import is_credential_name, is_opaque, looks_like_credential
from toolrelay.importers.builder import RawSpec, literal
from toolrelay.importers.credentials import prefix_for_host, secret_name
from toolrelay.importers.names import constant_name

HOST = "mcp_host"
"""The API's parameters all start so, since a tool's argument may not share a name with one."""


class ServerAddress:
    """Where a server is, and how to sign in to it."""

    def __init__(self, words: list[str], prefix: str | None) -> None:
        self.typed_secrets: dict[str, str] = {}
        """By name. They serve this import, and are written nowhere."""
        self._parameters: list[RawSpec] = []
        self._headers: dict[str, str] = {}
        self.origin, self.given_prefix = "", prefix
        if len(words) == 1 and words[0].lower().startswith(("http://", "https://")):
            self.mcp: RawSpec = {"url": self._read_url(words[0], prefix)}
            self.location = self.mcp["url"].replace(f"{{{{{HOST}}}}}", self.origin, 1)
        else:
            self.prefix = constant_name(prefix or "")
            command = _read_command(words)
            self.mcp = {"command": [*map(literal, command)], "env": _path_for(command[0])}
            self.location = shlex.join(command)

    def add_header(self, given: str) -> None:
        """`NAME` is filled from a secret, and `NAME: VALUE` with that value."""
        name, _, value = map(str.strip, given.partition(":"))
        if not self.origin:
            raise ToolrelayError("--header and --bearer are for a server with a URL. For a command, use --env.")
        scheme, _, token = value.partition(" ")
        if scheme.lower() == "bearer":
            self._headers[name] = f"Bearer {self._secret('token', token.strip())}"
        else:
            self._headers[name] = self._value(name, value)

    def add_variable(self, given: str) -> None:
        """`NAME` is filled from a secret, and `NAME=VALUE` with that value."""
        name, _, value = given.partition("=")
        if self.origin:
            raise ToolrelayError("--env is for a command. For a server with a URL, use --header or --bearer.")
        self.mcp["env"][name] = self._value(name, value)

    def keys(self, variable: str | None = None) -> RawSpec:
        """`variable` names the one that may replace the host."""
        host = {"name": HOST, "type": "string", "env": variable, "default": self.origin}
        mcp = self.mcp | ({"url": self.location} if self.origin and not variable else {})
        keys = {
            "mcp": {key: value for key, value in mcp.items() if value},
            "headers": self._headers,
            "parameters": [*([host] if self.origin and variable else []), *self._parameters],
        }
        return {key: value for key, value in keys.items() if value}

    def _read_url(self, url: str, prefix: str | None) -> str:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if not (origin := parse_origin(f"{parts.scheme}://{parts.netloc}")):
            raise ToolrelayError("The URL should look like https://host/mcp, with no password. Give that in --header.")
        self.origin, brand = str(origin), prefix_for_host(origin.host or "")
        self.prefix = constant_name(prefix or ("MCP" if brand in ("API", "LOCALHOST") else brand))
        segments = [
            self._secret("key", unquote(each)) if is_opaque(each) else literal(each) for each in parts.path.split("/")
        ]
        pairs = [
            f"{literal(name)}={self._secret(name, unquote(value))}"
            if _is_credential(name, value) or is_opaque(value)
            else literal(name + equals + value)
            for name, equals, value in (pair.partition("=") for pair in parts.query.split("&") if pair)
        ]
        return f"{{{{{HOST}}}}}{'/'.join(segments)}{'?' if pairs else ''}{'&'.join(pairs)}"

    def _value(self, name: str, value: str) -> str:
        return self._secret(name, value) if not value or _is_credential(name, value) else literal(value)

    def _secret(self, label: str, value: str) -> str:
        taken = {each["secret"] for each in self._parameters}
        name = unique_name(secret_name(self.prefix, label) if self.prefix else constant_name(label), taken)
        parameter = f"mcp_{name.lower().removeprefix('mcp_')}"
        self._parameters.append({"name": parameter, "type": "string", "secret": name, "description": f"For {label}"})
        if value:
            self.typed_secrets[name] = value
        return f"{{{{{parameter}}}}}"


def _is_credential(name: str, value: str) -> bool:
    return is_credential_name(name) or looks_like_credential(value)


def _read_command(words: list[str]) -> list[str]:
    """Files get their whole path, since a worker starts in another folder."""
    try:
        words = shlex.split(words[0]) if len(words) == 1 and not Path(words[0]).is_file() else words
    except (ValueError, OSError):
        raise ToolrelayError("The command cannot be split into words. Give them one by one, after --.") from None
    if not words or not shutil.which(words[0]):
        raise ToolrelayError("The server is no http:// or https:// URL, and no program that can be found. Give one.")
    for flag, word in pairwise(words):
        if looks_like_credential(word) or (_is_credential_flag(flag) and not word.startswith("-")):
            raise ToolrelayError("The command seems to hold a credential, which is written to no file. Use --env.")
    is_file = [os.sep in words[0], *(("." in word or os.sep in word) and os.path.lexists(word) for word in words[1:])]
    return [str(Path(word).absolute()) if is_path else word for word, is_path in zip(words, is_file, strict=True)]


def _is_credential_flag(word: str) -> bool:
    return word.startswith("--") and "=" not in word and is_credential_name(word)


def _path_for(program: str) -> dict[str, str]:
    """A script such as npx looks for its interpreter on the PATH, and a server inherits none."""
    found = Path(shutil.which(program) or program)
    with suppress(OSError), found.open("rb") as file:
        if file.read(14) == b"#!/usr/bin/env" and str(found.parent) not in os.defpath.split(os.pathsep):
            return {"PATH": literal(f"{found.parent}{os.pathsep}{os.defpath}")}
    return {}
