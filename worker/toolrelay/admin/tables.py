"""Tables as plain text. A cell is never wrapped or cut, so that an id can be copied and searched for."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: range) -> list[str]:
    """Its lines. The columns in `numeric` are aligned to the right."""
    cells = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def aligned(column: int, text: str) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return padding + text if column in numeric else text + padding

    return ["  ".join(aligned(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, int | float):
        return f"{value:,}"
    # A line break could forge a row, and a mark of direction reorder one.
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]
