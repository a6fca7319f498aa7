"""Draws one case: its image, its truth, and each algorithm's labels and errors."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from scipy.optimize import linear_sum_assignment

from fuzzsweep.datasets.case import Case, Truth
from fuzzsweep.datasets.preview import Preview
from fuzzsweep.pipeline.report.canvas import COLOURS
from fuzzsweep.pipeline.report.wording import decimal
from fuzzsweep.pipeline.results.inputs import Prepared
from fuzzsweep.pipeline.results.results import Results

POINTS = 1000  # of a scatter plot
_PLOT_SIDE, _RADIUS = 256, 3  # pixels
_MOST_MATCHED = 100  # classes: the colours have long repeated, and matching grows as a cube
_MOST_COUNTED = 200_000  # samples, in matching

# A tile's pixels are positions in one palette: four marks, then the clusters' colours, which return
# paler and darker when they run out, and then a tint of each for a sample that is labelled rightly.
_WHITE, _HATCH, _UNKNOWN, _WRONG, _FIRST = range(5)
_HUES = np.array([ImageColor.getrgb(colour) for colour in COLOURS])
_SHADES = np.vstack([_HUES, _HUES // 2 + 127, _HUES // 2])
_MARKS = [(255, 255, 255), (200, 200, 200), (215, 215, 215), (204, 0, 0)]
_PALETTE = np.vstack([_MARKS, _SHADES, _SHADES // 5 + 200]).astype(np.uint8).tobytes()


class Tile(NamedTuple):
    title: str
    image: Image.Image | None
    errors: Image.Image | None = None
    score: str = ""


class Strip(NamedTuple):
    """One case at one noise level."""

    title: str
    tiles: list[Tile]
    aspect: float  # height by width
    remarks: tuple[str, ...]  # for the legend


def matching(labels: NDArray[Any], truth: NDArray[Any], clusters: int) -> NDArray[np.intp]:
    """For each cluster, the number of the class that it is matched to, or else a new one."""
    is_scored = (truth >= 0) & (truth < _MOST_MATCHED)
    classes = int(truth[is_scored].max(initial=-1)) + 1
    pairs = labels[is_scored].astype(np.intp) * classes + truth[is_scored]
    overlaps = np.bincount(pairs, minlength=clusters * classes).reshape(clusters, classes)
    used = np.flatnonzero(np.bincount(labels, minlength=clusters))
    found, of_class = linear_sum_assignment(overlaps[used], maximize=True)
    numbers = np.full(clusters, -1)
    numbers[used[found]] = of_class
    left = sorted(np.flatnonzero(numbers < 0), key=set(used).__contains__, reverse=True)
    numbers[left] = int(truth.max()) + 1 + np.arange(len(left))
    return numbers


def _plane(samples: NDArray[Any]) -> NDArray[Any]:
    """Two columns as they are; of more, the first two principal components. From 0 to 1."""
    plane = samples - samples.mean(axis=0, dtype=np.float64)
    if plane.shape[1] > 2:
        plane /= np.where(plane.std(axis=0) > 0, plane.std(axis=0), 1)
        plane = np.linalg.svd(plane, full_matrices=False)[0][:, :2]
    plane = np.pad(plane, [(0, 0), (0, 2 - plane.shape[1])])
    reach = np.ptp(plane, axis=0)
    return np.asarray((plane - plane.min(axis=0) - reach / 2) / np.where(reach, reach, 1) + 0.5)


class Scatter:
    """Shows a table's samples as dots, in the way that `Preview` shows an image's as pixels."""

    def __init__(self, case: Case) -> None:
        kept = np.random.default_rng(0).permutation(len(case.data))[:POINTS]
        x, y = np.rint(_PLOT_SIDE * (0.05 + 0.9 * _plane(case.data[kept]))).astype(np.intp).T
        offsets = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].reshape(2, -1)
        down, right = offsets[:, np.hypot(*offsets) < _RADIUS + 0.3]
        self._samples = np.full((_PLOT_SIDE, _PLOT_SIDE), -1)
        self._samples[_PLOT_SIDE - y[:, None] + down, x[:, None] + right] = kept[:, None]
        self.outside = self._samples < 0

    def take(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(array[self._samples])

    def blanked(self, colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """With a frame that is as grey as an image's hatching."""
        inner = np.where(self.outside[..., None], np.uint8(255), colours)[2:-2, 2:-2]
        return np.pad(inner, [(2, 2), (2, 2), (0, 0)], constant_values=200)


