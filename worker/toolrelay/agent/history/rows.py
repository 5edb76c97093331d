"""One row of a history, whatever kind of file it is in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import CaseInsensitiveEnum
from toolrelay.core.text import shorten, suggestion

COLUMNS = ("role", "content", "tool_call_id", "name")

_BY_LETTERS = {column.replace("_", ""): column for column in COLUMNS}
_QUOTE_IT = "If that is a part of its content, put the content in double quotes."


class Role(CaseInsensitiveEnum):
    """The author of a row."""

    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


@dataclass(slots=True)
class Row:
    """One entry of a history: a message, a tool call or a tool result."""

    role: Role
    content: str
    tool_call_id: str = ""
    name: str = ""
    original: Any = field(default=None, compare=False, repr=False)
    """The provider's own message, for the signed reasoning that it wants back. It is in no file."""

    def __post_init__(self) -> None:
        self.content, self.tool_call_id, self.name = map(
            encodable, (self.content, self.tool_call_id.strip(), self.name.strip())
        )

    @property
    def is_call(self) -> bool:
        return self.role is Role.ASSISTANT and bool(self.tool_call_id)

    def cells(self) -> dict[str, str]:
        """By column. An empty id or name is left out."""
        optional = {"tool_call_id": self.tool_call_id, "name": self.name}
        return {"role": self.role.value, "content": self.content} | {
            key: cell for key, cell in optional.items() if cell
        }


def column_named(heading: str) -> str | None:
    return _BY_LETTERS.get(re.sub(r"[\s_-]+", "", heading).casefold())


def find_columns(headings: list[str]) -> dict[str, int]:
    """Each column's position. With no name of their own, role and content are the first that have no other."""
    named = [column_named(heading) for heading in headings]
    if repeated := [column for column in COLUMNS if named.count(column) > 1]:
        raise ToolrelayError(f"The column '{repeated[0]}' is repeated. Keep one.")
    positions = {column: at for at, column in enumerate(named) if column}
    free = [at for at, column in enumerate([*named, None, None]) if not column]
    role = positions.setdefault("role", free[0])
    positions.setdefault("content", next(at for at in free if at > role))
    return positions


def read_row(cells: Mapping[str, str], number: int) -> Row:
    role = cells.get("role", "").strip()
    if role.lower() not in list(Role):
        cause = f"has the role '{shorten(role, 40)}'" if role else "has no role"
        raise ToolrelayError(f"Row {number} {cause}. The roles are {', '.join(Role)}.{suggestion(role, Role)}")
    row = Row(Role(role), *(cells.get(column, "") for column in COLUMNS[1:]))
    if row.tool_call_id and row.role in (Role.USER, Role.SYSTEM):
        raise ToolrelayError(f"Row {number} is a {row.role} row with a tool_call_id. {_QUOTE_IT}")
    if row.is_call and not row.name and row.content.lstrip()[:1] not in ("{", ""):
        raise ToolrelayError(f"Row {number} has a tool_call_id, but no name and no arguments. {_QUOTE_IT}")
    return row


def encodable(text: str) -> str:
    """A lone surrogate is spelled out, so that it can be saved, and is still refused in arguments."""
    return text.encode(errors="backslashreplace").decode()
