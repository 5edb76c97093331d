"""The functions that `@function` declares in Python modules. Only a setting names a module, never a catalog's file."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from toolrelay.backends.python.declaring import DECLARATIONS
from toolrelay.catalog.validation import Entry
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.secrets import SecretStore


def has_files(settings: Settings) -> bool:
    """Beside modules, the default folder need not exist."""
    return not settings.modules or "functions" in settings.model_fields_set or settings.functions.exists()


def require_modules(settings: Settings) -> None:
    """Raises `ToolrelayError` for a module that cannot be used: unlike a file, it is never read again.

    A command calls this before its event loop starts, under which some modules cannot be imported.
    """
    for name in settings.modules:
        _load(name, settings)


def module_entries(settings: Settings) -> list[Entry]:
    """A module that cannot be used is an entry with no name."""
    entries: dict[object, Entry] = {}
    for name in settings.modules:
        from toolrelay.catalog.python_functions import check_python_function

        try:
            module = _load(name, settings)
        except ToolrelayError as error:
            entries[name] = Entry(Path(name), errors=[str(error)])
            continue
        file = Path(getattr(module, "__file__", None) or name)
        for code, keys in _declarations(module):  # One function may go by several names, and in several modules.
            entries[id(keys), id(inspect.unwrap(code))] = check_python_function(code, keys, file)
    return list(entries.values())


def _load(name: str, settings: Settings) -> ModuleType:
    if any(_declarations(module := _import(name, settings))):
        return module
    own = Path(f"{name}.py")
    if own.is_file() and own.resolve() != Path(getattr(module, "__file__", None) or "").resolve():
        raise ToolrelayError(f"{own} is hidden by a module of Python or of a library with that name. Rename it.")
    raise ToolrelayError(f"The module {name} has no function with @function. Add one, or leave it out.")


def _import(name: str, settings: Settings) -> ModuleType:
    if name.endswith(".py") or not all(name.split(".")) or not set(name).isdisjoint("/\\"):
        raise ToolrelayError(f"'{name}' is no module's name. Write it as an import does, such as myapp.tools.")
    top, here = name.partition(".")[0], Path.cwd()
    if top not in sys.modules and str(here) not in sys.path and any(map(Path.exists, (here / top, here / f"{top}.py"))):
        sys.path.insert(0, str(here))
    try:
        with redirect_stdout(sys.stderr):  # A command's standard output may be JSON, or MCP.
            return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = CallRedactor(SecretStore(settings.secrets_dir).current).redact(_describe(error, name))
        raise ToolrelayError(f"The module {name} cannot be imported: {shorten(cause, 1000)}") from None


def _describe(error: BaseException, name: str) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        return "it was not found. Run this in the folder that holds it, install it, or set PYTHONPATH."
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}, line {frame.lineno}" for frame in frames if frame.name == "<module>"]
    if isinstance(error, SyntaxError) and error.filename:
        places.append(f"{error.filename}, line {error.lineno}")
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__} in {', then '.join(places) or name}: {text}"


def _declarations(module: ModuleType) -> Iterator[tuple[Callable[..., Any], dict[str, Any]]]:
    """One that was imported from elsewhere, only to be called, is not offered by accident."""
    exported = getattr(module, "__all__", ())
    for name, code in list(vars(module).items()):
        for keys in inspect.getattr_static(code, DECLARATIONS, ()):
            if name in exported or f"{code.__module__}.".startswith(f"{module.__name__}."):
                yield code, keys
