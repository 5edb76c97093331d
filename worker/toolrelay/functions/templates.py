"""Text with placeholders, parsed once."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

_PLACEHOLDER = re.compile(r"\\\{\{|\{\{\s*+(?P<name>[^{}]++)\}\}")

_SENTINEL = "\0"
_QUOTED = re.compile(
    r"""  \\.                                        # an escaped quote opens nothing
        | " (?>(?: \\. | [^"\\] )*) "
        | (?<![\w\0]) ' (?>(?: \\. | '' | [^'\\] )*) '  # an apostrophe within or after a word is no quote,
        | (?<=\w) ' (?: \0 [^']*+ | [^'\s]*+ ) ' (?!\w)  # but the quotes of guid'…' are
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Placeholder:
    """A `{{name}}` in a template."""

    name: str
    quote: str | None = None
    """The quote mark that it stands between, if any."""


@dataclass(frozen=True, slots=True)
class Template:
    """A parsed text: a sequence of fixed texts and placeholders."""

    parts: tuple[str | Placeholder, ...]

    @classmethod
    def of(cls, parts: Iterable[str | Placeholder]) -> "Template":
        joined: list[str | Placeholder] = []
        for part in parts:
            if isinstance(part, str) and joined and isinstance(joined[-1], str):
                joined[-1] += part
            elif part:
                joined.append(part)
        return cls(tuple(joined))

    @staticmethod
    @lru_cache(maxsize=256)  # Validation reads each text of a function more than once.
    def parse(text: str) -> "Template":
        return Template.of(_parts(text)) if "{{" in text else Template((text,) if text else ())

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for part in self.parts if isinstance(part, Placeholder)]

    @property
    def sole(self) -> Placeholder | None:
        """The placeholder, if the template is nothing else."""
        return self.parts[0] if len(self.parts) == 1 and isinstance(self.parts[0], Placeholder) else None

    def filled_with(self, replacement: str) -> str:
        return "".join([part if isinstance(part, str) else replacement for part in self.parts])

    def map_text(self, change: Callable[[str], str]) -> "Template":
        return Template(tuple([change(part) if isinstance(part, str) else part for part in self.parts]))

    def partition(self, separator: str) -> tuple["Template", "Template | None"]:
        """What stands before the first separator of the fixed text, and what after it, if there is one."""
        for index, part in enumerate(self.parts):
            if isinstance(part, str) and separator in part:
                before, _, after = part.partition(separator)
                head, tail = self.parts[:index], self.parts[index + 1 :]
                return Template((*head, before) if before else head), Template((after, *tail) if after else tail)
        return self, None

    def split(self, separator: str) -> list["Template"]:
        pieces: list[list[str | Placeholder]] = [[]]
        for part in self.parts:
            first, *others = part.split(separator) if isinstance(part, str) else (part,)
            pieces[-1].append(first)
            pieces += [[other] for other in others]
        return [Template(tuple(filter(None, piece))) for piece in pieces]

    def with_quotes_marked(self, decode: Callable[[str], str] = str) -> "Template":
        """Notes the quotes that each placeholder stands between, as the API will see them after `decode`."""
        if len(self.parts) < 3:
            return self
        text = self.map_text(lambda fixed: decode(fixed).replace(_SENTINEL, " ")).filled_with(_SENTINEL)
        if "'" not in text and '"' not in text:
            return self
        quote_at = {
            at: span[0][0] for span in _QUOTED.finditer(text) if span[0][0] != "\\" for at in range(*span.span())
        }
        quotes = (quote_at.get(at) for at, character in enumerate(text) if character == _SENTINEL)
        return Template(
            tuple(part if isinstance(part, str) else replace(part, quote=next(quotes)) for part in self.parts)
        )


def placeholder_names(*texts: str | None) -> set[str]:
    return {each.name for text in texts if text for each in Template.parse(text).placeholders}


def _parts(text: str) -> Iterator[str | Placeholder]:
    position = 0
    for mark in _PLACEHOLDER.finditer(text):
        yield text[position : mark.start()]
        yield Placeholder(mark["name"].strip()) if mark["name"] else "{{"
        position = mark.end()
    yield text[position:]
