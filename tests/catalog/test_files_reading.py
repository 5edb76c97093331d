import csv
import io
import json
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.properties import examples
from toolrelay.catalog.files import read_entries
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError

KEYS = ["name", "description", "isActive", "active", "method", "header_error"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=examples(60))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(suffix, content):
        path = folder / f"functions.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_entries(path, KEYS)

    return read


@pytest.mark.parametrize(
    ("suffix", "text", "entries"),
    [
        ("json", '{"name": "a"}', [{"name": "a"}]),
        ("JSON", '\ufeff[{"name": "a"},\r\n7]', [{"name": "a"}, 7]),
        ("json", "[]", []),
        ("yaml", "\ufeffname: a\r\n", [{"name": "a"}]),
        ("yml", "- name: a\n- [b]\n", [{"name": "a"}, ["b"]]),
        ("yaml", "%YAML 1.2\n---\nname: a\n---\n- name: b\n- c\n---\n", [{"name": "a"}, {"name": "b"}, "c"]),
        ("yaml", "# name: a\n", []),
        ("csv", "name,method\n", []),
    ],
)
def test_a_file_holds_one_function_or_several(read, suffix, text, entries):
    assert read(suffix, text) == entries


def test_yaml_is_version_1_2(read):
    assert read("yaml", "a: [NO, on, 012, 2031-01-02, 12:30, 2031_01, _5, ~, TRUE]") == [
        {"a": ["NO", "on", 12, "2031-01-02", "12:30", "2031_01", "_5", None, True]}
    ]


def test_yaml_keys_become_text(read):
    assert read("yaml", "{200: a, true: b, null: c}") == [{"200": "a", "true": "b", "null": "c"}]


def test_merged_keys_yield_to_own_keys_and_to_earlier_merges(read):
    entries = read("yaml", "- &a {x: 1, y: 1}\n- &b {<<: *a, y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}")
    assert entries == [{"x": 1, "y": 1}, {"x": 1, "y": 2, "z": 2}, {"x": 3, "y": 1, "z": 2}]


def test_a_thousand_functions_share_one_anchor(read):
    text = "- &base {method: GET, headers: {A: b, C: d}, description: " + "word " * 200 + "}\n"
    entries = read("yaml", text + "".join(f"- {{<<: *base, name: f{n}}}\n" for n in range(1000)))
    assert entries[-1] == entries[0] | {"name": "f999"}


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize(
    "number", ["0.1", "1.10", "0.0", "-2.5e-7", "-0.12345678901234567890123456789012345", "9" * 40]
)
def test_numbers_keep_their_digits(read, suffix, number):
    (entry,) = read(suffix, f'{{"id": "0a1b2c3d-123e-4567-a456", "n": {number}}}')
    assert repr(entry["n"]) == repr(exactjson.loads(number))


@pytest.mark.parametrize(
    "text",
    [
        'name,isActive,header_error\na,TRUE,"x, y"\n',
        "\ufeffname;isActive;header_error\r\na;TRUE;x, y\r\n",
        "name\tisActive\theader_error\ra\tTRUE\tx, y",
        "sep=;\nname;isActive;header_error\na;TRUE;x, y\n",
        ' NAME , is_active ,Header Error\n a , TRUE , "x, y"\n',
        '"Shop" functions, 2031\nDescription\n\nname;isActive;header_error\na;TRUE;x, y\n',
        ',,,,,,\n,name,,isActive,header_error,method\n\n,a,,TRUE,"x, y",\n , ,,,,,,\n',
        '"name","isActive","header_error","method"\n"a","TRUE","x, y"\n',
    ],
)
def test_how_a_table_was_saved_changes_nothing(read, text):
    assert read("csv", text) == [{"name": "a", "isActive": "TRUE", "header_error": "x, y"}]


