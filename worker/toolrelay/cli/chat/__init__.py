"""The `chat` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.chat.standard_input import has_input
from toolrelay.cli.clients import goes_through_workers, make_client, read_actor_flag, read_pairs
from toolrelay.cli.options import BROKER, EXECUTOR, Actor, Context, Only, Search, with_settings
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

ModelName = Annotated[str, typer.Option("--model", metavar="PROVIDER:NAME", help="anthropic:NAME or openai:NAME")]
Temperature = Annotated[float | None, typer.Option(metavar="0..1", help="Default: the model's own")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="For each of the model's answers")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="For the whole request. Default: none")]


@app.command()
@with_settings(*(name for name in (*EXECUTOR, *BROKER) if name != "timeout"))
def chat(
    settings: "Settings",
    command: typer.Context,
    request: Annotated[str | None, typer.Argument(metavar="[REQUEST]", help="- reads standard input")] = None,
    *,
    model: ModelName,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="Instructions for the model")] = None,
    history: Annotated[Path | None, typer.Option(metavar="FILE", help="CSV or JSON: read, and appended to")] = None,
    tools: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of tools that you run yourself")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print only valid JSON")] = False,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the answer")] = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    max_turns: Annotated[int, typer.Option(metavar="N", help="How often the model is asked for one request")] = 10,
    timeout: Timeout = None,
    only: Only = None,
    search: Search = False,
    context: Context = None,
    actor: Actor = None,
) -> None:
    """Ask a model, run its calls, and print its answer. With no request, on a terminal, it is a conversation."""
    from toolrelay.cli.chat.console import ChatConsole

    has_catalog = (
        goes_through_workers(command)
        or settings.modules
        or "functions" in settings.model_fields_set
        or settings.functions.exists()
    )
    console = ChatConsole(
        make_client(settings, command, only, reload=False) if has_catalog else None,
        history=history or [],
        model=model,
        tools=tools,
        system=system,
        temperature=temperature,
        max_tokens=max_tokens,
        max_turns=max_turns,
        timeout=timeout,
        json=json,
        schema=schema,
        search=search,
        context=read_pairs("--context", context),
        actor=read_actor_flag(actor),
    )
    # A program that only wants the history answered may leave standard input open.
    if request is None and sys.stdin.isatty():
        console.converse()
    elif request == "-" or (request is None and (not console.awaits_answer() or has_input())):
        console.answer(read_standard_input())
    else:
        console.answer(request)


def read_standard_input() -> str:
    from toolrelay.catalog.files import decode
    from toolrelay.catalog.files.errors import MAX_BYTES, errors_prefixed_with

    with errors_prefixed_with("Standard input"):
        if len(data := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ToolrelayError(f"It is over the limit of {MAX_BYTES >> 20} MiB. Send less.")
        return decode(data).rstrip("\r\n")
