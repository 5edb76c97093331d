"""Which store the settings name, and the one that a program without them falls back to."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

from toolrelay.core.atomic import replace_file
from toolrelay.core.encryption_keys import new_key, read_keys
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import SQLITE, Settings
from toolrelay.stores.records import Records, StoreError
from toolrelay.stores.store import Store


class NoOwnStore(StoreError):
    """The error for a fallback store, in the user's data folder, whose folder or key cannot be made or read."""


def make_store(settings: Settings, *, may_fall_back: bool) -> Store | None:
    """None for the reason that `why_no_store` gives. A key of one's own is never used on a server that others share."""
    url, key = settings.store_url, settings.encryption_key
    if key:
        url = url or settings.ledger_url
    if not (url and key) and not (may_fall_back and (url or SQLITE).startswith(SQLITE)):
        return None
    if url and not url.startswith(SQLITE) and not find_spec("valkey"):
        raise ToolrelayError("A store on Valkey or Redis needs an extra. Install toolrelay with it: toolrelay[ledger].")
    return Store(partial(_open_records, url, settings.ca_file), partial(read_keys, key) if key else _own_keys)


def why_no_store(settings: Settings) -> str:
    given = {"STORE_URL": settings.store_url or settings.ledger_url, "ENCRYPTION_KEY": settings.encryption_key}
    unset = " or ".join(f"TOOLRELAY_{name}" for name, value in given.items() if not value)
    return f"it needs the store, and there is no {unset}. Set that up; `toolrelay keygen` prints a key."


def _open_records(url: str | None, ca_file: Path | None) -> Records:
    if url and not url.startswith(SQLITE):
        from toolrelay.stores.valkey_records import ValkeyRecords

        return ValkeyRecords(url, ca_file)
    from toolrelay.stores.sqlite_records import SqliteRecords

    return SqliteRecords(Path(url.removeprefix(SQLITE)) if url else _own_folder() / "store.db")


def _own_folder() -> Path:
    import platformdirs

    try:
        (folder := platformdirs.user_data_path("toolrelay")).mkdir(0o700, parents=True, exist_ok=True)
        (folder / "store.lock").touch()
    except OSError as error:
        raise _no_own_store(error) from None
    return folder


def _own_keys() -> list[bytes]:
    import filelock

    file = _own_folder() / "store.key"
    try:
        with filelock.FileLock(file.with_suffix(".lock")):
            if not file.exists():
                replace_file(file, new_key().encode(), 0o600)
        return read_keys(file.read_text(encoding="ascii"))
    except OSError as error:
        raise _no_own_store(error) from None
    except ValueError:
        raise StoreError(f"{file} holds no key. Restore it, or remove it and store.db to start afresh.") from None


def _no_own_store(error: OSError) -> NoOwnStore:
    fix = "Set TOOLRELAY_STORE_URL and TOOLRELAY_ENCRYPTION_KEY."
    return NoOwnStore(f"The store cannot be made in the user's data folder: {error.strerror}. {fix}")
