"""The `draft` command."""

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.chat import MaxTokens, ModelName, Temperature, Timeout, read_standard_input
from toolrelay.cli.importers import show_sections
from toolrelay.cli.options import with_settings
from toolrelay.cli.terminal import plain, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

_PATH_LIKE = re.compile(r"(?!\w+://)(?:\S*/\S+|\S+\.\w{1,5})")


@app.command()
@with_settings("secrets_dir")
def draft(
    settings: "Settings",
    source: Annotated[
        str, typer.Argument(metavar="TEXT|FILE", help="A sentence, docs or code; - reads standard input")
    ],
    *,
    model: ModelName,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Default: the model picks one")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists and differs")] = False,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    timeout: Timeout = None,
) -> None:
    """Have a model write a function from a description. It is saved inactive, with its credentials as secrets."""
    from toolrelay.agent.models import ModelSettings, find_model
    from toolrelay.credentials.secrets import SecretStore
    from toolrelay.importers.builder import FunctionSkipped
    from toolrelay.importers.draft import draft_function
    from toolrelay.importers.output_folder import OutputFolder
    from toolrelay.importers.summary import ImportSummary

    folder = OutputFolder(out, overwrite=overwrite, keeps_active_state=False)
    secrets = SecretStore(settings.secrets_dir).current.values
    description, author = _read_description(source), find_model(model, ModelSettings(temperature, max_tokens))
    keys = run_async(draft_function(description, author, name=name, secrets=secrets.values(), timeout=timeout))
    try:
        function = folder.write(keys)
    except FunctionSkipped as cause:
        raise ToolrelayError(f"{keys['name']} was not written: {cause} Or give it another --name.") from None
    print(plain(f"Wrote {folder.file_of(function.name)}"))
    summary = ImportSummary(folder)
    summary.add(function)
    show_sections(summary, settings)
    enable = shlex.join(["toolrelay", "enable", function.name, str(out)])
    print(plain(f"\nA model wrote it, so it is off. Read it, then switch it on: {enable}"))


def _read_description(source: str) -> str:
    from toolrelay.agent.history.rows import encodable
    from toolrelay.catalog.files import decode, read_bytes
    from toolrelay.catalog.files.errors import errors_prefixed_with

    if source == "-":
        return read_standard_input()
    # A mistyped path must not go to the model as a description. Path.exists raises on a long sentence.
    if os.path.exists(source) or _PATH_LIKE.fullmatch(source[:1000]):  # noqa: PTH110
        with errors_prefixed_with(source):
            return decode(read_bytes(Path(source))).replace("\r\n", "\n")
    return encodable(source)
