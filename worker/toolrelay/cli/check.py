"""The `check` command."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from toolrelay.cli.options import CATALOG, AsJson, CatalogPath, at_path, with_settings
from toolrelay.cli.terminal import counted, plain, print_json
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.catalog.catalog import Catalog
    from toolrelay.catalog.validation import Entry
    from toolrelay.core.settings import Settings


class _Findings(NamedTuple):
    """What is said of one API or function."""

    file: Path
    heading: str | None
    errors: list[str]
    warnings: list[str]


@with_settings(*CATALOG, "secrets_dir", "allow_commands")
def check(settings: "Settings", path: CatalogPath = None, as_json: AsJson = False) -> None:
    """Validate a catalog. Exits 1 if there is any error."""
    from toolrelay.catalog.catalog import Catalog, load_catalog
    from toolrelay.catalog.validation import Entry
    from toolrelay.credentials.secrets import SecretStore

    settings = at_path(settings, path)
    try:
        catalog = load_catalog(settings.functions, settings)
    except ToolrelayError as error:
        if not as_json:
            raise
        catalog = Catalog([Entry(settings.functions, errors=[str(error)])])
    secrets = SecretStore(settings.secrets_dir).current.values
    if as_json:
        print_json([_as_json(entry, catalog.warnings(entry, secrets)) for entry in catalog.entries])
    elif catalog.entries or catalog.api_entries:
        _show(catalog, secrets)
    else:
        print(plain(f"{settings.functions} holds no functions. They go in .json, .yaml, .yml or .csv files."))
    raise typer.Exit(any(entry.errors for entry in catalog.entries))


def _as_json(entry: "Entry", warnings: list[str]) -> dict[str, object]:
    return {
        "name": entry.name,
        "file": str(entry.file),
        "isActive": entry.is_active,
        "errors": entry.errors,
        "warnings": warnings,
        "undocumentedParameters": entry.undocumented,
    }


def _show(catalog: "Catalog", secrets: Collection[str]) -> None:
    findings = list(_findings(catalog, secrets))
    by_file: dict[Path, list[str]] = defaultdict(list)
    for each in findings:
        by_file[each.file] += [
            *([f"  {each.heading}"] if each.heading else []),
            *(f"    {typer.style('error:', fg='red')} {plain(text)}" for text in each.errors),
            *(f"    {typer.style('warning:', fg='yellow')} {plain(text)}" for text in each.warnings),
        ]
    lines = [line for file, own in by_file.items() for line in (typer.style(plain(str(file)), bold=True), *own)]
    totals = (
        counted(sum(entry.name is not None for entry in catalog.entries), "function"),
        f"{sum(entry.is_active for entry in catalog.entries)} active",
        counted(sum(len(each.errors) for each in findings), "error"),
        counted(sum(len(each.warnings) for each in findings), "warning"),
    )
    typer.echo("\n".join([*lines, "", ", ".join(totals)]))


def _findings(catalog: "Catalog", secrets: Collection[str]) -> Iterator[_Findings]:
    """What holds for a whole API is said once, and not under each of its functions."""
    said: dict[str | None, set[str]] = defaultdict(set)
    for api in catalog.api_entries:
        unset = api.definition.function.unset(secrets) if api.definition else []
        said[api.name].update(api.labelled(api.errors + api.warnings), unset)
        state = " has errors, so its functions are inactive" if api.errors else ""
        yield _Findings(api.file, plain(f"API {api.name or 'with no name'}{state}"), api.errors, api.warnings + unset)
    for entry in catalog.entries:
        errors, warnings = (
            [text for text in texts if text not in said[entry.api]]
            for texts in (entry.errors, catalog.warnings(entry, secrets))
        )
        yield _Findings(entry.file, entry.name and f"{plain(entry.name)} {_state(entry, errors)}", errors, warnings)


def _state(entry: "Entry", own_errors: list[str]) -> str:
    if entry.is_active:
        return typer.style("is active", fg="green")
    if entry.errors or not entry.function:
        return "has errors, so it is inactive" if own_errors else "is inactive, since its API has errors"
    if entry.function.spec.removed:
        return "is off: its API no longer has it"
    if override := entry.function.curation.overridden_off_by:
        return plain(f"is off by {override}")
    if entry.file.suffix == ".py":
        return "is off (is_active=False)"
    return plain(f"is off (toolrelay enable {entry.name})")
