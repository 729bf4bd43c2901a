"""Tables for the terminal and for notebooks. Whatever is in a cell stays text in both."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

# These keep a notebook from reading dollar signs as mathematics.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
COLOURS = {"PASSED": "#1a7f37", "FAILED": "#cf222e", "INCOMPLETE": "#9a6700"}


def printable(value: object) -> str:
    """Escapes control characters, which could drive a terminal or reorder a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    verdict: str = ""  # a key of `COLOURS`, which goes before the title

    @property
    def heading(self) -> str:
        return printable(f"{self.verdict}: {self.title}" if self.verdict else self.title)

    def cells(self) -> list[list[str]]:
        return [
            ["" if c is None else printable(c) for c in row] for row in (self.headings, *self.rows)
        ]

    def text(self) -> str:
        cells = self.cells() if self.rows else []
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        return "\n".join([self.heading, *lines])

    def html(self) -> str:
        headings, *rows = self.cells()
        head, body = _html_row("th", headings), "".join(_html_row("td", row) for row in rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>" if rows else ""
        title = html.escape(printable(self.title))
        if self.verdict:
            style = f"background:{COLOURS[self.verdict]};color:white;padding:2px 8px"
            title = f'<span style="{style};border-radius:4px">{self.verdict}</span> {title}'
        return f'<div class="{_NO_MATH}"><p><b>{title}</b></p>{table}</div>'


def _html_row(tag: str, cells: list[str]) -> str:
    tagged = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{''.join(tagged)}</tr>"
