"""A chat as a person or a script sees it: answers on standard output, and all else on standard error."""

import asyncio
import os
import sys
import warnings
from contextlib import nullcontext, redirect_stdout, suppress
from typing import Any

import typer

from toolrelay import Client, Outcome, Result
from toolrelay.agent.chat import Answer, chat
from toolrelay.agent.chat.loop import awaits_answer
from toolrelay.agent.history import History, HistorySource
from toolrelay.agent.models import ModelSettings, find_model
from toolrelay.cli.chat.standard_input import discard_typed, has_input
from toolrelay.cli.terminal import counted, plain, print_data, print_json, run_async
from toolrelay.client.approval_text import fetch_schema, show_arguments, visible
from toolrelay.core.calls import bare_name
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten
from toolrelay.functions.arguments import read_arguments

_POLL_INTERVAL = 0.05


class ChatConsole:
    """The terminal side of a chat.

    Each request opens the client anew, so nothing idles at the prompt, and edited functions take effect.
    """

    def __init__(self, client: Client | None, history: HistorySource, **options: Any) -> None:
        self._client = client
        self._history = history
        self._options = options
        self._has_terminal = sys.stdin.isatty() and sys.stderr.isatty()
        self._is_mid_line = False
        warnings.showwarning = lambda message, *_, **__: self._note(str(message))

    def awaits_answer(self) -> bool:
        return awaits_answer(History(self._history))

    def answer(self, request: str | None, *, streams: bool = False) -> Answer:
        streams = streams and not (self._options["json"] or self._options["schema"])
        try:
            with redirect_stdout(sys.stdout if streams else sys.stderr):  # A Python function may print.
                answer = run_async(self._chat(request, streams))
        finally:
            self._end_line()
        if answer.calls:
            print_json(answer.calls)
        elif not streams:
            print_data(answer.text)
        if answer.is_cut_off:
            self._note("The answer was cut off at the token limit. Raise --max-tokens.")
        elif not (answer.text.strip() or answer.calls):
            self._note("The model's answer was empty.")
        return answer

    def converse(self) -> None:
        """Until Ctrl-D or Ctrl-C at the prompt, or until the model calls a tool of the caller's."""
        with suppress(ImportError):
            import readline  # noqa: F401 (gives `input` line editing)
        is_unfinished = self.awaits_answer()
        self._note(f"{self._options['model']} with {run_async(self._try_setup())}. Ctrl-D ends the conversation.")
        if is_unfinished and self._take_turn(None).calls:
            return
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                request = _read_request()
                if request.strip() and self._take_turn(request).calls:
                    return
        print(file=sys.stderr)

    def _take_turn(self, request: str | None) -> Answer:
        try:
            return self.answer(request, streams=True)
        except ToolrelayError as error:
            self._note(str(error), "red")
        except KeyboardInterrupt:
            self._note(" Stopped.")
        return Answer()

    async def _try_setup(self) -> str:
        """A missing key or catalog should show before anything is typed."""
        tuning = ModelSettings(self._options["temperature"], self._options["max_tokens"])
        async with find_model(self._options["model"], tuning), self._client or nullcontext() as client:
            search = self._options["search"]
            return counted(
                len(await client.tools("plain", search=search)) if client else 0, "tool" if search else "function"
            )

    async def _chat(self, request: str | None, streams: bool) -> Answer:
        async with self._client or nullcontext() as client:
            return await chat(
                request,
                client=client,
                history=self._history,
                approve=self._ask_for_approval if self._has_terminal else None,
                on_text=self._show_text if streams else None,
                on_result=self._show_result,
                **self._options,
            )

    def _show_text(self, piece: str) -> None:
        print(plain(piece.replace("\r", "")), end="", flush=True)
        self._is_mid_line = not piece.endswith("\n")

    def _show_result(self, result: Result) -> None:
        result = result.unwrapped()
        if sys.stderr.isatty():
            call = shorten(visible(f"{result.name} {' '.join(result.arguments.split())}"), 160)
            cause = f": {shorten(visible(str(result.error.get('message'))), 200)}" if result.error else ""
            self._note(f"  {call} → {result.outcome}{cause}", "green" if result.ok else "yellow")
        elif result.outcome in (Outcome.APPROVAL_REQUIRED, Outcome.OUTCOME_UNKNOWN, Outcome.PENDING):
            self._note(f"{visible(result.name)}: {result.outcome}: {(result.error or {}).get('message')}")

    async def _ask_for_approval(self, result: Result) -> bool:
        schema = self._client and await fetch_schema(self._client, bare_name(result.name))
        arguments = show_arguments(read_arguments(result.arguments), schema or {"properties": {}})
        self._note(f"{visible(result.name)} needs your approval: {arguments}", "yellow")
        discard_typed()  # What was typed before the question is no answer to it.
        print("Send it? [y/N] ", end="", file=sys.stderr, flush=True)
        # A blocking read would stop the broker's heartbeats, and one in a thread would outlive Ctrl-C.
        while not has_input():
            await asyncio.sleep(_POLL_INTERVAL)
        return os.read(sys.stdin.fileno(), 4096).strip().lower() in (b"y", b"yes")

    def _note(self, text: str, colour: str | None = None) -> None:
        self._end_line()
        typer.secho(plain(text), fg=colour, dim=not colour, err=True)

    def _end_line(self) -> None:
        if self._is_mid_line:
            print(flush=True)
            self._is_mid_line = False


def _read_request() -> str:
    if sys.stdout.isatty():
        return input("> ")
    print("> ", end="", file=sys.stderr, flush=True)
    return input()
