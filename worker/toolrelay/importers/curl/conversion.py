"""Puts a command's parts together as a function."""

import re

from toolrelay.core.errors import ToolrelayError
from toolrelay.functions.spec import Method
from toolrelay.importers.builder import Draft
from toolrelay.importers.credentials import prefix_for_host
from toolrelay.importers.curl.address import Address
from toolrelay.importers.curl.bodies import add_body
from toolrelay.importers.curl.command import Command, read_command
from toolrelay.importers.curl.headers import add_headers, add_sign_in
from toolrelay.importers.curl.values import Values
from toolrelay.importers.names import constant_name, function_name, route_name
from toolrelay.importers.prose import plain_text

_SAYS_NOTHING = re.compile(r"/(?:api|rest|v?\d[\d.-]*)(?=/|$)|\.json$")


def draft_from_curl(text: str, name: str | None = None, prefix: str | None = None) -> Draft:
    command = read_command(text)
    if command.method not in tuple(Method):
        raise ToolrelayError(f"The command's method is none of {', '.join(Method)}, so no function can send it.")
    if command.method in ("GET", "HEAD") and (any(command.data) or command.parts or command.sends_file):
        raise ToolrelayError(f"A {command.method} sends no body. Add -G to put the data in the query, or use POST.")
    # A credential may turn up again under a harmless name, so a first pass only collects them.
    known = _convert(command, prefix, frozenset()).vault.values
    draft = _convert(command, prefix, known).draft
    draft.name = name or draft.name
    return draft


def _convert(command: Command, prefix: str | None, known: frozenset[str]) -> Values:
    address, draft = Address(command), Draft("", command.method)
    prefix = constant_name(prefix or "") or prefix_for_host(re.sub(r":\d+$", "", address.host))
    values = Values(draft, prefix, known)
    if address.user and not command.header("Authorization"):
        add_sign_in(values, address.user)
    add_headers(values, command.headers)
    path = address.add_to(values).replace("{{", "{").replace("}}", "}")
    add_body(values, command)
    draft.name = function_name(route_name(command.method, _SAYS_NOTHING.sub("", path)))
    draft.description = plain_text(f"{command.method} {path or '/'}", 200)
    draft.stand_ins = ("description",)
    draft.notes.append(
        "its description only names the request. Say what it does, so that a model knows when to call it"
    )
    draft.notes += [f"{option} is left out, since a function has no such setting" for option in command.unsupported]
    return values
