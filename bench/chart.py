"""A bar chart as plain SVG. It has no background, and its colours read on both white and black."""

from collections.abc import Mapping
from html import escape

_WIDTH, _BARS_LEFT, _MAX_BAR = 640, 125, 440
_TOP, _ROW, _BAR = 40, 34, 24
_TEXT, _OURS, _OTHERS = "#767d86", "#2f81f7", "#9aa3ad"


def bar_chart(title: str, values: Mapping[str, float], highlighted: str) -> str:
    height = _TOP + _ROW * len(values)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
        f' role="img" font-family="Helvetica, Arial, sans-serif" font-size="15" fill="{_TEXT}">',
        f"<title>{escape(title)}</title>",
        f'<text x="4" y="20" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (label, value) in enumerate(sorted(values.items(), key=lambda item: -item[1])):
        top, length = _TOP + row * _ROW, round(_MAX_BAR * value / max(values.values()))
        colour, weight = (_OURS, "bold") if label == highlighted else (_OTHERS, "normal")
        text = f'y="{top + 17}" font-weight="{weight}"'
        lines += [
            f'<text x="{_BARS_LEFT - 10}" {text} text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_BARS_LEFT}" y="{top}" width="{length}" height="{_BAR}" rx="3" fill="{colour}"/>',
            f'<text x="{_BARS_LEFT + length + 8}" {text}>{value:,.0f}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
