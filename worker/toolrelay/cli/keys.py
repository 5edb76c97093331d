"""The `keygen` and `rekey` commands."""

from typing import TYPE_CHECKING

from toolrelay.cli.options import STORE, with_settings
from toolrelay.cli.terminal import counted, run_async
from toolrelay.core.errors import ToolrelayError

if TYPE_CHECKING:
    from toolrelay.core.settings import Settings
    from toolrelay.stores.store import Store


def keygen() -> None:
    """Print a new key for TOOLRELAY_ENCRYPTION_KEY."""
    from toolrelay.core.encryption_keys import new_key

    print(new_key())


@with_settings(*STORE, "ledger_url", "ca_file")
def rekey(settings: "Settings") -> None:
    """Encrypt the store's records with the first of its keys, so that the others can be dropped."""
    from toolrelay.stores.opening import make_store, why_no_store

    if not (store := make_store(settings, may_fall_back=False)):
        raise ToolrelayError(f"Nothing was changed: {why_no_store(settings)}")
    opened, unreadable = run_async(_rekey(store))
    print(f"{counted(opened, 'record')} under the first key.")
    if unreadable:
        raise ToolrelayError(f"None of the keys opens {counted(unreadable, 'record')}. Add the key that was used.")


async def _rekey(store: "Store") -> tuple[int, int]:
    try:
        return await store.rekey()
    finally:
        await store.close()
