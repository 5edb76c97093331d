"""Candidate text edits that set a switch of some functions. `activation` keeps the one that proves right."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from toolrelay.catalog.files.csv_file import FunctionTable
from toolrelay.catalog.files.csv_records import CsvRecord
from toolrelay.catalog.files.errors import LINE_END

_KEY = re.compile(
    r"""(?P<quote>["']?)\b(?P<key>isActive|active|disabled|removed|name)(?P=quote)(?P<colon>\s*:)(?P<gap>[ \t]*)"""
)
_VALUE = re.compile(r"""\s*(?:[&!]\S*\s+)*(?:["'] *)?(?P<word>[\w~*.-]*)["']?""")


class Switch(NamedTuple):
    """A key that is true or false, and the value that it is to have."""

    key: str
    value: bool

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.key, "active") if self.key == "isActive" else (self.key,)

    def text(self, like: str = "") -> str:
        word = "true" if self.value else "false"
        if like in ("TRUE", "FALSE"):
            return word.upper()
        return word.title() if like in ("True", "False") else word


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def mapping_edits(text: str, switch: Switch, keys_of_functions: Callable[[str], list[list[str]]]) -> Iterator[str]:
    """For JSON and YAML. `keys_of_functions` parses a text, and gives the keys that each function has in it."""
    # With each key labelled by its offset, one parse tells which of a thousand alike are a function's.
    labelled = _KEY.sub(lambda key: key[0].replace(key["key"], f"{key['key']}@{key.start()}"), text)
    candidates = [_candidates(text, switch, keys) for keys in keys_of_functions(labelled)]
    return (_spliced(text, splices) for splices in zip(*candidates, strict=False))


def _candidates(text: str, switch: Switch, labels: list[str]) -> Iterator[_Splice]:
    offsets = [int(label[1]) for key in labels if (label := re.fullmatch(r"\w+@(\d+)", key))]
    found = [key for offset in offsets if (key := _KEY.match(text, offset))]
    for key in found:
        if key["key"] in switch.spellings:
            yield from _changes(text, key, switch)
    for key in found:
        if key["key"] == "name":
            yield from _additions(text, key, switch)


def _changes(text: str, key: re.Match[str], switch: Switch) -> Iterator[_Splice]:
    if (value := _VALUE.match(text, key.end())) and value[0].strip():
        yield _Splice(*value.span("word"), switch.text(like=value["word"]))
    yield _insertion(key.end("colon"), " " + switch.text())  # YAML's null may be nothing at all.


def _additions(text: str, name: re.Match[str], switch: Switch) -> Iterator[_Splice]:
    """The switch goes next to the name, and copies its layout."""
    pair = f"{name['quote']}{switch.key}{name['quote']}{name['colon']}{name['gap']}{switch.text()}"
    margin = text[max(text.rfind(end, 0, name.start()) for end in "\r\n") + 1 : name.start()]
    line_end = LINE_END.search(text, name.end()) or LINE_END.search(text)
    new_line = (line_end[0] if line_end else "\n") + re.sub(r"\S", " ", margin)
    if value := _VALUE.match(text, name.end()):  # between braces
        yield _insertion(value.end(), "," + (name["gap"] if margin.strip() else new_line) + pair)
    end_of_line = line_end.start() if line_end and line_end.start() >= name.end() else len(text)
    yield _insertion(end_of_line, new_line + pair)  # in a block
    yield _insertion(name.start(), pair + new_line)  # in a block where the name takes several lines


def table_edits(text: str, switch: Switch, table: FunctionTable, indexes: list[int]) -> Iterator[str]:
    rows = [table.rows[index] for index in indexes]
    for key in switch.spellings:
        if key in table.columns:
            yield _spliced(text, (_filled_cell(text, switch, table, row, table.columns.index(key)) for row in rows))
    yield _spliced(text, _added_column(text, switch, table, rows))


def _filled_cell(text: str, switch: Switch, table: FunctionTable, row: CsvRecord, column: int) -> _Splice:
    examples = (other.cells[column] for other in (row, *table.rows) if column < len(other.cells))
    word = switch.text(like=next(filter(None, examples), ""))
    separator = re.escape(table.separator)
    cells_before = rf'(?:(?> *"(?>(?:[^"]+|"")*)"|[^{separator}]*){separator}){{{column}}}'
    cell = re.compile(rf'{cells_before} *(?:" *)?(?P<word>[^\s"{separator}]*)').match(text, row.start, row.end)
    if cell:
        return _Splice(*cell.span("word"), word)
    return _insertion(row.end, table.separator * (column + 1 - len(row.cells)) + word)


def _added_column(text: str, switch: Switch, table: FunctionTable, rows: list[CsvRecord]) -> Iterator[_Splice]:
    quote = '"' if text.endswith('"', 0, table.header.end) else ""
    words = {table.header.number: switch.key} | {row.number: switch.text() for row in rows}
    for row in (table.header, *table.rows):
        separators = table.separator * (len(table.columns) + 1 - len(row.cells))
        yield _insertion(row.end, f"{separators}{quote}{words.get(row.number, '')}{quote}")


def _insertion(offset: int, text: str) -> _Splice:
    return _Splice(offset, offset, text)


def _spliced(text: str, splices: Iterable[_Splice]) -> str:
    pieces, done = [], 0
    for splice in sorted(set(splices)):  # Functions that share a YAML anchor share its splice.
        pieces += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join(pieces) + text[done:]
