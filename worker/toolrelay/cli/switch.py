"""The `enable` and `disable` commands."""

import os
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrelay.cli.options import at_path, with_settings
from toolrelay.cli.terminal import plain
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import comma_separated

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings

_HELP = "Names, globs and tag:x, where a ! before one leaves it out. The catalog's path may follow"
Selectors = Annotated[list[str], typer.Argument(metavar="NAME... [PATH]", help=_HELP)]


@with_settings("functions")
def enable(settings: "Settings", words: Selectors) -> None:
    """Switch functions on, in their files."""
    _switch(settings, words, on=True)


@with_settings("functions")
def disable(settings: "Settings", words: Selectors) -> None:
    """Switch functions off, in their files."""
    _switch(settings, words, on=False)


def _switch(settings: "Settings", words: list[str], *, on: bool) -> None:
    from toolrelay.catalog import switching
    from toolrelay.catalog.catalog import load_catalog

    if len(words) > 1 and _is_path(words[-1]):
        settings, words = at_path(settings, Path(words[-1])), words[:-1]
    rules, entries, refusals = comma_separated(",".join(words)), [], []
    for entry in switching.select(load_catalog(settings.functions), rules, settings.functions):
        if on and entry.function and entry.function.spec.removed and entry.name not in rules:
            print(plain(f"{entry.name} stays off, since its API no longer has it. Name it to switch it on."))
        elif on and (refusal := switching.why_it_stays_off(entry)):
            refusals.append(refusal)
        else:
            entries.append(entry)
    for file, group in groupby(entries, lambda entry: entry.file):
        switching.switch(file, in_file := list(group), on=on)
        for entry in in_file:
            print(plain(f"{entry.name} is {'on' if on else 'off'} in {file}"))
    if refusals:
        raise ToolrelayError("\n".join(refusals))


def _is_path(word: str) -> bool:
    return "tag:" not in word and (not set(word).isdisjoint("./\\") or os.path.exists(word))  # noqa: PTH110 (never raises)