def _remarks(case: Case) -> Iterator[str]:
    if case.form != "image":
        yield f"At most {POINTS:,} points; of over two columns, the first principal components."
        return
    bands = math.prod(case.data.shape[len(case.shape) :])
    if len(case.shape) == 3:
        yield "A volume is shown to scale by three slices."
    if bands > 3:
        yield "Of many bands, the last, middle and first third are red, green and blue."
    if case.units is not None or bands not in (1, 3):
        yield "Contrast is stretched."
    if case.roi is not None:
        yield "What lies outside the region is hatched."


def _title(results: Results, scene: int) -> str:
    dataset, case, noise, level = results.scenes[scene]
    is_one_of_several = dataset != case and len(results.scenes.unique("dataset")) > 1
    name = f"{dataset}, {case}" if is_one_of_several else case
    return str(name) if noise == "none" else f"{name}, {noise} {level:g}"


def class_colours(results: Results, scene: int) -> NDArray[np.intp]:
    """The colours' order for this scene, so that a class has one colour throughout its dataset."""
    own, colours = results.manifest.scenes[scene], np.arange(len(_SHADES))
    names = results.manifest.facts[own.recipe].class_names
    fullest = results.rows.fullest_classes[own.dataset]
    every = list(dict.fromkeys([*fullest, *names]))
    if len(every) > len(colours):
        return colours
    order = [*map(every.index, names), *range(len(every), len(colours)), *range(len(every))]
    return np.array(list(dict.fromkeys(order)))


def strip(
    results: Results,
    scene: int,
    prepared: Prepared,
    algorithms: Sequence[str],
    side: int,
    map_of: Callable[[int], NDArray[Any] | None],
) -> Strip:
    """Each algorithm's median trial, at most `side` pixels wide and high.

    `map_of` gives the labels of the fit in some row, if they can be had.
    """
    case, manifest, tiles = prepared.case, results.manifest, []
    view: Preview | Scatter
    if case.form == "image":
        view = Preview(case if prepared.clean is None else replace(case, data=prepared.clean), side)
        tiles.append(Tile("image", Image.fromarray(view.photo(case.data))))
    else:
        view = Scatter(case)
    is_white = view.blanked(np.zeros((*view.outside.shape, 3), np.uint8))[..., 0] == 255
    ground = np.where(is_white, _WHITE, _HATCH).astype(np.uint8)

    def painted(positions: NDArray[Any]) -> Image.Image:
        image = Image.fromarray(np.where(view.outside, ground, positions.astype(np.uint8)))
        image.putpalette(_PALETTE)
        return image

    def counted(labels: NDArray[Any]) -> NDArray[Any]:
        inside = case.gather(labels)
        return inside[:: len(inside) // _MOST_COUNTED * 2 + 1]

    palette = (_FIRST + class_colours(results, scene)).astype(np.uint8)
    guide = truth = None  # the labels that colours are matched to; and the truth as it is shown
    if case.truths:
        guide, truth = counted(case.truths[0].codes), view.take(case.truths[0].codes)
        colours = palette[truth % len(palette)]
        tiles.append(Tile("truth", painted(np.where(truth < 0, _UNKNOWN, colours))))
        rightly = np.where(truth < 0, _UNKNOWN, colours + len(_SHADES)).astype(np.uint8)
    scores = results.rows.values(manifest.measure().name)
    for label in algorithms:
        position = results.algorithms.get_loc(label)
        title = f"{label} (ablation)" if manifest.algorithms[position].ablation else label
        row = results.choices.shown.get((scene, position))
        if row is None or (labels := map_of(row)) is None:
            tiles.append(Tile(title, None))
            continue
        labels = Truth.of(labels).codes  # a method may return -1 for noise, or text
        some = counted(labels)
        classes = np.full(len(some), -1) if guide is None else guide
        numbers = matching(some, classes, int(labels.max()) + 1)
        guide = numbers[some] if guide is None else guide
        shown, errors = view.take(labels), None
        if truth is not None:
            is_wrong = (numbers[shown] != truth) & (truth >= 0)
            errors = painted(np.where(is_wrong, np.uint8(_WRONG), rightly))
        image = painted(palette[numbers % len(palette)][shown])
        tiles.append(
            Tile(title, image, errors, "" if np.isnan(scores[row]) else decimal(scores[row]))
        )
    height, width = view.outside.shape
    return Strip(_title(results, scene), tiles, height / width, tuple(_remarks(case)))
