"""Converts a curl command into a function."""

import re

from toolrelay.backends.http.render.request import Method
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.aws import without_signed_headers
from toolrelay.importers.builder import FunctionBuilder
from toolrelay.importers.credentials import prefix_for_host
from toolrelay.importers.curl.bodies import add_body
from toolrelay.importers.curl.command import CurlCommand, read_command
from toolrelay.importers.curl.headers import add_basic_auth, add_headers, add_sigv4
from toolrelay.importers.curl.url import CommandUrl
from toolrelay.importers.curl.values import ValueMapper
from toolrelay.importers.names import constant_name, function_name, route_name
from toolrelay.importers.prose import plain_text

_GENERIC_SEGMENT = re.compile(r"/(?:api|rest|v?\d[\d.-]*)(?=/|$)|\.json$")


def convert_curl(text: str, name: str | None = None, prefix: str | None = None) -> FunctionBuilder:
    command = read_command(text)
    if command.method not in tuple(Method):
        raise ToolrelayError(f"The command's method is none of {', '.join(Method)}, so no function can send it.")
    if command.method in ("GET", "HEAD") and (any(command.data) or command.parts or command.sends_file):
        raise ToolrelayError(f"A {command.method} sends no body. Add -G to put the data in the query, or use POST.")
    # A credential may turn up again under a harmless name, so a first pass only collects them.
    known = _convert(command, prefix, frozenset()).secrets.values
    builder = _convert(command, prefix, known).builder
    builder.name = name or builder.name
    return builder


def _convert(command: CurlCommand, prefix: str | None, known: frozenset[str]) -> ValueMapper:
    address, builder = CommandUrl(command), FunctionBuilder("", command.method)
    prefix = constant_name(prefix or "") or prefix_for_host(re.sub(r":\d+$", "", address.host))
    values = ValueMapper(builder, prefix, known)
    add_request(values, command, address)
    builder.notes.append(
        "its description only names the request. Say what it does, so that a model knows when to call it"
    )
    builder.notes += [f"{option} is left out, since a function has no such setting" for option in command.unsupported]
    return values


def add_request(values: ValueMapper, command: CurlCommand, address: CommandUrl) -> None:
    """Fills the builder, and names and describes the function by its method and path."""
    builder, headers = values.builder, command.headers
    if command.sigv4 is not None:
        _add_aws_option(values, command, address)
        headers = without_signed_headers(headers)
    elif address.user and not command.header("Authorization"):
        add_basic_auth(values, address.user)
    add_headers(values, headers)
    path = address.add_to(values).replace("{{", "{").replace("}}", "}")
    add_body(values, command)
    builder.name = function_name(route_name(command.method, _GENERIC_SEGMENT.sub("", path)))
    builder.description = plain_text(f"{command.method} {path or '/'}", 200)
    builder.generated_keys = ("description",)


def _add_aws_option(values: ValueMapper, command: CurlCommand, address: CommandUrl) -> None:
    provider, header_prefix, region, service = [*(command.sigv4 or "").split(":"), "", "", ""][:4]
    if provider.lower() != "aws" or header_prefix.lower() not in ("amz", ""):
        raise ToolrelayError("--aws-sigv4 should start with aws:amz. A function cannot sign for another provider.")
    access_key, _, secret_key = (address.user or "").partition(":")
    keys = {"accessKey": access_key, "secretKey": secret_key}
    if token := command.header("X-Amz-Security-Token"):
        keys["sessionToken"] = token
    add_sigv4(values, address.host, keys, region, service)
