import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.properties import examples
from toolrelay.catalog.files import Switch, read_entries, set_switches
from toolrelay.core.errors import ToolrelayError

KEYS = ["name", "description", "isActive", "active", "method"]
CHANGE = re.compile("«(.*?)→(.*?)»", re.DOTALL)


def set_active(path, index, active, keys):
    set_switches(path, {Switch("isActive", active): [index]}, keys)


@pytest.fixture(scope="module")
def switch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("switch")

    def switch(suffix, text, index, active):
        path = folder / f"functions.{suffix}"
        path.write_bytes(text.encode())
        set_active(path, index, active, KEYS)
        return path.read_bytes().decode()

    return switch


@pytest.mark.parametrize(
    ("suffix", "index", "text"),
    [
        ("json", 0, '\ufeff{\r\n\t"name": "é",\r\n\t"isActive" :\r\n «false→true», "n": 1.50\r\n}'),
        ("json", 0, '{"body": {"active": false}, "description": "active: false", "active": «false→true»}'),
        ("json", 1, '[{"isActive": false}, {"function": {"isActive": "«False→True»"}}, {"isActive": false}]'),
        ("json", 0, '{"function": {"name": "a"}, "isActive": «false→true»}'),
        ("yaml", 0, "# isActive: false\nname: a\nisActive:   «FALSE→TRUE»  # for now\n"),
        ("yaml", 2, "- active: false\n- active: false\n---\n'active': '«false→true»'\r\n"),
        ("yaml", 1, "[{name: a, isActive: false}, {name: b, isActive: !!bool «false→true»}]"),
        ("yaml", 1, "- &base {name: a, isActive: false}\n- <<: *base\n  isActive: «false→true»"),
        ("csv", 1, '\ufeffShop\r\nname;description;Is Active\r\n\r\na;;FALSE\r\nb;"x;""\nFALSE"; «FALSE→TRUE» \r\n'),
        ("csv", 0, '"active","name"\n"«false→true»","a"'),
        ("csv", 0, "name\tmethod\tactive\na\t\t«False→True»\n"),
    ],
)
def test_only_the_one_value_changes_either_way(switch, suffix, index, text):
    off, on = CHANGE.sub(r"\1", text), CHANGE.sub(r"\2", text)
    assert switch(suffix, off, index, True) == on
    assert switch(suffix, on, index, False) == off
    assert switch(suffix, on, index, True) == on


@pytest.mark.parametrize(
    ("suffix", "index", "text"),
    [
        ("json", 0, '{"name": "a", "active": «null→true»}'),
        ("json", 0, '{"name":"a"«→,"isActive":true»,"parameters":[{"name":"b"}]}'),
        ("json", 0, '{"function": {"name": "a"«→, "isActive": true»}}'),
        ("json", 0, '{\r\n\t"method": "GET",\r\n\t"name": "a"«→,\r\n\t"isActive": true»\r\n}'),
        ("yaml", 0, "isActive:«→ true»\nname: a\n"),
        ("yaml", 0, "name: a\nisActive:«→ true» # later\n"),
        ("yaml", 0, "name: a\nactive: «~→true»\n"),
        ("yaml", 1, "- name: a\r\n- name: b # mine«→\r\n  isActive: true»\r\n  # how\r\n  method: GET\r\n"),
        ("yaml", 0, "function:\n    name: a«→\n    isActive: true»"),
        ("yaml", 0, "«→isActive: true\n»name: >-\n  a\n"),
        ("yaml", 0, "- {name: a«→, isActive: true», method: GET}"),
        ("yaml", 1, "- &base\n  name: a\n  isActive: false\n- <<: *base\n  name: b«→\n  isActive: true»\n"),
        ("csv", 1, "name,isActive,method\na,FALSE,GET\nb,«→TRUE»,GET\n"),
        ("csv", 0, "name,method,active\na«→,,true»\n"),
        ("csv", 1, "sep=;\r\nname;method«→;isActive»\r\na;GET«→;»\r\n\r\nb«→;;true»"),
        ("csv", 0, '"name"«→,"isActive"»\n"a"«→,"true"»\n'),
    ],
)
def test_a_missing_value_is_added_in_the_style_of_the_file(switch, suffix, index, text):
    unset, on = CHANGE.sub(r"\1", text), CHANGE.sub(r"\2", text)
    assert switch(suffix, unset, index, True) == on
    assert switch(suffix, unset, index, False) == unset


@pytest.mark.parametrize(
    ("text", "index", "message"),
    [
        ("- {name: a, isActive: &on false}\n- {name: b, isActive: *on}", 0, "by hand"),
        ("- &a {name: a, isActive: false}\n- {<<: *a, name: b}", 0, "by hand"),
        ("{name: a, isActive: false, active: false}", 0, "by hand"),
        ("name: a", 1, "no longer"),
    ],
)
def test_a_switch_that_would_change_anything_else_is_refused(tmp_path, text, index, message):
    path = tmp_path / "functions.yaml"
    path.write_text(text)
    with pytest.raises(ToolrelayError, match=message):
        set_active(path, index, True, KEYS)
    assert path.read_text() == text


def test_a_link_stays_a_link_and_its_target_is_replaced_whole_with_its_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.yaml"
    target.write_text("isActive: false")
    target.chmod(0o640)
    link.symlink_to(target)
    with target.open() as reader:
        set_active(link, 0, True, KEYS)
        assert reader.read() == "isActive: false"
    assert link.is_symlink()
    assert target.read_text() == "isActive: true"
    assert target.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_one_of_a_thousand_functions_is_switched(tmp_path):
    path = tmp_path / "functions.yaml"
    path.write_text("".join(f"- name: f{n}\n  isActive: false\n  body: {{isActive: false}}\n" for n in range(1000)))
    set_active(path, 700, True, KEYS)
    assert [entry["name"] for entry in read_entries(path, KEYS) if entry["isActive"]] == ["f700"]


def test_many_functions_that_are_written_in_different_ways_are_switched_together(tmp_path):
    styles = ("- name: f{}\n  isActive: false\n", "- {{name: f{}}}\n", "- name: f{}\n")
    path = tmp_path / "functions.yaml"
    path.write_text("api: a\nfunctions:\n" + "".join(styles[n % 3].format(n) for n in range(30)))
    set_switches(path, {Switch("isActive", True): list(range(2, 31)), Switch("disabled", True): [1]}, KEYS)
    on = [{"name": f"f{n}", "isActive": True} for n in range(1, 30)]
    assert read_entries(path, KEYS)[0]["functions"] == [{"name": "f0", "isActive": False, "disabled": True}, *on]


decoys = st.sampled_from(['"isActive": false', "name: a", {"isActive": False}, [{"name": "a", "active": True}]])
functions = st.fixed_dictionaries({"name": st.just("a"), "body": decoys}, optional={"isActive": st.booleans()})


@settings(derandomize=True, database=None, deadline=None, max_examples=examples(60))
@given(st.lists(functions, min_size=1, max_size=4), st.sampled_from(["json", "yaml"]), st.data())
def test_look_alikes_are_never_switched(switch, entries, suffix, data):
    index = data.draw(st.integers(0, len(entries) - 1))
    text = json.dumps(entries, indent=data.draw(st.sampled_from([None, 2])), sort_keys=data.draw(st.booleans()))
    entries[index]["isActive"] = active = not entries[index].get("isActive")
    assert json.loads(switch(suffix, text, index, active)) == entries
