import shlex
from pathlib import Path

from typer.testing import CliRunner

from tests.support.docs import blocks
from toolrelay.cli import app
from toolrelay.core import exactjson

OPENAPI, CURL = "docs/importing-openapi.md", "docs/importing-requests.md"


def test_the_examples_print_and_write_what_the_pages_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document, api = blocks(OPENAPI, "yaml")
    Path("shop.yaml").write_text(document)
    for page in OPENAPI, CURL:
        [session], [file] = blocks(page, "console"), blocks(page, "json")
        command, _, printed = session.partition("\n")
        assert CliRunner().invoke(app, shlex.split(command)[2:]).stdout == printed
        assert Path("functions", f"{exactjson.loads(file)['name']}.json").read_text() == file
    assert api in Path("functions/_shop.yaml").read_text()
