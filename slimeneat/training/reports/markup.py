"""The page's building blocks. Each escapes the text that it is given."""

import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a column may be called "$x$"
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": "cycler(color=['#d9730d', '#2b6cb0', '#2f855a', '#805ad5', '#718096'])",
}
_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a202c; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, td { overflow-wrap: anywhere } h2 { margin-top: 2.5rem; border-bottom: 1px solid #e2e8f0 } p { color: #4a5568 }
svg, img { width: 100%; height: auto } table { border-collapse: collapse; margin: 1rem 0; font-size: 14px }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #edf2f7 }
td:first-child { white-space: nowrap }
"""


def page(title: str, parts: Iterable[str]) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    body = "\n".join((f"<h1>{escape(title)}</h1>", *parts))
    return f'<!doctype html>\n<html lang="en"><head>{head}<style>{_CSS}</style></head>\n<body>{body}</body></html>\n'


def heading(title: str, note: str = "") -> str:
    return f"<h2>{escape(title)}</h2>" + (paragraph(note) if note else "")


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + "".join([line("th", columns), *(line("td", row) for row in rows)]) + "</table>"


def canvas(panels: int = 1, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    figure = Figure((10, height), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
