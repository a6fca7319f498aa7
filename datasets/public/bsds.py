"""The Berkeley Segmentation Data Sets (Martin et al. 2001; Arbeláez et al. 2011)."""

import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.case import Case, Recipe, Truth
from fuzzsweep.datasets.dataset import CaseSettings
from fuzzsweep.datasets.images import read_image
from fuzzsweep.datasets.public.archive import Public, find, pick
from fuzzsweep.datasets.settings import OneOrMore, SettingError, Whole, reading

Segments = NDArray[Any]  # (H, W), labels from 1


def read_mat(path: Path) -> list[Segments]:
    """BSDS500: a cell `groundTruth` with one struct for each annotator."""
    from scipy.io import loadmat

    with reading(path, "a BSDS500 ground truth"):
        return [each["Segmentation"][0, 0] for each in loadmat(path)["groundTruth"].flat]


def read_seg(path: Path, shape: tuple[int, ...]) -> Segments:
    """BSDS300: after the line `data`, runs of `label row first last`, all counted from 0."""
    with reading(path, "a BSDS300 segmentation"):
        if not (data := re.search(r"(?ms)^\s*data\s+(\d.*)", path.read_text("latin-1"))):
            raise ValueError("it has no runs after a line `data`")
        runs = np.loadtxt(io.StringIO(data[1]), np.int32, ndmin=2)
        label, row, first, last = runs[np.lexsort((runs[:, 2], runs[:, 1]))].T
        starts, ends = row * shape[1] + first, row * shape[1] + last + 1
        tiles = np.array_equal(np.r_[0, ends], np.r_[starts, shape[0] * shape[1]])
        if not tiles or last.max() >= shape[1] or (last < first).any():
            raise ValueError(f"its runs do not cover an image of {shape[1]} × {shape[0]} once")
        return np.repeat(label + 1, ends - starts).reshape(shape)


def merged(segments: Segments, image: NDArray[np.float32], classes: list[int]) -> Segments:
    """Each segment joins the one among `classes` that is nearest in mean colour."""
    flat = segments.ravel()
    sizes = np.bincount(flat)
    bands = image.reshape(len(flat), -1).T
    means = np.array([np.bincount(flat, band) for band in bands]).T / sizes.clip(1)[:, None]
    nearest = np.linalg.norm(means[:, None] - means[classes], axis=2).argmin(axis=1)
    joins = np.array(classes)[nearest]
    joins[classes] = classes
    return np.asarray(joins[segments])


def read_case(
    image: Path, truths: tuple[Path, ...], annotator: int | None, classes: list[int] | None
) -> Case:
    pixels = read_image(image)
    shape = pixels.shape[:2]
    if truths[0].suffix == ".seg":
        maps = [read_seg(path, shape) for path in truths]
    else:
        maps = read_mat(truths[0])
    if not maps or any(each.shape != shape for each in maps):
        raise ValueError(f"{truths[0]} does not hold segmentations of the size of {image}.")
    if annotator:
        maps = [pick(maps, annotator, image)]
    if classes:
        if absent := np.setdiff1d(classes, maps[0]).tolist():
            raise ValueError(
                f"Annotator {annotator} of {image} has no segment {absent[0]}; "
                f"the labels run from {maps[0].min()} to {maps[0].max()}."
            )
        maps = [merged(maps[0], pixels, classes)]
    return Case("image", pixels, tuple(map(Truth.of, maps)))


class BerkeleyCase(CaseSettings):
    annotator: Whole | None = None
    classes: OneOrMore[Whole] | None = None


class Berkeley(BerkeleyCase, Public):
    shorthand = None
    summary = "Berkeley photographs (BSDS500, BSDS300) with every annotator's regions"

    version: Literal[500, 300] | None = None  # by default what `path` holds, else 500
    split: OneOrMore[Literal["train", "val", "test"]] | None = None
    shown: Literal["color", "gray"] = "color"  # to the annotators of BSDS300
    cases: OneOrMore[BerkeleyCase] | None = None  # type: ignore[assignment]

    def _truths(self) -> list[Path]:
        version = self.version or 500
        root = self.root(f"bsds{version}")
        if self.version != 300 and (found := find(root, "groundTruth/*/*.mat")):
            if self.shown == "gray":
                raise SettingError("Only BSDS300 has segmentations of grey images.", "shown")
            return found
        if self.version != 500 and (found := find(root, f"human/{self.shown}/*/*.seg")):
            return found
        wanted = "groundTruth/<split>/*.mat" if version == 500 else f"human/{self.shown}/*/*.seg"
        raise self.missing(f"BSDS{version} ({wanted})", root, f"bsds{version}")

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        files = self._truths()
        truths: dict[str, list[Path]] = {}
        for path in files:
            truths.setdefault(path.stem, []).append(path)
        folder = files[-1].parents[3 if files[-1].suffix == ".seg" else 2] / "images"
        images: list[Path] = []
        for split in self.split or ("*",):
            if not (found := list(folder.glob(f"{split}/[0-9]*.jpg"))):
                raise SettingError(f"Found no images in {folder / split}.", "split")
            images += found
        images.sort(key=lambda image: (len(image.stem), image.stem))
        return {each.stem: partial(self._recipe, each, truths.get(each.stem)) for each in images}

    def _recipe(self, image: Path, truths: list[Path] | None, case: BerkeleyCase) -> Recipe:
        if not truths:
            raise ValueError(f"{image} has no ground truth.")
        if case.classes and not case.annotator:
            raise SettingError("`classes` are one annotator's labels: add `annotator`.", "classes")
        if case.classes and len(set(case.classes)) < len(case.classes):
            raise SettingError("A label is listed twice.", "classes")
        return partial(read_case, image, tuple(truths), case.annotator, case.classes)
