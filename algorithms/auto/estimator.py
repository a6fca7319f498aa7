"""`auto`: `fuzzy-mrf` or region merging, as the image asks. docs/auto.md explains the choice."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.auto.levels import Levels
from fuzzsweep.algorithms.auto.marks import Marks
from fuzzsweep.algorithms.auto.picture import Picture
from fuzzsweep.algorithms.auto.trial import leaves_white_noise
from fuzzsweep.algorithms.counting import Counting
from fuzzsweep.algorithms.estimator import Clusterer
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.merging.cells import MOST_BANDS
from fuzzsweep.algorithms.merging.estimator import FuzzyRegionMerging
from fuzzsweep.algorithms.mrf.estimator import FuzzyMRF
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import RandomState
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources, each_source

CLASSES, REGIONS = "fuzzy-mrf", "region-merging"
_LEAST_SIDE = 16  # pixels; less holds no texture
_MOST_COLOURS = 4  # bands
_MOST_MARK_CLASSES = 3
_COUNTS = [2, 3, 4, 5, 6, 7, 8]  # of classes, which are tried if their number is not given


class Choice(NamedTuple):
    method: str
    reason: str
    has_rival: bool = True  # whether the other method could be asked for

    @property
    def note(self) -> str:
        other = REGIONS if self.method == CLASSES else CLASSES
        advice = f" To compare, name the algorithm {other}." if self.has_rival else ""
        return f"auto used {self.method}, as {self.reason}.{advice}"


def choose(X: Array, grid: Grid, n_clusters: int | None) -> Choice:
    """The method for the samples (N, bands) of a 2-D grid.

    Without a number of clusters, the image is judged at the number of levels that fits it best.
    """
    if min(grid.shape) < _LEAST_SIDE or grid.n_samples < _LEAST_SIDE**2:
        return Choice(CLASSES, "the image is too small to hold textures")
    bands = X.shape[1]
    if _MOST_COLOURS < bands <= MOST_BANDS:
        return Choice(CLASSES, "the image is multispectral")
    counts = [n_clusters] if n_clusters else _COUNTS
    pictures = Picture.for_each(X[:, :: math.ceil(bands / _MOST_COLOURS)], grid, counts)
    levels = {k: Levels.of(pictures[k], k) for k in counts}
    best = min(counts, key=lambda k: levels[k].misfit)
    picture = pictures[best]
    if levels[best].are_flat:
        return Choice(CLASSES, "flat levels and noise explain the image")
    if bands > MOST_BANDS:
        return Choice(REGIONS, "the image is hyperspectral")
    if any(levels[k].are_interwoven(k, len(picture.values), bool(n_clusters)) for k in counts):
        return Choice(CLASSES, "the image has nearly flat classes in thin parts")
    if picture.is_masked_scan and any(levels[k].are_fine for k in counts):
        return Choice(CLASSES, "the region is smooth and has thin parts, as a scan's tissues do")
    if counts[0] <= _MOST_MARK_CLASSES and Marks.of(pictures[counts[0]]).are_found:
        return Choice(CLASSES, "the image has many small marks on a plain ground")
    if levels[best].may_be_flat and leaves_white_noise(picture, best):
        return Choice(CLASSES, "a trial of it left only noise unexplained")
    return Choice(REGIONS, "the image has texture or shading that flat levels do not explain")


@dataclass(eq=False, repr=False, kw_only=True)
class Auto(Counting):
    """Segments an image by `FuzzyMRF` or by `FuzzyRegionMerging`, whichever suits it.

    Flat classes, tissues, marks on a plain ground, multispectral scenes and volumes are classes of
    pixels. Photographs, textures and hyperspectral scenes are regions, and so is any image that
    comes with a source. The method runs with its defaults: to set its parameters, use it directly.

    Parameters
    ----------
    n_clusters : int, optional
        By default the method finds it.
    random_state : int, RandomState or None
        Passed to the method. The choice does not depend on it.

    Attributes
    ----------
    method_ : {"fuzzy-mrf", "region-merging"}
    n_clusters_ : int
        As given, or as found.
    note_ : str
        Says which method was used, why, and how to ask for the other.
    labels_ : array (N,)
    membership_ : array (N, K)
        Every other attribute of the method is here too, such as the `field_` of `FuzzyMRF`.

    Examples
    --------
    >>> from skimage import data
    >>> Auto(2, random_state=0).fit(image=data.horse()).method_
    'fuzzy-mrf'
    >>> Auto(4, random_state=0).fit(image=data.chelsea()).method_
    'region-merging'
    """

    random_state: RandomState = None

    reads_features = False

    @property
    def needs(self) -> Needs:
        return Needs(case="image")

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike | None = None,
        y: object = None,
        image: ArrayLike | None = None,
        image_shape: Shape | None = None,
        source: Sources = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Self:
        """Segment `image`, or else the samples X of `image_shape`.

        Parameters
        ----------
        X : array (N, bands), optional
            The samples inside the region, in C order. Without `image_shape` they have no
            neighbours, so they are clustered by FCM, with a warning.
        y : ignored
        image : array, optional
            Two or three spatial axes, and perhaps one of bands; see `Grid.of_image`.
        image_shape : the lengths of the spatial axes, optional
        source : a `Source` with an image, saved prototypes, or a list of those, optional
            Only region merging takes a source.
        roi : boolean array, optional
            True inside the region of interest. The results hold only the samples inside.
        spacing : one number for each spatial axis, optional

        Returns
        -------
        self
        """
        for name in _fitted(self):
            delattr(self, name)  # the last fit may have been the other method's
        grid: Grid | None
        if image is not None:
            image = np.asarray(image)
            grid = Grid.of_image(image, image_shape, roi, spacing)
            X = self._samples(shared(_rows, image, grid))
        elif X is not None:
            X = self._samples(X)
            grid = Grid.of_samples(len(X), image_shape, roi, spacing)
        else:
            raise ValueError("Give an image, or its pixels X and image_shape.")

        if each_source(source):
            choice = Choice(REGIONS, "only it takes a source", has_rival=False)
        elif grid is None or grid.cropped.ndim != 2:
            choice = Choice(CLASSES, "region merging takes only 2-D images", has_rival=False)
        else:
            choice = shared(choose, X, grid.cropped, self.n_clusters)
        shape = None if grid is None else grid.shape
        place: dict[str, Any] = {"image_shape": shape, "roi": roi, "spacing": spacing}
        model: Clusterer
        if choice.method == CLASSES:
            model = FuzzyMRF(self.n_clusters, random_state=self.random_state).fit(X, **place)
        else:
            model = FuzzyRegionMerging(self.n_clusters, random_state=self.random_state)
            model.fit(X, source=source, **place)
        for name in _fitted(model):
            setattr(self, name, getattr(model, name))
        self.method_, self.note_ = choice.method, choice.note
        return self


def _fitted(model: Clusterer) -> list[str]:
    return [name for name in vars(model) if name.endswith("_")]


def _rows(image: Array, grid: Grid) -> Array:
    rows = grid.rows(image)
    return rows.astype(np.float32) if rows.dtype.kind in "biu" else rows
