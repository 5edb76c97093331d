"""A wrapper round yaml-rs that enforces limits on depth and size.

The parser recurses without a limit, and a stack overflow there ends the process.
"""

import re
import sys
from typing import Any

import yaml_rs

from toolrelay.catalog.files.errors import LINE_END, TOO_DEEP, error_at, line_of, quote_name, scalars
from toolrelay.core.errors import ToolrelayError

ALIASES_TOO_LARGE = "Its aliases (*name) expand beyond the limit. Use fewer or smaller ones, or split the file."

_MAX_VALUES = 1_000_000
_MAX_ALIAS_CHAIN = 16
_MAX_ALIAS_MEMORY = 128 * 2**20

# Blocks nest by moving to the right, so this bounds their depth. The parser bounds brackets itself.
_DEEP_INDENT = re.compile(r"(?<![^\r\n])(?:[-?:]?[ \t]){512}")
# Reading one takes quadratic time, and Python would refuse to print it.
_HUGE_NUMBER = re.compile(r"""(?<![\w"'\ufdd4])\d[\da-fA-Fxo]{3500}""")
_PARSER_ERROR = re.compile(r"YAML parse error at line (\d+), column (\d+)\n(?:.*\n)?(.*)", re.DOTALL)
# With a document in front, the result is always a list of documents, never one document's own list.
_FIRST_DOCUMENT = "[]\n...\n"
# Stand-ins that mean nothing to the parser, from the code points that Unicode sets aside for internal use.
_INERT_STAR, _INERT_UNDERSCORE, _INERT_NOTHING = "\ufdd0", "\ufdd1", "\ufdd4"
# In YAML 1.2, 2031_01 is text, but the parser would read it as 203101.
_UNDERSCORE_IN_NUMBER = re.compile(r"_(?:(?<=[\d.]_)|(?=[\d.]))")


class UnlocatedError(ToolrelayError):
    """An error found after parsing, when line numbers are gone. One match of `suspects` is its cause."""

    def __init__(self, message: str, suspects: str) -> None:
        super().__init__(message)
        self.suspects = suspects


def repeated_key(key: str) -> UnlocatedError:
    suspects = rf"""(?<![\w*&-]){re.escape(key[:1024])}(?=["']?[ \t]*:)"""
    return UnlocatedError(f"The key {quote_name(key)} is repeated. Keep one.", suspects)


def restore_text(text: str) -> str:
    return text.replace(_INERT_STAR, "*").replace(_INERT_UNDERSCORE, "_").replace(_INERT_NOTHING, "")


def huge_numbers_as_text(text: str) -> str:
    """Such a run of digits is a key or a file in hex."""
    return _HUGE_NUMBER.sub(lambda number: _INERT_NOTHING + number[0], text)


def load_documents(text: str, *, last_key_wins: bool = False) -> list[Any]:
    """Each document as the parser gives it. Its texts still have to go through `restore_text`."""
    if deep := _DEEP_INDENT.search(text):
        raise error_at(line_of(text, deep.start()), TOO_DEEP)
    if number := _HUGE_NUMBER.search(text):
        raise error_at(line_of(text, number.start()), "A number is over the limit of 3,500 digits. Put it in quotes.")
    if sum(map(text.count, ",:-?[{")) > _MAX_VALUES:
        raise ToolrelayError(f"The file is over the limit of {_MAX_VALUES:,} YAML values. Split it into several.")
    text = _UNDERSCORE_IN_NUMBER.sub(_INERT_UNDERSCORE, text)
    if "&" not in text or "*" not in text:
        return _load(text, last_key_wins, copies=0)
    # The parser counts the values that aliases copy, but not their size. So measure first, with aliases as plain text.
    outline = _load(text.replace("*", _INERT_STAR), last_key_wins, copies=0)
    largest = max((sys.getsizeof(scalar) for document in outline for scalar in scalars(document)), default=1)
    documents = _load(text, last_key_wins, copies=min(_MAX_VALUES, _MAX_ALIAS_MEMORY // largest))
    _refuse_circular_aliases(outline, documents)
    return documents


def _load(text: str, last_key_wins: bool, copies: int) -> list[Any]:
    limits = yaml_rs.AliasLimits(max_total_replayed_events=copies, max_replay_stack_depth=_MAX_ALIAS_CHAIN)
    policy = yaml_rs.DuplicateKeyPolicy.LastWins if last_key_wins else yaml_rs.DuplicateKeyPolicy.Error
    try:
        return list(
            yaml_rs.loads(
                _FIRST_DOCUMENT + text, parse_datetime=False, alias_limits=limits, duplicate_key_policy=policy
            )
        )[1:]
    except (ValueError, TypeError, RecursionError) as error:
        raise _explain(restore_text(str(error)), text) from None


def _refuse_circular_aliases(outline: Any, expanded: Any) -> None:
    """The parser turns an alias inside its own anchor into null."""
    if isinstance(outline, dict):
        _refuse_circular_aliases(list(outline.values()), list(expanded.values()))
    elif isinstance(outline, list):
        for before, after in zip(outline, expanded, strict=True):
            _refuse_circular_aliases(before, after)
    elif isinstance(outline, str) and expanded is None:
        alias = restore_text(outline)
        message = (
            f"The alias {quote_name(alias)} stands for null, or for a value that contains it. Write the value out."
        )
        raise UnlocatedError(message, re.escape(alias) + r"(?![\w-])")


def _explain(message: str, text: str) -> ToolrelayError:
    """The parser's errors quote whole lines and values, so only the reason is passed on."""
    if message.startswith("alias "):
        return ToolrelayError(ALIASES_TOO_LARGE)
    if message.startswith("duplicate mapping key: "):
        return repeated_key(message.partition(": ")[2].strip("'\"").replace(r"\ufdd1", "_"))
    found = _PARSER_ERROR.fullmatch(message)
    if not found:
        return UnlocatedError("A tag (!!name) is unknown, or does not fit its value. Remove it.", r"!!\w+")
    lines = LINE_END.split(text.rstrip())
    line = min(int(found[1]) - _FIRST_DOCUMENT.count("\n"), len(lines))
    reason = found[3]
    if reason.startswith("recursion limit"):
        return error_at(line, TOO_DEEP)
    hint = "Indent evenly with spaces, close brackets and quotes, and quote text that holds ': ' or starts with * or @."
    if re.search(r"""(?:[:-] +|[\[,][^"']*)\{\{""", lines[line - 1][: int(found[2]) + 2][-200:]):
        hint = 'If the value holds a {{placeholder}}, quote it: "{{name}}".'
    return error_at(line, f"This is not valid YAML at column {found[2]}: {reason}. {hint}")
