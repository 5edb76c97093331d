"""Secrets and tokens by the thousand."""

import base64
import os
import pickle
from pathlib import Path

import pytest

from tests.support import function, parameter, until
from toolrelay.core.calls import Actor
from toolrelay.credentials import redaction, secret_files
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.credentials.redaction import Redactor
from toolrelay.credentials.secrets import SecretStore


def write_long_ago(path, text):
    path.write_text(text)
    os.utime(path, (1, 1))
    os.utime(path.parent, (1, 1))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It counts as large, and no file gets a turn: only reports and the folder's own stamp show a change."""
    monkeypatch.setattr(secret_files, "_FILES_PER_POLL", 0)
    (folder := tmp_path / "secrets").mkdir()
    for number in range(20):
        write_long_ago(folder / f"KEY_{number}", f"first-key-{number:03}")
    return folder


def settled_store(folder):
    store = SecretStore(folder)
    store.refresh()
    return store


async def seen(store, name, value):
    await until(lambda: store.refresh() or store.current.values.get(name) == value, 5)


def test_an_idle_store_reads_no_file(folder, monkeypatch):
    store = settled_store(folder)
    before = store.current
    monkeypatch.setattr(secret_files, "_FILES_PER_POLL", 10)
    monkeypatch.setattr(Path, "read_text", lambda *_: pytest.fail("a file was read"))
    store.refresh()
    assert store.current is before


async def test_each_kind_of_change_is_seen_and_old_keys_stay_redacted(folder):
    store = settled_store(folder)
    (folder / "KEY_7").write_text("other-key-007")
    await seen(store, "KEY_7", "other-key-007")
    (folder / "KEY_new").write_text("added-key-123")
    await seen(store, "KEY_new", "added-key-123")
    (folder / "KEY_3").unlink()
    await seen(store, "KEY_3", None)
    redactor = pickle.loads(pickle.dumps(CallRedactor(store.current)))
    assert redactor.redact("first-key-007 other-key-007 added-key-123 first-key-003").split() == ["[redacted]"] * 4


async def test_a_replaced_folder_is_watched_anew(folder):
    store = settled_store(folder)
    folder.rename(folder.with_name("old"))
    folder.mkdir()
    write_long_ago(folder / "KEY_1", "second-key")
    await seen(store, "KEY_1", "second-key")
    (folder / "KEY_1").write_text("third-key")
    await seen(store, "KEY_1", "third-key")


async def test_a_change_that_nothing_reports_is_found_in_its_turn(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(secret_files, "_FILES_PER_POLL", 5)
    write_long_ago(target := tmp_path / "elsewhere", "first-key")
    (folder / "LINKED").symlink_to(target)
    os.utime(folder, (1, 1))
    store = settled_store(folder)
    target.write_text("other-key")
    await seen(store, "LINKED", "other-key")


def test_keys_that_look_alike_are_all_found_without_a_search_for_each():
    keys = [f"{number:04}-production-key" for number in range(300)]
    redactor = Redactor(keys)
    redaction._pattern.cache_clear()
    assert redactor.find("a production key, " + " ".join(map(str, range(1000, 1300)))) == []
    assert redaction._pattern.cache_info().misses == 0
    for key in keys[::13]:
        assert redactor.find(f"is {key}.")
        assert redactor.find(base64.b64encode(f"u:{key}".encode()).decode())


async def test_no_tenant_reads_the_newest_tokens_of_the_others(api, in_process):
    tokens = [f"token-of-{number:04}" for number in range(150)]
    token_url = api.on("/token", *({"access_token": token} for token in tokens))
    auth = {"type": "oauth2", "tokenUrl": token_url, "clientId": "{{id}}"}
    relay = await in_process(function("f", api.on("/me", {}), parameter("id", actor="tenant"), auth=auth))
    for number in range(150):
        await relay.call(actor=Actor(f"t{number}"))
    api.on("/me", tokens[-128:])
    assert (await relay.call(actor=Actor("t0"))).json == ["[redacted]"] * 128
    assert api.requests[-1].headers["Authorization"] == f"Bearer {tokens[0]}"
