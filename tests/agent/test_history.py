import codecs
import csv
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.properties import examples
from toolrelay import ToolrelayError
from toolrelay.agent.history import History, Role, Row, steps_of
from toolrelay.agent.history.cell_escaping import escape_cell, unescape_cell
from toolrelay.agent.history.csv_table import CsvTable
from toolrelay.agent.history.json_table import JsonTable

GREETING = [Row(Role.USER, "Hello, there"), Row(Role.ASSISTANT, "Hi")]
EXCHANGE = [Row(Role.ASSISTANT, '{"id": 7}', "call_1", "getProduct"), Row(Role.TOOL, "Teapot", "call_1", "getProduct")]
AT_RISK = ["=1+1", "+49 30", "- a list", "@home", "\tx", " =1", "007", "12345678901234567890", "4.50", "1e5", "1/2"]
AT_RISK += ["2024-01-02", "March 5", "12:30 pm", "50%", "true", "#N/A", "'=1", "''007"]

texts = st.text() | st.text("'=+-@\t\r\n\0 ,;|\"0123456789\ufeffa") | st.sampled_from(["role", "content", *AT_RISK])


def saved(tmp_path, text, name="chat.csv"):
    (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        'role,content\nuser,"Hello, there"\nassistant,Hi\n',
        "\ufeffRole;Content;Tool Call ID;Name\r\nUSER;Hello, there;;\r\n;;;\r\n\r\n Assistant ;Hi;;",
        "sep=;\nrole;content\nuser;Hello, there\nassistant;Hi\n",
        "role\tcontent\ruser\tHello, there\rassistant\tHi\r",
        'role, content\nuser, "Hello, there"\nassistant, Hi\n',
        'Support chat,,\nUser,Ada,\n,,\nwhen,content,role\n1,"Hello, there",user\n2,Hi,assistant\n',
        'Speaker,Message,Note\nuser,"Hello, there",first\nassistant,Hi,\n',
        'id,role,text\n1,user,"Hello, there"\n2,assistant,Hi\n',
        'user,"Hello, there"\nassistant,Hi',
        "My chat;;\nuser;Hello, there;first\nassistant;Hi;\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved_and_takes_calls(tmp_path, text):
    history = History(path := saved(tmp_path, text))
    assert history.rows == GREETING
    history.append(*EXCHANGE)
    assert History(path).rows == GREETING + EXCHANGE


@pytest.mark.parametrize(
    "entries",
    [
        [{"role": "user", "content": "Hello, there", "at": 1.10}, {"Content": "Hi", "ROLE": "Assistant", "name": None}],
        [{"who": "user", "said": "Hello, there"}, ["assistant", "Hi"]],
        [{"role": "user", "content": [{"type": "text", "text": "Hello, there"}]}, ["assistant", "Hi"]],
    ],
)
def test_json_rows_are_read_and_what_stood_there_stays(tmp_path, entries):
    history = History(path := saved(tmp_path, json.dumps(entries, indent=4), "chat.JSON"))
    history.append(*EXCHANGE)
    assert History(path).rows == GREETING + EXCHANGE
    assert json.loads(path.read_text())[:2] == entries


def test_a_saved_list_of_openai_messages_is_a_history():
    call = {"id": "call_1", "type": "function", "function": {"name": "getProduct", "arguments": '{"id": 7}'}}
    messages = [{"role": "assistant", "tool_calls": [call]}, EXCHANGE[1].cells()]
    assert steps_of(History(messages).rows) == steps_of(EXCHANGE)


def test_the_owners_title_columns_separator_and_line_ends_survive_an_append(tmp_path):
    before = "\ufeffMy chat;;\r\nNote;Role;Content\r\n=A1;user;Hi\r\n"
    History(path := saved(tmp_path, before)).append(Row(Role.ASSISTANT, "a;b"))
    assert path.read_bytes().decode() == before + ';assistant;"a;b"\r\n'
    History(path).append(EXCHANGE[1])
    assert path.read_bytes().decode().split("\r\n")[:3] == [
        "\ufeffMy chat;;",
        "Note;Role;Content;tool_call_id;name",
        "=A1;user;Hi",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("role,content\nuser,Hi\n\nnarrator,Once\n", "Row 4 has the role 'narrator'"),
        ('role,content\nuser,"a\nb"\nasistant,x\n', "Row 3 has the role 'asistant'.*Did you mean 'assistant'"),
        ("human,Hello\nassistant,Hi\n", "Row 1 has the role 'human'"),
        ("narrator,Once upon a time.\nuser,Hi\n", "Row 1 has the role 'narrator'"),
        ("Speaker,Text\nnarrator,Hello\nuser,Hi\n", "Row 2 has the role 'narrator'"),
        ("message,role\nHi,user\n", "Row 1 names no column for the content"),
        ("role,content\n,Hi\n", "Row 2 has no role"),
        ("role,content\nuser,Hello, there\n", "Row 2 has more cells"),
        ("user,Hello, there\n", "Row 1 has more cells"),
        ("role,content,tool_call_id\nuser,Hello, there\n", "Row 2 is a user row with a tool_call_id"),
        ("role,content,tool_call_id\nassistant,Hello, there\n", "Row 2 has a tool_call_id, but no name"),
        ('role,content\nuser,"Hello\n', "Row 2: A quote in this row is not closed"),
        ("role,content,Content\n", "'content' is repeated"),
        ("just a line\n", "No row has a role and a content"),
        ("role,content\nuser,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_named_with_its_row(tmp_path, text, cause):
    with pytest.raises(ToolrelayError, match=f"chat.csv: .*{cause}"):
        History(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '[{"role": "user", "content": "a"}, {"role": "robot"}]', "Row 2 has the role 'robot'"),
        ("a.json", '{"messages": []}', "should hold a list"),
        ("a.json", "[7]", "Row 1 should be an object"),
        ("a.json", '[{"role": "user",\n', "Line 1: This is not valid JSON"),
        ("a.xlsx", "", "should end in .csv or .json"),
    ],
)
def test_other_bad_files_say_what_is_wrong(tmp_path, name, text, cause):
    with pytest.raises(ToolrelayError, match=cause):
        History(saved(tmp_path, text, name))


@pytest.mark.parametrize("text", AT_RISK)
def test_what_a_spreadsheet_would_compute_or_convert_is_written_as_text(text):
    assert escape_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["Hello", "42", "'Tis so", "3 teapots", '{"a": -1}', "May I?", ""])
