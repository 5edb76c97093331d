"""The `tools` command."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import CATALOG, CatalogPath, Only, Search, at_path, with_settings
from toolrelay.cli.terminal import counted, plain, print_json
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.format_names import FORMAT_NAMES
from toolrelay.core.text import comma_separated

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

_FORMATS = ", ".join(FORMAT_NAMES)
_NATIVE = "Leave the search to the provider, by its deferred loading. For anthropic and responses"
# About 25,000 tokens in every request, and about as many tools as a model picks well from.
_MANY_BYTES = 100_000
_MANY_TOOLS = 100


@app.command()
@with_settings(*CATALOG)
def tools(
    settings: "Settings",
    path: CatalogPath = None,
    *,
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=_FORMATS)],
    strict: Annotated[bool, typer.Option("--strict", help="Keep to the provider's strict subset")] = False,
    search: Search = False,
    native: Annotated[bool, typer.Option("--native", help=_NATIVE)] = False,
    only: Only = None,
) -> None:
    """Print the active functions as a provider's tool definitions."""
    from toolrelay.catalog.catalog import load_catalog
    from toolrelay.catalog.modules import require_modules
    from toolrelay.catalog.offer import Offer
    from toolrelay.execution.access import is_offered
    from toolrelay.execution.listing import define_listing
    from toolrelay.formats import InvalidMessage
    from toolrelay.formats.listing import ListingRequest

    require_modules(settings := at_path(settings, path))
    catalog = load_catalog(settings.functions, settings)
    rules = tuple(comma_separated(",".join(only))) if only else None
    functions = [function for name, function in catalog.active.items() if is_offered(name, function, rules)]
    request = ListingRequest(format, strict, "native" if native else search)
    try:
        definitions = define_listing(Offer(catalog, functions), request)
    except InvalidMessage as error:
        raise ToolrelayError(str(error)) from None
    print_json(definitions.tools)
    size = f"{counted(definitions.count, 'tool')}, {len(definitions.json) / 1000:,.1f} KB."
    if not request.search and (definitions.count > _MANY_TOOLS or len(definitions.json) > _MANY_BYTES):
        size += " That is much to send with every request: --search gives two small tools in their place."
    notes = [size, *definitions.notes]
    if invalid := sum(bool(entry.errors) for entry in catalog.entries):
        notes.append(f"Left out for errors: {counted(invalid, 'function')}. `toolrelay check` tells which.")
    if not functions:
        notes.append(f"No active function {'matches --only' if only else 'is there'}. `toolrelay check` lists all.")
    for note in notes:
        print(plain(note), file=sys.stderr)
