"""Tables and plots, for the terminal and as one self-contained page."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure


Part = Table | Plot | str  # a string is a paragraph


def print_tables(parts: Iterable[Part]) -> None:
    console = Console()
    for table in (part for part in parts if isinstance(part, Table)):
        grid = RichTable(*table.header, title=Text(table.title), title_justify="left", box=None)
        for row in table.rows:
            grid.add_row(*map(Text, row))
        console.print(grid, "")


def page(title: str, parts: Iterable[Part]) -> str:
    template = Template((files(__package__) / "page.html").read_text("utf-8"))
    return template.substitute(title=escape(title), body="\n".join(map(_html, parts)))


def _html(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    body = _svg(part.figure) if isinstance(part, Plot) else _html_table(part)
    return f"<h2>{escape(part.title)}</h2>\n{body}"


def _html_table(table: Table) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = "\n".join([line("th", table.header), *(line("td", row) for row in table.rows)])
    return f"<table>{rows}</table>"


def _svg(figure: Figure) -> str:
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg")
    return drawing.getvalue()[drawing.getvalue().index("<svg") :]
