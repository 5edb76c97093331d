import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.support.catalog import renderer
from tests.support.strict_model import model  # noqa: F401
from toolrelay.catalog.catalog import load_catalog
from toolrelay.cli import app
from toolrelay.core import exactjson

built_once = cache(get_command)


def alone(function):
    """Its keys, with those of its API among them."""
    return {key: value for key, value in function.source.items() if key != "api"}


@dataclass
class Imported:
    code: int
    printed: str
    out: Path

    @property
    def functions(self):
        entries = load_catalog(self.out).entries if self.out.exists() else []
        assert [error for entry in entries for error in entry.errors] == []
        return {entry.name: entry.function for entry in entries}

    @property
    def function(self):
        (only,) = self.functions.values()
        return only

    @property
    def arguments(self):
        return self.function.schema["properties"]

    @property
    def written(self):
        return "".join(path.name + path.read_text() for path in self.out.iterdir())

    @property
    def api_file(self):
        (only,) = self.out.glob("_*.yaml")
        return only

    def edit_api(self, old, new):
        text = self.api_file.read_text()
        assert old in text
        self.api_file.write_text(text.replace(old, new, 1))

    def override(self, overrides):
        self.edit_api("# overrides:", f"overrides: {exactjson.text(overrides)}")

    def request(self, arguments=None, name=None):
        return renderer(alone(self.functions[name] if name else self.function))(arguments)

    def url(self, arguments=None, name=None):
        request = self.request(arguments, name)
        return f"{request.origin}{request.target}"


@pytest.fixture
def run_import(tmp_path, monkeypatch):
    """Runs the command, then sets each secret that it names to that name."""
    monkeypatch.setattr("typer.testing._get_command", built_once)  # Building the commands takes longer than an import.

    def run(*arguments, stdin=None):
        out = tmp_path / "out"
        line = ["import", *map(str, arguments), "--out", str(out)]
        result = CliRunner().invoke(app, line, input=stdin, catch_exceptions=False)
        for name in re.findall(r"TOOLRELAY_SECRET_(\w+)", result.stdout):
            monkeypatch.setenv(f"TOOLRELAY_SECRET_{name}", name)
        return Imported(result.exit_code, result.stdout, out)

    return run


@pytest.fixture
def import_paths(tmp_path, run_import):
    """Imports a document with these paths and further top-level keys."""

    def run(paths, *options, **keys):
        usual = (
            {"host": "shop.example"}
            if "swagger" in keys
            else {"openapi": "3.0.3", "servers": [{"url": "https://shop.example"}]}
        )
        file = tmp_path / "api.json"
        file.write_bytes(exactjson.dumps({"info": {"title": "Shop API"}, "paths": paths, **usual, **keys}))
        return run_import("openapi", file, *options)

    return run
