"""The `import openapi`, `import postman` and `import curl` commands."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import with_settings
from toolrelay.cli.terminal import counted, plain
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings
    from toolrelay.importers.summary import ImportSummary

app = typer.Typer(
    help="Write function files from an API description, a Postman collection, a curl command or an MCP server.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to")]
Activate = Annotated[bool, typer.Option("--activate", help="Switch new functions on")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Update files that exist, keeping what was added there")]
Connection = Annotated[bool, typer.Option("--connection", help="Sign in with each user's own account")]
Prefix = Annotated[str | None, typer.Option(metavar="NAME", help="How the names of secrets and variables start")]


@app.command()
@with_settings("secrets_dir", "timeout", "proxy", "ca_file")
def openapi(
    settings: "Settings",
    source: Annotated[str, typer.Argument(metavar="FILE", help="A path or a URL: JSON or YAML")],
    out: Out,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="In place of the document's servers")] = None,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Only these; repeat, or use commas")
    ] = None,
    bearer: Annotated[bool, typer.Option("--bearer", help="Send a token, in place of the document's schemes")] = False,
    connection: Connection = False,
    prefix: Prefix = None,
    activate: Activate = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a function for each operation of a Swagger 2.0 or OpenAPI 3 document."""
    from rich.console import Console
    from rich.progress import Progress

    from toolrelay.importers.openapi.conversion import OpenApiConverter
    from toolrelay.importers.openapi.document import Document
    from toolrelay.importers.openapi.operations import filter_by_tags

    summary = _start_import(out, activate=activate, overwrite=overwrite)
    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task("Reading", total=None)
        conversion = OpenApiConverter(Document(source, settings), base_url, prefix, bearer=bearer)
        if not conversion.has_security_schemes:
            summary.notes["it has no security scheme. If the API wants a token, add --bearer."].append("The document")
        operations = filter_by_tags(conversion.operations, tag or [])
        summary.folder.use_api(replace(conversion.source(), wants_connection=connection))
        progress.update(task, description="Importing")
        for operation in progress.track(operations, task_id=task):
            with summary.skipping(f"{operation.name} ({operation.label})"):
                summary.write(conversion.convert(operation))
    show_import(summary, settings, counted(len(operations), "operation"))


@app.command()
@with_settings("secrets_dir")
def postman(
    settings: "Settings",
    source: Annotated[Path, typer.Argument(metavar="FILE", help="An exported collection, v2.0 or v2.1")],
    out: Out,
    environment: Annotated[Path | None, typer.Option(metavar="FILE", help="An exported environment")] = None,
    connection: Connection = False,
    prefix: Prefix = None,
    activate: Activate = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a function for each request of a Postman collection. Its credentials are written to no file."""
    from toolrelay.importers.postman.conversion import PostmanConverter

    summary = _start_import(out, activate=activate, overwrite=overwrite)
    conversion = PostmanConverter(source, prefix, environment)
    summary.folder.use_api(replace(conversion.source(), wants_connection=connection))
    for name in conversion.items:
        with summary.skipping(name):
            summary.write(conversion.convert(name))
    show_import(summary, settings, counted(len(conversion.items), "request"))


@app.command()
@with_settings("secrets_dir")
def curl(
    settings: "Settings",
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="In quotes, or - to read it from standard input")],
    out: Out,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Default: from the method and path")
    ] = None,
    prefix: Prefix = None,
    activate: Activate = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a function from a curl command. Its credentials become secrets, and are written to no file."""
    from toolrelay.catalog.files import decode
    from toolrelay.importers.builder import FunctionSkipped
    from toolrelay.importers.curl.conversion import convert_curl

    summary = _start_import(out, activate=activate, overwrite=overwrite)
    data = sys.stdin.buffer.read(2**20 + 1) if command == "-" else command.encode(errors="surrogateescape")
    if len(data) > 2**20:
        raise ToolrelayError("The command is over the limit of 1 MiB. Shorten its body.")
    try:
        builder = convert_curl(decode(data), name, prefix)
        summary.write(builder)
    except FunctionSkipped as cause:
        raise ToolrelayError(f"The function was not written: {cause}") from None
    print(plain(f"Wrote {summary.folder.file_of(builder.name)}"))
    _show_outcome(summary, settings)


def _start_import(out: Path, *, activate: bool, overwrite: bool) -> "ImportSummary":
    from toolrelay.importers.output_folder import OutputFolder
    from toolrelay.importers.summary import ImportSummary

    return ImportSummary(OutputFolder(out, activate=activate, overwrite=overwrite))


def show_import(summary: "ImportSummary", settings: "Settings", total: str) -> None:
    """Ends the import of an API, and says what it did. `total` is such as "3 operations"."""
    summary.finish()
    folder = summary.folder
    print(plain(f"Imported {len(summary.functions)} of {total} into {folder.path}"))
    if folder.api and folder.api.path.exists():
        print(plain(f"Their API is {folder.api.path}"))
    _show_outcome(summary, settings)


def show_sections(summary: "ImportSummary", settings: "Settings") -> None:
    from toolrelay.credentials.secrets import SecretStore

    for heading, lines in summary.sections(SecretStore(settings.secrets_dir).current.values):
        typer.echo("\n  ".join([f"\n{typer.style(heading, bold=True)}", *map(plain, lines)]))


def _show_outcome(summary: "ImportSummary", settings: "Settings") -> None:
    show_sections(summary, settings)
    if not summary.functions:
        raise typer.Exit(1)
    if inactive := [each.name for each in summary.functions if not each.is_switched_on]:
        enable = shlex.join(["toolrelay", "enable", inactive[0], str(summary.folder.path)])
        which = "Imported" if len(inactive) == len(summary.functions) else "Some"
        print(plain(f"\n{which} functions are off. Read one, then switch it on: {enable}"))
