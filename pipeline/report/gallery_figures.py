"""The pictures of some cases as one figure, for a paper or a notebook."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.pipeline.report.canvas import WIDTH, Sheet, styled
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.tiles import Strip, Tile, strip
from fuzzsweep.pipeline.report.wording import clipped, short_names
from fuzzsweep.pipeline.results.results import Results

_GAP, _LINE, _LETTER = 0.04, 0.125, 0.052  # inches
_PAGE = 7.5  # inches: once the figure is this high, it takes no further case
_DPI = 300  # the most that a tile keeps


def _pixels(image: Image.Image, inches: float) -> Image.Image:
    scale = min(1, inches * _DPI / image.width)
    return image.resize([max(1, round(scale * side)) for side in image.size]).convert("RGB")


def contact_sheet(strips: Sequence[Strip], most_across: int = 8, *, errors: bool = False) -> Sheet:
    """One axes for all the tiles, in inches: an axes for each would take seconds."""
    count = max(len(each.tiles) for each in strips)
    across = math.ceil(count / math.ceil(count / most_across))
    pitch = min(WIDTH / across, 1.3 if len(strips) > 1 else 1.65)
    width, letters = pitch - _GAP, int(pitch / _LETTER)
    names = short_names((tile.title for each in strips for tile in each.tiles), 2 * letters - 4)
    figure = Sheet()
    axes = figure.add_axes((0, 0, 1, 1), autoscale_on=False)
    axes.set_axis_off()
    write: Callable[..., object] = partial(axes.text, va="top", size=8, linespacing=1)

    def paint(tile: Tile, middle: float, top: float, height: float, aspect: float) -> None:
        if image := tile.errors if errors and tile.errors else tile.image:
            half = height / aspect / 2
            extent = (middle - half, middle + half, top + height, top)
            pixels = np.asarray(_pixels(image, 2 * half))
            axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto")
        else:
            write(middle, top + height / 2, "no result", ha="center", va="center", color="grey")

    y = _GAP
    for each in strips:
        if y > _PAGE:
            break
        write(_GAP / 2, y, clipped(each.title, int(across * letters * 0.85)), size=9)
        y += 1.3 * _LINE
        height = width * min(each.aspect, 3.5)
        for start in range(0, len(each.tiles), across):
            line = each.tiles[start : start + across]
            texts = [
                f"{textwrap.fill(names[tile.title], letters)}\n{tile.score}".rstrip()
                for tile in line
            ]
            for i, (tile, text) in enumerate(zip(line, texts, strict=True)):
                paint(tile, (i + 0.5) * pitch, y, height, each.aspect)
                write((i + 0.5) * pitch, y + height + _GAP / 2, text, ha="center")
            y += height + _LINE * (1 + max(text.count("\n") for text in texts)) + _GAP
        y += _GAP
    axes.set(xlim=(0, across * pitch), ylim=(y, 0))
    figure.set_size_inches(across * pitch, y)
    return figure


def case_figure(
    results: Results, scene: int, algorithms: Sequence[str] | None, errors: bool
) -> Sheet:
    """What `Results.show` returns. A built-in method whose map was not kept is fitted again."""
    if algorithms is None:
        algorithms = Scoreboard(results, results.manifest.measure()).order
    algorithms = [algorithms] if isinstance(algorithms, str) else algorithms
    if wrong := [label for label in algorithms if label not in results.algorithms]:
        raise ValueError(unknown("algorithm", wrong[0], results.algorithms))
    prepared = results.prepared(scene)
    if errors and not prepared.case.truths:
        raise ValueError("This case has no truth to show errors against.")
    pictures = strip(results, scene, prepared, algorithms, 1024, results.label_map)
    with styled():
        return contact_sheet([pictures], 4, errors=errors)
