"""Escaping for CSV cells that a spreadsheet would read as a formula, a number or a date.

Such a cell gets a leading apostrophe, which reading takes off again.
"""

import re

_FORMULA = re.compile(r"\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_CONSTANT = re.compile(r"(?i)\s*+(?:true|false|#[a-z/0!?]+)\s*")
_NUMBER_OR_DATE = re.compile(
    r"(?i)(?=\D*+\d)(?>(?:[\d\s.,:/%$€£¥()+-]|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+|[ap]m|[etz])+)"
)
# From 12 digits on, Excel saves 1.23457E+11.
_SAFE_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")


def escape_cell(text: str) -> str:
    return f"'{text}" if _needs_escaping(text) else text


def unescape_cell(cell: str) -> str:
    """An apostrophe that `escape_cell` would not have put there is the writer's own."""
    return cell.removeprefix("'") if cell.startswith("'") and _needs_escaping(cell) else cell


def _needs_escaping(text: str) -> bool:
    """Looks behind the text's own apostrophes, so that `'=1` and `=1` get different cells."""
    bare = text.lstrip("'")
    is_value = _CONSTANT.fullmatch(bare) or (_NUMBER_OR_DATE.fullmatch(bare) and not _SAFE_INTEGER.fullmatch(bare))
    return bool(is_value or _FORMULA.match(bare))
