"""Pictures of the results: label maps beside their image, and scatter plots for tables."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from fuzzsweep.algorithms.scoring.contingency import contingency, encode, renumbered
from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.preview import Preview
from fuzzsweep.pipeline.report.canvas import COLOURS, WIDTH, Sheet, clipped, wrapped
from fuzzsweep.pipeline.report.document import Block, Plot, decimal, noise_name, sentences, spread
from fuzzsweep.pipeline.results.inputs import Prepared, readable
from fuzzsweep.pipeline.results.results import Results

_MOST_ACROSS, _MOST_LINES, _MOST_ALGORITHMS = 10, 8, 37
_SIDE, _POINTS = 256, 1000  # of a thumbnail, and of a scatter plot
_PALETTE = (255 * to_rgba_array(COLOURS)[:, :3]).round().astype(np.uint8)
_IGNORED_GREY = 215
_MOST_MATCHED = 100  # classes: the colours have long repeated, and matching grows as a cube
Box = tuple[float, float, float, float]  # left, top, width and height, in inches


class Tile(NamedTuple):
    title: str
    colours: NDArray[np.uint8] | None  # (H, W, 3), or (N, 3) for points
    score: str = ""


class Strip(NamedTuple):
    """One case at one noise level."""

    title: str
    tiles: list[Tile]
    aspect: float  # height by width
    points: NDArray[Any] | None  # (N, 2) within the unit square, for a table
    is_volume: bool = False  # then a tile has three slices, one below the other
    remarks: tuple[str, ...] = ()  # for the legend


def matched(labels: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.intp]:
    """Each cluster under the number of the class that it is matched to, or else a new one."""
    clusters = renumbered(encode(labels).codes)
    classes = encode(np.where(truth < _MOST_MATCHED, truth, np.intp(-1)))
    overlaps = contingency(encode(clusters), classes)[:, classes.names >= 0]
    found, of_class = linear_sum_assignment(overlaps, maximize=True)
    numbers = np.full(len(overlaps), -1)
    numbers[found] = classes.names[classes.names >= 0][of_class]
    numbers[numbers < 0] = int(truth.max()) + 1 + np.arange(len(overlaps) - len(found))
    return np.where(labels < 0, -1, numbers[clusters])  # noise is grey


def _coloured(codes: NDArray[Any]) -> NDArray[np.uint8]:
    """Past the end of the palette, its colours return darker or paler."""
    turn, position = np.divmod(codes[..., None].astype(np.intp), len(_PALETTE))
    base = _PALETTE[position[..., 0]]
    shades = np.choose(turn % 3, [base, base // 2 + 127, base // 2])
    return np.where(codes[..., None] < 0, _IGNORED_GREY, shades).astype(np.uint8)


def _plane(samples: NDArray[Any]) -> NDArray[Any]:
    """Two columns as they are; of more, the first two principal components after scaling."""
    plane = samples - samples.mean(axis=0, dtype=np.float64)
    if plane.shape[1] > 2:
        plane /= np.where(plane.std(axis=0) > 0, plane.std(axis=0), 1)
        plane = np.linalg.svd(plane, full_matrices=False)[0][:, :2]
    plane = np.pad(plane, [(0, 0), (0, 2 - plane.shape[1])])
    reach = np.ptp(plane, axis=0)
    return np.asarray((plane - plane.min(axis=0) - reach / 2) / np.where(reach, reach, 1) + 0.5)


def _remarks(case: Case) -> Iterator[str]:
    bands = math.prod(case.data.shape[len(case.shape) :])
    if len(case.shape) == 3:
        yield "A volume is shown to scale by three slices, and matched on those."
    if bands > 3:
        yield "Of many bands, the last, middle and first third are red, green and blue."
    if case.units is not None or bands not in (1, 3):
        yield "Contrast is stretched."
    if case.roi is not None:
        yield "What lies outside the region is hatched."


def _strip(results: Results, scene: int, prepared: Prepared, *, with_noisy: bool) -> Strip:
    case, (_, name, noise, level) = prepared.case, results.scenes[scene]
    title = f"{name}\n{noise_name(noise, level)}" if with_noisy else name
    take: Callable[[NDArray[Any]], NDArray[Any]]
    blanked: Callable[[NDArray[np.uint8]], NDArray[np.uint8]]
    if case.form == "image":
        preview = Preview(
            case if prepared.clean is None else replace(case, data=prepared.clean), _SIDE
        )
        take, blanked, (height, width) = preview.take, preview.blanked, preview.outside.shape
        tiles = [Tile("clean" if with_noisy else "image", preview.photo())]
        if with_noisy:
            tiles.append(Tile("noisy", preview.photo(case.data)))
        strip = Strip(title, tiles, height / width, None, len(case.shape) == 3, (*_remarks(case),))
        inside = ~preview.outside
    else:
        kept = np.random.default_rng(0).permutation(len(case.data))[:_POINTS]
        take, blanked, tiles = partial(np.take, indices=kept), np.asarray, []
        strip, inside = Strip(title, tiles, 1.0, _plane(case.data[kept])), np.ones(len(kept), bool)

    def painted(codes: NDArray[Any]) -> NDArray[np.uint8]:
        colours = np.zeros((*inside.shape, 3), np.uint8)
        colours[inside] = _coloured(codes)
        return blanked(colours)

    guide = take(case.truths[0].codes)[inside] if case.truths else None
    if results.manifest.has_truth:
        tiles.append(Tile("truth", None if guide is None else painted(guide)))
    scores = results.rows.values(results.manifest.measure().name)
    for position, label in enumerate(results.algorithms[:_MOST_ALGORITHMS]):
        row = results.choices.shown.get((scene, position))
        if row is None or (labels := results.rows.kept_map(row)) is None:
            tiles.append(Tile(label, None))
            continue
        codes = take(labels)[inside]
        if codes.size:  # a thin region may fall between a thumbnail's samples
            codes = matched(codes, np.zeros_like(codes) if guide is None else guide)
        guide = codes if guide is None else guide
        score = "" if np.isnan(scores[row]) else decimal(scores[row])
        tiles.append(Tile(label, painted(codes), score))
    return strip


def _paint(axes: Axes, box: Box, strip: Strip, colours: NDArray[np.uint8] | None) -> None:
    left, top, width, height = box
    if colours is None:
        axes.text(left + width / 2, top + height / 2, "–", ha="center", va="center")
    elif strip.points is None:
        fitted = min(width, height / strip.aspect)
        x, y = left + (width - fitted) / 2, top + (height - fitted * strip.aspect) / 2
        extent = (x, x + fitted, y + fitted * strip.aspect, y)
        axes.imshow(colours, extent=extent, interpolation="none", aspect="auto")
    else:
        across, up = 0.05 + 0.9 * strip.points.T
        axes.fill(
            left + width * np.array([0, 1, 1, 0]), top + height * np.array([0, 0, 1, 1]), "#f5f5f5"
        )
        # One call for each colour: matplotlib then reuses a single marker, ten times as fast.
        for colour in np.unique(colours, axis=0):
            these = (colours == colour).all(axis=1)
            xs, ys = left + width * across[these], top + height * (1 - up[these])
            axes.plot(xs, ys, "o", color=colour / 255, ms=1.2 + width, mew=0)


def _lines(tiles: int) -> int:
    return math.ceil(tiles / _MOST_ACROSS)


def _sheet(strips: Sequence[Strip]) -> Sheet:
    """One axes for all the tiles, in inches: an axes for each would take seconds."""
    count = len(strips[0].tiles)
    across = math.ceil(count / _lines(count))
    margin, gap, text = 0.32, 0.04, 0.125
    pitch = min((WIDTH - margin) / across, 1.3)
    width, letters = pitch - gap, int(pitch / 0.056)
    figure = Sheet()
    axes = figure.add_axes((0, 0, 1, 1), autoscale_on=False)
    axes.set_axis_off()
    write: Callable[..., object] = partial(axes.text, ha="center", size=7)
    y = gap
    for strip in strips:
        height, top = width * min(max(strip.aspect, 0.6), 3.5 if strip.is_volume else 1.5), y
        for start in range(0, count, across):
            line = strip.tiles[start : start + across]
            titles = [wrapped(tile.title, letters) for tile in line]
            if headed := strip is strips[0] or across < count:
                y += text * max(title.count("\n") + 1 for title in titles) + gap
            top = top if start else y
            for i, (tile, title) in enumerate(zip(line, titles, strict=True)):
                left = margin + i * pitch
                if headed:
                    write(left + width / 2, y - gap, title, va="bottom")
                _paint(axes, (left, y, width, height), strip, tile.colours)
                if tile.score:
                    write(left + width / 2, y + height + 0.02, tile.score, va="top", size=6)
            y += height + text + gap
        room = int((y - top) / 0.047)
        name = "\n".join(clipped(part, room) for part in strip.title.split("\n")[-2:])
        write(margin / 2, (top + y - text) / 2, name, va="center", rotation=90, size=6)
    axes.set(xlim=(0, margin + across * pitch), ylim=(y, 0))
    figure.set_size_inches(margin + across * pitch, y)
    return figure


def _strips(results: Results, scenes: Sequence[int]) -> list[Strip]:
    facts = (results.manifest.facts[results.manifest.scenes[scene].recipe] for scene in scenes)
    slices = 3 if any(each.dimensions == 3 for each in facts) else 1
    most = max(2, math.ceil(_MOST_LINES // _lines(len(results.algorithms) + 3) / slices))
    shown = spread(scenes, most)
    with_noisy = any(results.manifest.scenes[scene].noise != "none" for scene in shown)
    read = readable(shown, results.prepared)  # one at a time, since a case may be large
    strips = [_strip(results, scene, each, with_noisy=with_noisy) for scene, each in read]
    columns = zip(*(strip.tiles for strip in strips), strict=True)
    filled = [any(tile.colours is not None for tile in column) for column in columns]
    if not any(filled):
        return []
    return [strip._replace(tiles=list(compress(strip.tiles, filled))) for strip in strips]


def gallery(results: Results) -> Iterator[Block]:
    manifest = results.manifest
    shown, crowded = results.choices.shown.items(), len(results.algorithms) > _MOST_ALGORITHMS
    mapped = sorted({s for (s, _), row in shown if results.rows.has_map[row]})
    if shown and not mapped:
        yield "There are no label maps to show. A run keeps them as it ends, unless told not to."
    for form, name, title in (
        ("image", "gallery", "Segmentations"),
        ("table", "scatter", "Clusters"),
    ):
        scenes = [s for s in mapped if manifest.facts[manifest.scenes[s].recipe].form == form]
        if strips := _strips(results, scenes):
            manifest = results.manifest
            guide = "truth" if manifest.has_truth else "algorithm"
            legend = sentences(
                f"Each algorithm's median trial, with its {manifest.measure().title} below.",
                f"Colours are matched to the first {guide}.",
                *dict.fromkeys(remark for strip in strips for remark in strip.remarks),
                f"At most {_POINTS:,} points; over two columns, on principal components."
                if form == "table"
                else "",
                f"These are {len(strips)} of {len(scenes):,}, at even steps."
                if len(strips) < len(scenes)
                else "",
                f"Only the first {_MOST_ALGORITHMS} algorithms are shown." if crowded else "",
            )
            yield Plot(name, title, legend, partial(_sheet, strips))
        elif scenes:
            yield f"The {form}s are not shown, because the store of cases cannot be read."