def test_unknown_columns_and_big_cells_are_passed_on(read):
    assert read("csv", "name, My Notes \na," + "x" * 500_000) == [{"name": "a", "My Notes": "x" * 500_000}]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("json", " \n", "empty"),
        ("yaml", "\ufeff", "empty"),
        ("csv", "", "empty"),
        ("txt", "{}", "End it in one of .json"),
        ("csv", b"\xef\xbb\xbfname\n\xe9", "Line 2: .*Save the file as UTF-8"),
        ("json", "{}".encode("utf-16"), "UTF-8"),
        ("yaml", "name: a".encode("utf-16-le"), "UTF-8"),
        ("json", '{"a": 1,\n"a": 2}', "Line 2: The key 'a' is repeated"),
        ("json", '{\n"a": 1,}', "Line 2: .*Remove the last comma"),
        ("json", "{}\n{}", "Line 2: .*in a list"),
        ("json", '{"a":\nNaN}', "Line 2: .*not valid JSON"),
        ("json", '{"a": "\\ud800"}', "Line 1: .*not valid JSON"),
        ("yaml", "- a: 1\n- a: 1\n  b: 2\n  a: 3\n- a: 4", "Line 4: The key 'a' is repeated"),
        ("yaml", "a_1: 1\na_1: 2", "Line 2: The key 'a_1' is repeated"),
        ("yaml", "a: 1\nb\n", "Line 2: .*not valid YAML"),
        ("yaml", "200: a\n'200': b", "Line 2: The key '200' is repeated"),
        ("yaml", "a: '{{x}}'\nb: {{y}}\nc: x {{z}}", "Line 2: .*Quote it"),
        ("yaml", "a: 1\nb: {{base}}/items", "Line 2: .*quote it"),
        ("yaml", "a:\n  - {{x}}", "Line 2: .*Quote it"),
        ("yaml", "a:\n\tb: 1", "Line 2: .*with spaces"),
        ("yaml", "a: 1\nb: [1", "Line 2: .*unclosed"),
        ("yaml", "a: 1\nb: -.inf", "Line 2: .*infinite"),
        ("yaml", "a: .NaN", "Line 1: .*NaN"),
        ("yaml", "a: 0.1\nb: 0.10000000000000000001", "Line 2: .*write this file as JSON"),
        ("yaml", "a: 1\n1.10: b", "Line 2: .*in quotes"),
        ("yaml", "a: 1\n<<: text", "Line 2: '<<' merges only mappings"),
        ("yaml", "a: &node\n  child: *node", "Line 2: .*contains it"),
        ("yaml", "a: !!str 1\nb: !!set {c}", "Line 2: .*Remove the tag"),
        ("csv", "a,b\n1,2", "No row names the columns"),
        ("csv", "title\nname,method,NAME\n", "Line 2: The column 'name' is repeated"),
        ("csv", 'name,method\n"a\nb",GET\nc,d,GET', "Line 4: This row has 3 cells"),
        ("csv", "name,,method\na,b,GET", "Line 2: Column 2 has a value but no name"),
        ("csv", 'name,method\n\n"a,GET\nb,GET\n', "Line 3: A quote"),
        ("csv", 'name,method\n"a,GET\n"b",GET\n', "Line 2: A quote"),
    ],
)
def test_an_error_is_named_with_its_line_and_fix(read, suffix, content, message):
    with pytest.raises(ToolrelayError, match=message):
        read(suffix, content)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [("json", '{"key": "hunter2" "b"}'), ("yaml", "key: hunter2: b"), ("yaml", "key: !!int hunter2")],
)
def test_a_message_does_not_quote_values(read, suffix, text):
    with pytest.raises(ToolrelayError) as error:
        read(suffix, text)
    assert "hunter2" not in str(error.value)


def test_a_file_over_16_mib_is_refused(read):
    with pytest.raises(ToolrelayError, match="16 MiB"):
        read("json", "[]" + " " * 2**24)


def test_a_table_of_endless_rows_is_refused(read):
    with pytest.raises(ToolrelayError, match="50,000 rows"):
        read("csv", "name\n" + "a\n" * 2_000_000)


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_nesting_stops_at_64(read, suffix):
    deepest = "[" * 64 + "1" + "]" * 64
    assert read(suffix, deepest) == json.loads(deepest)
    with pytest.raises(ToolrelayError, match="64 levels"):
        read(suffix, f"[{deepest}]")


def chain(links, link):
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} {link.replace('*', f'*a{n - 1}')}\n" for n in range(1, links))


READ_WITH_LITTLE_MEMORY = """
import pathlib, resource, sys
from toolrelay.core.errors import ToolrelayError
from toolrelay.catalog.files import read_entries

if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))  # The parser reserves most of it, unused.
for name in sys.argv[1:]:
    try:
        print(len(read_entries(pathlib.Path(name), [])))
    except ToolrelayError as error:
        print(error)
"""


def test_yaml_without_bounds_is_refused_by_name_in_little_memory(tmp_path):
    files = {
        chain(12, "[*,*,*,*,*,*,*,*,*]"): "aliases",
        "a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 20_000 + "]": "aliases",
        "a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 50 + "]": "aliases",
        chain(14, "[" * 60 + "*" + "]" * 60): "64 levels",
        "- " * 100_000: "64 levels",
        "[" * 100_000: "64 levels",
        "[" + "1," * 1_100_000 + "]": "1,000,000 YAML values",
        "a: " + "1" * 1_000_000: "3,500 digits",
    }
    paths = [tmp_path / f"{number}.yaml" for number in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        path.write_text(text)
    output = subprocess.check_output([sys.executable, "-c", READ_WITH_LITTLE_MEMORY, *paths], text=True)
    for message, limit in zip(output.splitlines(), files.values(), strict=True):
        assert limit in message


@seeded
@given(st.lists(st.decimals(allow_nan=False, allow_infinity=False, places=25).map(str), min_size=1, max_size=4))
def test_a_yaml_decimal_is_exact_or_refused(read, numbers):
    try:
        assert read("yaml", f"[{', '.join(numbers)}]") == [Decimal(number) for number in numbers]
    except ToolrelayError as error:
        assert "exact" in str(error)
        assert len({abs(float(number)) for number in numbers}) < len(numbers)


@seeded
@given(st.lists(st.text('ab ,;"\t\r\né', max_size=8), max_size=4), st.sampled_from(",;\t"))
def test_any_cell_that_a_spreadsheet_writes_is_read_back(read, cells, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("name", "description"), *(("f", cell) for cell in cells)])
    assert [entry.get("description", "") for entry in read("csv", table.getvalue())] == [cell.strip() for cell in cells]


PIECES = [*"[]{},:\"'\n\r\t#|?", "name", ": ", "- ", "  ", "&a ", "*a", "<<", "1.5", "!!set ", "---", "{{x}}", "\\"]


@settings(seeded, max_examples=examples(300))
@given(st.sampled_from(["json", "yaml", "csv"]), st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_json_values_or_a_message(read, suffix, text):
    try:
        entries = read(suffix, text)
    except ToolrelayError as error:
        assert len(str(error)) < 300
    else:
        assert exactjson.loads(exactjson.dumps(entries)) == entries
