"""Splits a command into words as a shell would, but runs and expands nothing.

`shlex` knows neither $'…' nor which dollar signs were quoted, and browsers' copies depend on both.
"""

import re
import shlex
from collections.abc import Iterator

from toolrelay.core.errors import ToolrelayError

VARIABLE = re.compile("\ufdd2(\\w+)\ufdd3")
"""How $NAME stands in a word. Unicode sets these two code points aside for internal use."""
UNNAMED = "VALUE_"

_DOLLAR = r"\$(?:(?P<name>(?:env:)?[A-Za-z_]\w*)|\{(?P<braced>\w++)[^{}]*\}|\((?>(?:[^()]|\([^()]*\))*)\))|`[^`]*`"
_DOUBLED = re.compile(r'"((?>(?:\\.|[^"\\]|"")*))"')
"""In Windows' cmd, "" between quotes is a quote. A POSIX shell would join the texts, which nobody writes twice over."""
_IN_DOUBLED = re.compile(r'["\\](?P<escaped>")|\\(?P<marked>[$`])|%(?P<name>[A-Za-z_]\w{2,})%|\$\{(?P<braced>\w+)\}')
_TOKEN = re.compile(
    rf"""  (?P<joined> \\[ \t]*\n | `[ \t]*\n )
        | (?P<end> (?<!\S)\#.* | [\n;|&] | (?<!\S)(?:\d?>|<<|<\s).* )
        | (?P<space> [^\S\n]+ )
        | \$' (?P<ansi> (?>(?:[^'\\]|\\[\s\S])*) ) '
        | ' (?P<single> [^']* ) '
        | (?= "[^"\\$]*+ ""+ (?: (?<=\{{"") | (?!\$) ) [^"]*+ "" )
          (?P<doubled> (?>(?: {_DOUBLED.pattern} [^\s'"|&]*+ )+) )
        | " (?P<double> (?>(?:\$\((?>(?:[^()]|\([^()]*\))*)\)|[^"\\]|\\[\s\S])*) ) "
        | (?P<dollar> {_DOLLAR} )
        | \\ (?P<escaped> . )
        | (?P<plain> [^\s'"\\$`;|&]+ (?>(?:&(?=\w)[^\s'"\\$`;|&]*)*) | [$`\\] )
        | (?P<unclosed> ['"] )
    """,
    re.VERBOSE,
)
_IN_DOUBLE_QUOTES = re.compile(rf'\\\n|\\(?P<escaped>["\\$`])|{_DOLLAR}')
_IN_HERE_DOCUMENT = re.compile(rf"\\\n|\\(?P<escaped>[\\$`])|{_DOLLAR}")
_ANSI_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{1,2})|([0-3]?[0-7]{1,2})|u([0-9a-fA-F]{4})|U(00(?:0\w|10)\w{4})|(.))")
_ANSI_LETTERS = dict(zip(b"abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_OPTION_FOLLOWS = re.compile(r"\n[ \t]*-")
_HERE_DOCUMENT = re.compile(
    r"""(?<=@)-["']?\s(?>(?:(?!@-|<<)[\s\S])*)<<-?[ \t]*(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
)
_CARET_FORM = re.compile(r'(?<!\S)\^(?:"|[ \t]*\n)')
_IN_CARET_FORM = re.compile(r"\^\n\n?|(?<!\S)\^[ \t]+\n|%([A-Za-z_]\w{2,})%|\^?(.)")


def as_variable(name: str) -> str:
    return f"\ufdd2{name}\ufdd3"


def commands(text: str) -> Iterator[list[str]]:
    text = re.sub("[\ufdd2\ufdd3]", "", re.sub(r"\r\n?", "\n", text))
    text = _with_here_document(text)
    if _CARET_FORM.search(text) and not re.match(r"[^\n\"]*curl \$?'", text):
        text = _IN_CARET_FORM.sub(_from_cmd, text)
    words: list[str] = []
    pieces: list[str] = []
    for token in _TOKEN.finditer(f"{text}\n"):
        kind = token.lastgroup
        if kind in ("space", "end"):
            words += ["".join(pieces)] if pieces else []
            pieces = []
            # A copy from a web page often loses its backslashes, but no command starts with an option.
            if kind == "end" and words and not _OPTION_FOLLOWS.match(text, token.start()):
                yield words
                words = []
        elif kind != "joined":
            pieces.append(_piece(token))


def _with_here_document(text: str) -> str:
    """`-d @- <<EOF`, as if the lines up to EOF stood in the place of the @-."""
    opening = _HERE_DOCUMENT.search(text)
    lines = opening and re.compile(rf"(?ms)([^\n]*)\n(.*?)\n[ \t]*{opening['end']}[ \t]*$").match(text, opening.end())
    if not opening or not lines:
        return text
    data = lines[2] if opening["quote"] else _expanded(lines[2], _IN_HERE_DOCUMENT)
    before = re.sub(r"""["']?@$""", "", text[: opening.start()])
    between = opening[0].partition("<<")[0].lstrip("-\"'")
    return f"{before}{shlex.quote(data)}{between}{lines[1]}{text[lines.end() :]}"


def _expanded(text: str, special: re.Pattern[str]) -> str:
    return special.sub(lambda part: (part["escaped"] or "") if part[0][0] == "\\" else _variable(part), text)


def _piece(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "unclosed":
            raise ToolrelayError(
                "A quote in the command is not closed. Copy all of it, or pipe it in with - as COMMAND."
            )
        case "ansi":
            return _ANSI_ESCAPE.sub(_unescaped, token["ansi"].encode()).decode(errors="replace")
        case "double":
            return _expanded(token["double"], _IN_DOUBLE_QUOTES)
        case "doubled":
            return _DOUBLED.sub(lambda quoted: _IN_DOUBLED.sub(_from_doubled, quoted[1]), token["doubled"])
        case "dollar":
            return _variable(token)
        case kind:
            return token[kind or 0]


def _from_doubled(part: re.Match[str]) -> str:
    return part["escaped"] or part["marked"] or _variable(part)


def _variable(match: re.Match[str]) -> str:
    """What a command would have printed is a variable too."""
    return as_variable((match["name"] or match["braced"] or f"{UNNAMED}{match.start()}").removeprefix("env:"))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    byte, octal, short, long, letter = escape.groups()
    if byte or octal:
        return bytes([int(byte, 16) if byte else int(octal, 8)])
    if letter:
        return bytes([_ANSI_LETTERS[letter[0]]]) if letter[0] in _ANSI_LETTERS else escape[0]
    try:
        return chr(int(short or long, 16)).encode(errors="replace")
    except ValueError:
        return escape[0]


def _from_cmd(part: re.Match[str]) -> str:
    """Without its carets, Windows' form is quoted as a POSIX shell's is."""
    if part[1]:
        return f"${{{part[1]}}}"
    if part[2] is None:
        return "\n" if part[0] == "^\n\n" else ""
    return f"\\{part[2]}" if part[2] in "$`" else part[2]
