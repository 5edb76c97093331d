import os
from pathlib import Path

import pytest

from toolrelay.catalog.files import find_files, read_entries
from toolrelay.core.errors import ToolrelayError


def create(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def found(root):
    return [str(path.relative_to(root)) for path in find_files(root)]


def test_a_tree_gives_its_function_files_sorted(tmp_path):
    create(tmp_path, "z.json", "a.YAML", "a/c.yml", "a/b.Csv", "m.json/n.json", "README.md", "z.json~")
    assert found(tmp_path) == ["a/b.Csv", "a/c.yml", "a.YAML", "m.json/n.json", "z.json"]
    assert find_files(tmp_path) == sorted(find_files(tmp_path))


def test_one_file_is_a_catalog(tmp_path):
    create(tmp_path, ".one.json")
    assert find_files(tmp_path / ".one.json") == [tmp_path / ".one.json"]


def test_dot_names_are_skipped_only_below_the_root(tmp_path):
    create(tmp_path, ".root/a.json", ".root/.b.json", ".root/.git/c.json")
    assert found(tmp_path / ".root") == ["a.json"]


def test_a_kubernetes_volume_is_read_once_through_its_links(tmp_path):
    create(tmp_path, "..2031_01/a.json", "..2031_01/shop/b.json")
    (tmp_path / "..data").symlink_to("..2031_01")
    (tmp_path / "a.json").symlink_to("..data/a.json")
    (tmp_path / "shop").symlink_to("..data/shop")
    assert found(tmp_path) == ["a.json", "shop/b.json"]


def test_a_loop_of_folders_is_walked_once(tmp_path):
    create(tmp_path, "shop/a.json")
    (tmp_path / "shop/up").symlink_to("..")
    assert found(tmp_path) == ["shop/a.json"]


@pytest.mark.parametrize(("name", "target"), [("gone.json", "nowhere"), ("gone", "nowhere"), ("self", "self")])
def test_a_broken_link_is_found_and_reading_it_says_why(tmp_path, name, target):
    create(tmp_path, "z.json")
    (tmp_path / name).symlink_to(target)
    assert found(tmp_path) == [name, "z.json"]
    with pytest.raises(ToolrelayError, match="Fix this link"):
        read_entries(tmp_path / name, [])


def test_a_closed_folder_is_found_and_does_not_stop_the_rest(tmp_path, monkeypatch):
    create(tmp_path, "closed/a.json", "z.json")
    scandir = os.scandir

    def refuse_closed(folder):  # Permissions would not stop root, who runs the tests in containers.
        if Path(folder).name == "closed":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse_closed)
    assert found(tmp_path) == ["closed", "z.json"]
    with pytest.raises(ToolrelayError, match="cannot be read"):
        read_entries(tmp_path / "closed", [])


def test_a_pipe_is_refused_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    (pipe,) = find_files(tmp_path)
    with pytest.raises(ToolrelayError, match="pipe"):
        read_entries(pipe, [])


def test_a_missing_root_is_named_with_the_fix(tmp_path):
    with pytest.raises(ToolrelayError, match=r"absent: No such file.*Give the path"):
        find_files(tmp_path / "absent")
