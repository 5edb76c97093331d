import shlex
from pathlib import Path

from typer.testing import CliRunner

from tests.support.docs import blocks
from toolrelay.cli import app
from toolrelay.core import exactjson

PAGE = "docs/importing.md"


def test_the_examples_print_and_write_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document, api = blocks(PAGE, "yaml")
    Path("shop.yaml").write_text(document)
    assert len(blocks(PAGE, "console")) == 2
    for session, file in zip(blocks(PAGE, "console"), blocks(PAGE, "json"), strict=True):
        command, _, printed = session.partition("\n")
        assert CliRunner().invoke(app, shlex.split(command)[2:]).stdout == printed
        assert Path("functions", f"{exactjson.loads(file)['name']}.json").read_text() == file
    assert api in Path("functions/_shop.yaml").read_text()
