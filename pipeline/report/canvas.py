"""The look that all figures share. Importing this imports matplotlib, which is slow."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fuzzsweep.pipeline.report.wording import clipped, short_names
from fuzzsweep.sweeps.measures import Measure

PANEL = 3.3  # inches: a journal's column, and about the width of a phone
WIDTH = 2 * PANEL
DPI = 200
INK, FAINT = "#222222", "#b8b8b8"
# Okabe and Ito's colours, then Tol's muted ones: distinct to colour-blind readers too.
COLOURS = (  # noqa: SIM905
    "#0072b2 #e69f00 #009e73 #d55e00 #cc79a7 #56b4e9 #332288 #999933 #882255 #44aa99 #777777 "
    "#ddcc77 #aa4499"
).split()
_MARKERS = "osD^vPX"
_STYLE: dict[Any, Any] = {
    # Like the Times of most journals, and embedded in a PDF three times as fast as DejaVu.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # which spares matplotlib a search for a free place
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
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
LINE = 0.185  # inches: a line of text
Box = tuple[float, float, float, float]  # left, top, width and height, in inches


class Margins(NamedTuple):
    """In inches."""

    left: float = 0.62
    right: float = 0.14
    top: float = 0.28
    bottom: float = 0.48


@contextmanager
def styled() -> Iterator[None]:
    """Our style over matplotlib's defaults, leaving the user's settings as they were."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Rendered(NamedTuple):
    png: bytes
    pdf: bytes
    width: float  # in inches
    height: float
    cells: Sequence[Box]


class Sheet(Figure):
    """A figure that keeps its style when saved later, and shows in a notebook without pyplot.

    Its `cells` are the panels that the page may set apart.
    """

    cells: Sequence[Box] = ()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def encoded(self, format: str) -> bytes:
        content = io.BytesIO()
        undated = {"CreationDate": None} if format == "pdf" else None
        self.savefig(content, format=format, dpi=DPI, metadata=undated)
        return content.getvalue()

    def rendered(self) -> Rendered:
        width, height = self.get_size_inches().tolist()
        return Rendered(self.encoded("png"), self.encoded("pdf"), width, height, self.cells)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.encoded("png"), {"width": round(100 * self.get_figwidth())}

    def axes_in(self, cell: Box, margins: Margins, **options: Any) -> Axes:
        """Margins are given, since a layout engine would take as long as the drawing."""
        (x, y, width, height), (across, down) = cell, self.get_size_inches()
        left, bottom = (x + margins.left) / across, 1 - (y + height - margins.bottom) / down
        inner = width - margins.left - margins.right, height - margins.top - margins.bottom
        return self.add_axes((left, bottom, inner[0] / across, inner[1] / down), **options)


def sheet(heights: Sequence[float]) -> Sheet:
    """A figure with a cell of each of these heights, two across."""
    cells, top = [], 0.0
    for start in range(0, len(heights), 2):
        row = heights[start : start + 2]
        cells += [(i * PANEL, top, PANEL, height) for i, height in enumerate(row)]
        top += max(row)
    figure = Sheet((PANEL * min(2, len(heights)), top))
    figure.cells = [(x, round(y, 3), width, round(height, 3)) for x, y, width, height in cells]
    return figure


def panels(
    count: int, height: float = 2.4, legend: Sequence[tuple[int, str]] = ()
) -> tuple[Sheet, list[Axes]]:
    """A figure of so many axes. `legend` has the position and label of each algorithm in them."""
    labels = list(short_names((label for _, label in legend), 44).values())
    across = 2 if count % 2 == 0 and all(len(label) < 17 for label in labels) else 1
    lines = math.ceil(len(legend) / across)
    figure = sheet([height] * count + ([0.3 + LINE * lines] if legend else []))
    if legend:
        x, y, _, _ = figure.cells[-1]
        corner = (x + 0.3) / figure.get_figwidth(), 1 - (y + 0.15) / figure.get_figheight()
        marks = [Line2D([], [], **look(position)) for position, _ in legend]
        figure.legend(marks, labels, loc="upper left", bbox_to_anchor=corner, ncols=across)
    return figure, [figure.axes_in(cell, Margins()) for cell in figure.cells[:count]]


def look(position: int) -> dict[str, Any]:
    """The colour and marker of the algorithm at this position, the same in every figure."""
    return {"color": COLOURS[position % len(COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def axis_name(measure: Measure, most: int = 30) -> str:
    """A metric's title, or its name where an axis has no room for that."""
    return measure.title if len(measure.title) <= most else clipped(measure.name, most)


def calm_range(low: float, high: float) -> tuple[float, float]:
    """A range around these scores, wide enough that a small difference looks small.

    It spans at least 0.1, or a tenth of the scores' size if they exceed 1.
    """
    lacking = max(0.0, 0.1 * max(1, abs(low), abs(high)) - (high - low))
    return low - lacking / 2, high + lacking / 2


def set_calm_scale(axes: Axes) -> None:
    """For axes that have scores on their vertical axis."""
    axes.set_ylim(*calm_range(*axes.get_ylim()))
    axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])  # 0.025 needs a wider margin
    axes.grid(axis="y")
