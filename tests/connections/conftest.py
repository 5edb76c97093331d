import uuid
from contextlib import AsyncExitStack

import pytest

from tests.support.catalog import write_functions
from tests.support.oauth import CLIENT_SECRET, crm, open_provider
from toolrelay import Client
from toolrelay.core.encryption_keys import new_key


@pytest.fixture
async def provider():
    async with open_provider() as server:
        yield server


@pytest.fixture
def store(tmp_path):
    return {"store_url": f"sqlite:///{tmp_path}/store.db", "encryption_key": new_key()}


@pytest.fixture
async def open_relay(provider, store, tmp_path, monkeypatch, log):
    """Each embedded client stands for a worker. They share a store."""
    monkeypatch.setenv("TOOLRELAY_SECRET_CRM_SECRET", CLIENT_SECRET)
    async with AsyncExitStack() as stack:

        async def open_one(*entries, **settings):
            folder = write_functions(tmp_path / uuid.uuid4().hex, entries or [crm(provider.url)])
            return await stack.enter_async_context(Client.embedded(folder, reload=False, **store | settings))

        yield open_one
    assert "call.bug" not in [line["event"] for line in log]
    assert [token for token in (*provider.issued, CLIENT_SECRET) if token in str(log)] == []
