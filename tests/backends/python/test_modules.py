"""Loading modules of Python functions, and what is said of a wrong one."""

import asyncio
import sys
import uuid

import pytest

from tests.support import function
from tests.support.catalog import write_functions
from tests.support.processes import toolrelay
from toolrelay import Client, ToolrelayError
from toolrelay.catalog.catalog import load_catalog
from toolrelay.core.settings import load_settings

IMPORT = "from toolrelay import function\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source):
        (tmp_path / f"{(name := f'm{uuid.uuid4().hex}')}.py").write_text(IMPORT + source)
        return name

    return write


def entries(*modules):
    settings = load_settings(modules=modules)
    return load_catalog(settings.functions, settings).entries


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@function(readonly=True)\ndef f(): ...", "Did you mean 'read_only'?"),
        ("@function(endpoint='/x')\ndef f(): ...", "unknown key 'endpoint'"),
        ("@function(timeout='soon')\ndef f(): ...", "'timeout' should be a number"),
        ("@function(fallback=print)\ndef f(): ...", "JSON cannot hold"),
        ("@function(approval={'when': 'amout > `1`'})\ndef f(amount: int): ...", "Did you mean 'amount'?"),
        ("@function(parameters=[{'name': 'x', 'secret': 'X'}])\ndef f(): ...", "does not take"),
        ("@function\ndef f(**more): ...", "Declare each argument"),
        ("@function\ndef f(x: 'Missing'): ...", "name 'Missing' is not defined"),
        ("import socket\n@function\ndef f(x: socket.socket): ...", "has no JSON form"),
        ("@function\ndef f(): yield", "it yields"),
    ],
)
def test_a_function_with_errors_is_the_only_one_to_fail(module, source, message):
    bad, good = entries(module(source + "\n@function\ndef good(x) -> 'Missing': ..."))
    assert (message in " ".join(bad.errors), bad.is_active, good.is_active) == (True, False, True), bad.errors


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nraise ValueError('no sk-shop-12345678')", r"ValueError in .*py, line 3: no \[redacted\]"),
        ("def (", "SyntaxError in .*py, line 2"),
        ("import absent_library", "line 2: No module named 'absent_library'"),
        ("raise SystemExit(1)", "SystemExit in .*line 2"),
        ("def f(): ...", "has no function with @function"),
    ],
)
async def test_a_module_that_cannot_be_used_is_named_with_its_line(module, monkeypatch, source, message):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", "sk-shop-12345678")
    name = module(source)
    with pytest.raises(ToolrelayError, match=f"{name}.*{message}"):
        async with Client.embedded(modules=name):
            pass
    assert [entry.name for entry in entries(name, module("@function\ndef f(): ..."))] == [None, "f"]


def test_a_module_that_another_of_its_name_hides_is_told_so(module, tmp_path):
    (tmp_path / "calendar.py").write_text(IMPORT + "@function\ndef f(): ...")
    assert "Rename" in entries("calendar")[0].errors[0]


def test_tags_and_parameters_keep_their_spelling(module):
    keys = "tags=['my_tag'], parameters={'properties': {'shop_key': {'secret': 'KEY'}}}"
    [entry] = entries(module(f"@function({keys})\ndef f(shop_key: str): ..."))
    assert (entry.errors, entry.tags, entry.function.parameters["shop_key"].secret) == ([], ["my_tag"], "KEY")


def test_a_function_that_is_only_imported_is_not_offered(module):
    admin = module("@function\ndef wipe(): ...\n@function\ndef count(): ...")
    public = module(f"from {admin} import count, wipe\n__all__ = ['count']")
    assert [entry.name for entry in entries(public)] == ["count"]
    assert sorted(entry.name for entry in entries(public, admin) if entry.is_active) == ["count", "wipe"]


def test_a_name_that_a_file_also_holds_is_an_error_for_both(module, tmp_path):
    write_functions(tmp_path / "functions", [function("f", "https://x.example")])
    assert ["is repeated" in entry.errors[0] for entry in entries(module("@function\ndef f(): ..."))] == [True, True]


@pytest.mark.slow
async def test_the_commands_take_modules_and_then_need_no_folder(module, tmp_path):
    one, two = (
        module("print('hello')\n@function\ndef add(a: int, b: int = 2): return print(a) or a + b"),
        module("def ("),
    )
    checked, listed, called, missing = await asyncio.gather(
        toolrelay("check", "--module", one, "--module", two, "--json", cwd=tmp_path),
        toolrelay("tools", "--format", "anthropic", MODULES=one, cwd=tmp_path),
        toolrelay("call", "add", '{"a": 1}', "--module", one, cwd=tmp_path),
        toolrelay("run", "--module", "absent.tools", cwd=tmp_path),
    )
    assert ([each["name"] for each in checked.json], checked.code) == (["add", None], 1)
    assert (listed.json[0]["name"], called.json) == ("add", 3)
    assert (missing.code, "absent.tools cannot be imported: it was not found" in missing.err) == (1, True)


@pytest.mark.slow
async def test_call_shows_a_developer_what_was_raised_and_why(module, tmp_path):
    name = module("@function\ndef f(): raise ValueError('no sk-shop-12345678') from KeyError('stock')")
    shown, withheld = await asyncio.gather(
        toolrelay("call", "f", "--module", name, SECRET_KEY="sk-shop-12345678", cwd=tmp_path),
        toolrelay("call", "f", "--module", name, LOG_EXCEPTIONS="false", cwd=tmp_path),
    )
    assert "no [redacted]" in shown.err and "KeyError: 'stock'" in shown.err
    assert "stock" not in shown.out + withheld.out + withheld.err
