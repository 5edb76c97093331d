"""The `check`, `enable` and `disable` commands."""

from typing import TYPE_CHECKING

import typer

from toolrelay.cli.options import AsJson, CatalogPath, FunctionName, at_path, with_settings
from toolrelay.cli.terminal import counted, plain, print_json
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import suggestion

if TYPE_CHECKING:
    from toolrelay.catalog.validation import Entry
    from toolrelay.core.settings import Settings


@with_settings("functions", "secrets_dir")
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
    findings = [(entry, catalog.warnings(entry, secrets)) for entry in catalog.entries]
    if as_json:
        print_json([_as_json(entry, warnings) for entry, warnings in findings])
    elif findings:
        _show(findings)
    else:
        print(plain(f"{settings.functions} holds no functions. They go in .json, .yaml, .yml or .csv files."))
    raise typer.Exit(any(entry.errors for entry in catalog.entries))


@with_settings("functions")
def enable(settings: "Settings", name: FunctionName, path: CatalogPath = None) -> None:
    """Switch a function on, in its file."""
    _set_active(at_path(settings, path), name, active=True)


@with_settings("functions")
def disable(settings: "Settings", name: FunctionName, path: CatalogPath = None) -> None:
    """Switch a function off, in its file."""
    _set_active(at_path(settings, path), name, active=False)


def _set_active(settings: "Settings", name: str, *, active: bool) -> None:
    from toolrelay.catalog.catalog import load_catalog
    from toolrelay.catalog.exports import FILE_KEYS
    from toolrelay.catalog.files import set_active

    catalog = load_catalog(settings.functions)
    entries = [entry for entry in catalog.entries if entry.name == name]
    if not entries:
        hint = suggestion(name, catalog.by_name, "`toolrelay check` lists them, and the files that it cannot read.")
        raise ToolrelayError(f"There is no function '{name}' in {settings.functions}.{hint}")
    if active and (errors := entries[0].errors):
        raise ToolrelayError(
            "\n  ".join([f"{name} stays off until these errors in {entries[0].file} are fixed:", *errors])
        )
    for entry in entries:
        try:
            set_active(entry.file, entry.index, active, FILE_KEYS)
        except ToolrelayError as error:
            raise ToolrelayError(f"{entry.file}: {error}") from None
        print(plain(f"{name} is {'on' if active else 'off'} in {entry.file}"))


def _as_json(entry: "Entry", warnings: list[str]) -> dict[str, object]:
    return {
        "name": entry.name,
        "file": str(entry.file),
        "isActive": entry.is_active,
        "errors": entry.errors,
        "warnings": warnings,
        "undocumentedParameters": entry.undocumented,
    }


def _show(findings: "list[tuple[Entry, list[str]]]") -> None:
    lines, file = [], None
    for entry, warnings in findings:
        if entry.file != file:
            file = entry.file
            lines.append(typer.style(plain(str(file)), bold=True))
        if entry.name is not None:
            off = "has errors, so it is inactive" if entry.errors else f"is off (toolrelay enable {entry.name})"
            state = typer.style("is active", fg="green") if entry.is_active else plain(off)
            lines.append(f"  {plain(entry.name)} {state}")
        lines += [f"    {typer.style('error:', fg='red')} {plain(text)}" for text in entry.errors]
        lines += [f"    {typer.style('warning:', fg='yellow')} {plain(text)}" for text in warnings]
    totals = (
        counted(sum(entry.name is not None for entry, _ in findings), "function"),
        f"{sum(entry.is_active for entry, _ in findings)} active",
        counted(sum(len(entry.errors) for entry, _ in findings), "error"),
        counted(sum(len(warnings) for _, warnings in findings), "warning"),
    )
    typer.echo("\n".join([*lines, "", ", ".join(totals)]))
