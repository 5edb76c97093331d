"""Edits stay inside the catalog, and undo nobody's change."""

import codecs

import pytest

from tests.support import function
from tests.support.catalog import write_functions
from toolrelay import ToolrelayError
from toolrelay.catalog.catalog import CatalogFolder, load_catalog
from toolrelay.catalog.editing import CatalogFile, FileChanged

URL = "https://api.example"


@pytest.fixture
def folder(tmp_path):
    write_functions(tmp_path / "outside", [function("other", URL)])
    root = write_functions(tmp_path / "functions", [function("f", "/f", api="shop"), function("g", URL)])
    (root / "_shop.yaml").write_text(f"api: shop\nbaseUrl: {URL}\n")
    return CatalogFolder(root)


@pytest.mark.parametrize(
    "name",
    ["../outside/functions.json", "{outside}/a.json", "link/a.json", "link.json", ".a.json", "a.py", "", "\0.json"],
)
def test_no_path_leads_out_of_the_catalog(folder, name):
    outside = folder.root.parent / "outside"
    (folder.root / "link").symlink_to(outside)
    (folder.root / "link.json").symlink_to(outside / "new.json")
    with pytest.raises(ToolrelayError, match="the catalog"):
        CatalogFile(folder, name.format(outside=outside))


def test_a_link_opens_a_function_file_and_nothing_else(folder):
    (folder.root / ".env").write_text("PASSWORD=p")
    (folder.root / "env.yaml").symlink_to(".env")
    (folder.root / "same.yaml").symlink_to("_shop.yaml")
    assert "shop" in CatalogFile(folder, "same.yaml").read().text
    with pytest.raises(ToolrelayError, match="out of the catalog"):
        CatalogFile(folder, "env.yaml")


def test_a_catalog_of_one_file_has_no_other(folder):
    single = CatalogFolder(folder.root / "functions.json")
    assert "shop" in CatalogFile(single, "functions.json").read().text
    with pytest.raises(ToolrelayError, match="one file"):
        CatalogFile(single, "_shop.yaml")


def test_a_save_needs_the_version_that_is_on_disk(folder):
    file, path = CatalogFile(folder, "more/new.yaml"), folder.root / "more/new.yaml"
    first = file.save("one", None)
    second = file.save("two", first)
    for version in (None, first):
        with pytest.raises(FileChanged):
            file.save("three", version)
    assert path.read_text() == "two"
    path.unlink()
    with pytest.raises(FileChanged):
        file.save("three", second)


def test_a_file_keeps_its_bom_and_its_line_ends(folder):
    (path := folder.root / "windows.yaml").write_bytes(codecs.BOM_UTF8 + b"a: 1\r\nb: 2\r\n")
    text, version = (file := CatalogFile(folder, path.name)).read()
    file.save(text + "c: é\n", version)
    assert text == "a: 1\nb: 2\n" and path.read_bytes() == codecs.BOM_UTF8 + "a: 1\r\nb: 2\r\nc: é\r\n".encode()


def test_a_line_break_inside_a_spreadsheets_cell_stays_as_it_is(folder):
    (path := folder.root / "sheet.csv").write_bytes(table := b'name,description\r\na,"two\nlines"\r\n')
    text, version = (file := CatalogFile(folder, path.name)).read()
    file.save(text + "b,one\n", version)
    assert path.read_bytes() == table + b"b,one\r\n"


def test_a_text_that_could_not_be_read_again_is_not_saved(folder):
    with pytest.raises(ToolrelayError, match="16 MiB"):
        CatalogFile(folder, "large.yaml").save("#" * (2**24 + 1), None)
    assert not (folder.root / "large.yaml").exists()


def test_a_draft_is_checked_against_the_other_files_and_changes_nothing(folder):
    def errors(name, text):
        return {entry.name: " ".join(entry.errors) for entry in CatalogFile(folder, name).check(text)[1]}

    served = folder.current.active["f"]
    assert "repeated" in errors("new.yaml", f"{{name: g, method: GET, endpoint: '{URL}'}}")["g"]
    assert "Line 1" in errors("new.yaml", "a: b: c")[None]
    assert (
        "matches no function"
        in errors("_shop.yaml", f"api: shop\nbaseUrl: {URL}\noverrides: {{h: {{approval: true}}}}")["f"]
    )
    assert folder.load(folder.scan()).active["f"] is served


def test_a_switch_finds_its_function_where_it_is_now(folder):
    write_functions(folder.root, [function("g", URL), function("f", "/f", api="shop")])
    CatalogFile(folder, "functions.json").switch("g", on=False)
    assert list(load_catalog(folder.root).active) == ["f"]
