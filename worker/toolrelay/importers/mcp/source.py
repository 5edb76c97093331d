"""An MCP server as the source of an import."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from toolrelay.catalog.apis.definition import check_api
from toolrelay.core.calls import Envelope
from toolrelay.core.settings import Settings
from toolrelay.core.text import words
from toolrelay.functions.templates import Template
from toolrelay.importers.api_source import ApiSource
from toolrelay.importers.builder import FileDiffers, FunctionSkipped, RawSpec
from toolrelay.importers.folder_index import FolderIndex, StoredEntry
from toolrelay.importers.mcp import conversion
from toolrelay.importers.mcp.address import ServerAddress
from toolrelay.importers.mcp.listing import list_tools
from toolrelay.importers.names import constant_name
from toolrelay.importers.output_folder import OutputFolder
from toolrelay.importers.summary import ImportSummary

_NOW_A_WRITE = "the server no longer calls it read-only, but its file does. Unless you know better, change `readOnly`."


@dataclass
class McpSource(ApiSource):
    """A server. Its `location` is its URL or its command."""

    def notes(self, api: RawSpec) -> Iterator[str]:
        if _location_of(api) != self.location:
            yield "its `mcp` is not the server that was just asked. If that has moved, change it there."

    def is_unrelated_to(self, api: RawSpec) -> bool:
        return super().is_unrelated_to(api) and _location_of(api) != self.location


async def import_server(
    address: ServerAddress, folder: OutputFolder, envelope: Envelope, settings: Settings
) -> tuple[ImportSummary, int]:
    """With the number of the server's tools."""
    known = _known_api(address, FolderIndex.read(folder.path))
    listing = await list_tools(known.keys if known else address.keys(), address.typed_secrets, envelope, settings)
    tools, summary = conversion.name_tools(listing.tools), ImportSummary(folder)
    own_name = "_".join(words(listing.server_name))[:40].strip("_") or "mcp"
    name = known.keys["api"] if known else own_name
    variable = constant_name(address.given_prefix or own_name, "URL")
    folder.use_api(McpSource(name, listing.server_name, address.location, tools, address.keys(variable)))
    for function_name, tool in tools.items():
        try:
            function = folder.write(conversion.convert(function_name, tool), generated_keys=("readOnly",))
        except FileDiffers as cause:
            told = f"its file exists and differs. The server has {cause.changes}. Add --overwrite to update it."
            summary.skipped[told].append(function_name)
        except FunctionSkipped as cause:
            summary.skipped[str(cause)].append(function_name)
        else:
            in_file = folder.merges[function_name].keys if function_name in folder.merges else {}
            is_doubtful = function.is_read_only and in_file.get("readOnly") and not conversion.says_read_only(tool)
            summary.add(function, [*conversion.notes(tool), *([_NOW_A_WRITE] if is_doubtful else [])])
    return summary, len(tools)


def _known_api(address: ServerAddress, index: FolderIndex) -> StoredEntry | None:
    """The folder's API for this very server. It says how to sign in, and may have been written by hand."""
    return next((api for api in index.apis.values() if _location_of(api.keys) == address.location), None)


def _location_of(api: RawSpec) -> str | None:
    """With the variables filled in, and placeholders for the rest."""
    definition = check_api(api, Path()).definition if "mcp" in api else None
    if not definition:
        return None
    function = definition.function
    server = function.target.spec.mcp

    def filled(text: str) -> str:
        parts = Template.parse(text).parts
        return "".join(
            part if isinstance(part, str) else function.variables.get(part.name) or f"{{{{{part.name}}}}}"
            for part in parts
        )

    return filled(server.url) if server.url else shlex.join(map(filled, server.command))