def test_other_text_is_left_as_it_is(text):
    assert escape_cell(text) == unescape_cell(text) == text


@settings(max_examples=examples(100))
@given(st.lists(texts, min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_text_reads_back_unchanged_also_after_another_program_saved_it(contents, separator):
    rows = [Row(Role.TOOL, content, "-1", "f") for content in contents]
    assert JsonTable(JsonTable("").with_rows(rows)).rows() == rows
    written = CsvTable("").with_rows(rows)
    assert CsvTable(written).rows() == rows
    csv.writer(again := io.StringIO(), delimiter=separator).writerows(csv.reader(io.StringIO(written, newline="")))
    assert CsvTable(again.getvalue()).rows() == rows


def test_a_table_gets_the_mark_that_excel_needs_once_it_is_more_than_ascii(tmp_path):
    history = History(path := tmp_path / "chat.csv")
    history.append(Row(Role.USER, "Tea"))
    assert path.read_bytes() == b"role,content,tool_call_id,name\r\nuser,Tea,,\r\n"
    history.append(Row(Role.ASSISTANT, "Thé \ud83d"))
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert History(path).rows == history.rows


def test_a_write_that_fails_leaves_the_old_table_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    history = History(path := saved(tmp_path, "user,Hi\n"))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ToolrelayError, match="No space left"):
        history.append(*EXCHANGE)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("user,Hi\n", [path])


def test_a_new_history_is_private_and_an_old_one_keeps_its_mode_and_link(tmp_path):
    History(path := tmp_path / "chat.csv").append(GREETING[0])
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o664)
    (link := tmp_path / "link.csv").symlink_to(path)
    History(link).append(GREETING[1])
    assert (link.is_symlink(), path.stat().st_mode & 0o777, History(path).rows) == (True, 0o664, GREETING)


def test_writers_side_by_side_lose_no_row(tmp_path):
    path = tmp_path / "chat.csv"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: History(path).append(Row(Role.USER, str(number))), range(20)))
    assert sorted(int(row.content) for row in History(path).rows) == list(range(20))


def test_results_find_their_calls_by_id_then_name_then_order():
    calls = [Row(Role.ASSISTANT, "{}", *keys) for keys in (("0", "a"), ("0", "b"), ("1", "c"), ("2", "d"))]
    results = [
        Row(Role.TOOL, "B", "0", "b"),
        Row(Role.TOOL, "D", "", "d"),
        Row(Role.TOOL, "A", "0"),
        Row(Role.TOOL, "C"),
    ]
    steps = steps_of([calls[0], Row(Role.USER, "Go on"), *calls, *results])
    assert [[each.result for each in step.exchanges] for step in steps] == [[None], [], ["A", "B", "C", "D"]]
