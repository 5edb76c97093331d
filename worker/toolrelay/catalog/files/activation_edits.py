"""Candidate text edits that enable or disable one function. `activation` keeps the one that proves right."""

import re
from collections.abc import Callable, Iterator

from toolrelay.catalog.files.csv_file import FunctionTable
from toolrelay.catalog.files.csv_records import CsvRecord
from toolrelay.catalog.files.errors import LINE_END

ACTIVE_KEYS = ("isActive", "active")

_KEY = re.compile(r"""(?P<quote>["']?)\b(?P<key>isActive|active|name)(?P=quote)(?P<colon>\s*:)(?P<gap>[ \t]*)""")
_VALUE = re.compile(r"""\s*(?:[&!]\S*\s+)*(?:["'] *)?(?P<word>[\w~*.-]*)["']?""")


def mapping_edits(text: str, active: bool, keys_of_function: Callable[[str], list[str]]) -> Iterator[str]:
    """For JSON and YAML. `keys_of_function` parses a text, and gives the keys that the function has in it."""
    # With each key labelled by its offset, one parse tells which of a thousand alike are this function's.
    labelled = _KEY.sub(lambda key: key[0].replace(key["key"], f"{key['key']}@{key.start()}"), text)
    offsets = [int(label[1]) for key in keys_of_function(labelled) if (label := re.fullmatch(r"\w+@(\d+)", key))]
    found = [key for offset in offsets if (key := _KEY.match(text, offset))]
    for key in found:
        if key["key"] in ACTIVE_KEYS:
            yield from _changes(text, key, active)
    for key in found:
        if key["key"] == "name":
            yield from _additions(text, key, active)


def _changes(text: str, key: re.Match[str], active: bool) -> Iterator[str]:
    if (value := _VALUE.match(text, key.end())) and value[0].strip():
        yield _splice(text, *value.span("word"), _boolean_text(active, like=value["word"]))
    yield _insert(text, key.end("colon"), " " + _boolean_text(active))  # YAML's null may be nothing at all.


def _additions(text: str, name: re.Match[str], active: bool) -> Iterator[str]:
    """The switch goes next to the name, and copies its layout."""
    pair = f"{name['quote']}{ACTIVE_KEYS[0]}{name['quote']}{name['colon']}{name['gap']}{_boolean_text(active)}"
    margin = text[max(text.rfind(end, 0, name.start()) for end in "\r\n") + 1 : name.start()]
    line_end = LINE_END.search(text, name.end()) or LINE_END.search(text)
    new_line = (line_end[0] if line_end else "\n") + re.sub(r"\S", " ", margin)
    if value := _VALUE.match(text, name.end()):  # between braces
        yield _insert(text, value.end(), "," + (name["gap"] if margin.strip() else new_line) + pair)
    end_of_line = line_end.start() if line_end and line_end.start() >= name.end() else len(text)
    yield _insert(text, end_of_line, new_line + pair)  # in a block
    yield _insert(text, name.start(), pair + new_line)  # in a block where the name takes several lines


def table_edits(text: str, active: bool, table: FunctionTable, index: int) -> Iterator[str]:
    for key in ACTIVE_KEYS:
        if key in table.columns:
            yield _fill_cell(text, active, table, table.rows[index], table.columns.index(key))
    yield _add_column(text, active, table, table.rows[index])


def _fill_cell(text: str, active: bool, table: FunctionTable, row: CsvRecord, column: int) -> str:
    examples = (other.cells[column] for other in (row, *table.rows) if column < len(other.cells))
    word = _boolean_text(active, like=next(filter(None, examples), ""))
    separator = re.escape(table.separator)
    cells_before = rf'(?:(?> *"(?>(?:[^"]+|"")*)"|[^{separator}]*){separator}){{{column}}}'
    cell = re.compile(rf'{cells_before} *(?:" *)?(?P<word>[^\s"{separator}]*)').match(text, row.start, row.end)
    if cell:
        return _splice(text, *cell.span("word"), word)
    return _insert(text, row.end, table.separator * (column + 1 - len(row.cells)) + word)


def _add_column(text: str, active: bool, table: FunctionTable, target: CsvRecord) -> str:
    quote = '"' if text.endswith('"', 0, table.header.end) else ""
    words = {table.header.number: ACTIVE_KEYS[0], target.number: _boolean_text(active)}
    pieces, done = [], 0
    for row in (table.header, *table.rows):
        separators = table.separator * (len(table.columns) + 1 - len(row.cells))
        pieces += [text[done : row.end], separators, quote, words.get(row.number, ""), quote]
        done = row.end
    return "".join(pieces) + text[done:]


def _boolean_text(active: bool, like: str = "") -> str:
    word = "true" if active else "false"
    if like in ("TRUE", "FALSE"):
        return word.upper()
    return word.title() if like in ("True", "False") else word


def _splice(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def _insert(text: str, offset: int, new: str) -> str:
    return _splice(text, offset, offset, new)
