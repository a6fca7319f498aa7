"""The look that all figures share. Importing this imports matplotlib, which is slow."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH = 6.5  # inches: a journal's text block
DPI = 200
INK, FAINT = "#222222", "#b8b8b8"
# Okabe and Ito's colours, then Tol's muted ones: distinct to colour-blind readers too.
COLOURS = (  # noqa: SIM905
    "#0072b2 #e69f00 #009e73 #d55e00 #cc79a7 #56b4e9 #332288 #999933 #882255 #44aa99 #777777 "
    "#ddcc77 #aa4499"
).split()
_MARKERS = "osD^vPX"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "text.parse_math": False,  # a user's $ is a dollar
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.solid_capstyle": "butt",  # so that an interval ends where it should
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


@contextmanager
def styled() -> Iterator[None]:
    """Our style over matplotlib's defaults, leaving the user's settings as they were."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Sheet(Figure):
    """A figure that keeps its style when saved later, and shows in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def encoded(self, format: str) -> bytes:
        content = io.BytesIO()
        undated = {"CreationDate": None} if format == "pdf" else None
        self.savefig(content, format=format, dpi=DPI, metadata=undated)
        self.set_layout_engine(None)  # laying out again would cost as much as drawing
        return content.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.encoded("png"), {"width": round(100 * self.get_figwidth())}


def panels(count: int, height: float, across: int = 3, **shared: Any) -> tuple[Sheet, list[Axes]]:
    """`count` axes in rows, each row `height` inches high."""
    down = math.ceil(count / across)
    across = math.ceil(count / down)
    width = WIDTH if across > 1 else 0.75 * WIDTH
    figure = Sheet((width, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def look(position: int) -> dict[str, Any]:
    """The colour and marker of the algorithm at this position, the same in every figure."""
    return {"color": COLOURS[position % len(COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def clipped(name: str, most: int = 28) -> str:
    """On one line, without its middle if it is long: names tend to differ at their ends."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def wrapped(name: str, width: int) -> str:
    return textwrap.fill(clipped(name, 2 * width - 2), width)


def add_legend(figure: Figure, axes: Axes) -> None:
    """Beside the panels, with a line for each of these axes' lines."""
    lines = list(axes.get_lines())
    labels = [clipped(str(line.get_gid())) for line in lines]
    columns = math.ceil(len(lines) / 14)
    figure.set_figwidth(figure.get_figwidth() + 1.5 * (columns - 1))
    figure.legend(lines, labels, loc="outside right upper", ncols=columns)
