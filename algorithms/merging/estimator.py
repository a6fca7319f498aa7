"""Fuzzy region merging: our own method for noisy images. docs/region-merging.md explains it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from fuzzsweep.algorithms.counting import Counting
from fuzzsweep.algorithms.estimator import as_samples, check_clusters, draw_seed
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.imaging.images import mirrored, on_unit_scale
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.merging.agglomeration import Objective, superpixels
from fuzzsweep.algorithms.merging.cells import (
    Cells,
    are_flat,
    describe,
    fewer_bands,
    link_strengths,
)
from fuzzsweep.algorithms.merging.count import MOST_REGIONS, count_regions
from fuzzsweep.algorithms.merging.gaussians import Features
from fuzzsweep.algorithms.merging.patches import Prototypes, consult
from fuzzsweep.algorithms.merging.priors import Prior, best_end, plausible, settled
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import (
    Allowed,
    Count,
    Flag,
    NonNegative,
    OptionalNonNegative,
    RandomState,
    whole,
)
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Source, Sources, each_source

_MOST = 256  # clusters; more would have too few cells each
_SOFTNESS = 2.0  # the nats of belief over which a membership falls by a factor of e
_SURPLUS = Allowed(f"a whole number from 0 to {_MOST}", lambda v: whole(0).test(v) and v <= _MOST)


def _grid_of(
    image: Array,
    name: str,
    image_shape: Shape | None = None,
    roi: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> Grid:
    if image.ndim not in (2, 3, 4) or not image.size:
        raise ValueError(f"The {name} must be (H, W) or (H, W, bands), not {image.shape}.")
    return Grid.of_image(image, image_shape, roi, spacing)


def _unit_image(image: Array, grid: Grid, name: str) -> Array:
    """An image's region, checked, as float32 (H, W, bands) on a 0-1 scale and the cropped grid."""
    return _unit_pixels(grid.rows(image), grid.cropped, name)


def _unit_pixels(pixels: Array, grid: Grid, name: str) -> Array:
    if grid.ndim != 2:
        raise ValueError(
            f"Region merging works on 2-D images only: the {name} must be (H, W) or "
            f"(H, W, bands), not a volume of {grid.shape}."
        )
    pixels = as_samples(pixels.astype(np.float32) if pixels.dtype.kind in "biu" else pixels, name)
    return mirrored(on_unit_scale(pixels, grid).astype(np.float32, copy=False), grid)


def _prototypes(image: Array, grid: Grid, n_clusters: int | None, seed: int) -> Array:
    """A source is taken for a sheet of samples: its textures are compact and of like size."""
    check_clusters(n_clusters or 1, grid.n_samples, "the source")
    model = FuzzyRegionMerging(n_clusters, smoothness=9, balance=4, cartoon=False, n_init=2)
    levels, k = model._cells(image, grid, seed)
    labels = model._memberships(levels, k, None, seed).argmax(axis=1)
    return Prototypes.of(levels[0].image, grid.scatter(labels, -1), seed).to_array()


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyRegionMerging(Counting):
    """Segments a noisy image by colour and texture, with the help of any number of sources.

    The image becomes a grid of cells. FCM groups them into small regions, which trade cells and
    merge until `n_clusters` are left. Each region is a Gaussian, and each border has a cost.

    Parameters
    ----------
    n_clusters : int, optional
        The number of regions, at most 256. By default it is found, from 1 to 16.
    smoothness : float, optional
        What a border costs, in nats for each link between cells that it cuts. By default the image
        decides between a strong and a weak cost.
    balance : float, default 0.5
        How much regions of like size are preferred.
    transfer : float, default 0.6
        The weight of the sources' evidence beside the image's own.
    surplus : int, default 32
        How many regions a start has beyond `n_clusters`; 0 leaves nothing to merge.
    n_init : int, default 3
        The number of starts, of which the best wins. Each cost that is tried gets one, and if
        the strong and the weak cost agree, no more are made.
    texture : bool, default True
        Whether cells have the energies of texture filters as well as colours.
    cartoon : bool, default True
        Whether steps between regions are taken out before texture is measured, and an image of
        flat colours is taken to have none.
    edges : bool, default True
        Whether a border costs less along an edge.
    impulses : bool, default True
        Whether isolated black and white values are removed first.
    random_state : int, RandomState or None
        Seeds the starts.

    Attributes
    ----------
    n_clusters_ : int
        As given, or as found.
    membership_ : array (N, K), float32
    labels_ : array (N,)
        The cluster of largest membership.
    smoothness_ : float
        The `smoothness` that was used.
    source_weights_ : array (sources,)
        How far each source is trusted. They sum to 1 unless `transfer` is 0.
    collapsed_ : bool
        Whether a cluster ended without pixels.

    Examples
    --------
    >>> from skimage import data
    >>> image = np.hstack([data.brick()[:96, :96], data.grass()[:96, :96]])
    >>> FuzzyRegionMerging(random_state=0).fit(image=image).n_clusters_
    2
    """

    smoothness: OptionalNonNegative = None
    balance: NonNegative = 0.5
    transfer: NonNegative = 0.6
    surplus: Annotated[int, _SURPLUS] = 32
    n_init: Count = 3
    texture: Flag = True
    cartoon: Flag = True
    edges: Flag = True
    impulses: Flag = True
    random_state: RandomState = None

    reads_features = False  # given an image, it makes its own

    @property
    def needs(self) -> Needs:
        return Needs(case="image", dimensions=(2,))

    def _cells(self, image: Array, grid: Grid, seed: int) -> tuple[tuple[Cells, ...], int]:
        """The image's cells, coarse and then fine, and the number of regions to find in them."""
        k = self.n_clusters
        if k is not None and k > _MOST:
            raise ValueError(f"Region merging finds at most {_MOST} clusters, not {k}.")
        levels = shared(describe, image, grid, self.texture, self.impulses, self.cartoon)
        for count in [k] if k else range(MOST_REGIONS, 1, -1):
            if self.cartoon and are_flat(levels[-1], count):
                return tuple(each.without_texture() for each in levels), count
        return levels, k or count_regions(self._objective(levels[0], None, 1), levels[0], seed)

    def _objective(self, cells: Cells, borrowed: Array | None, smoothness: float) -> Objective:
        features, strengths = Features.of(cells.features), link_strengths(cells, self.edges)
        return Objective(cells.grid, features, strengths, borrowed, smoothness, self.balance)

    def _memberships(
        self, levels: tuple[Cells, ...], k: int, borrowed: Array | None, seed: int
    ) -> Array:
        """Of the pixels, (N, K): from the best of the starts, settled again on any finer cells."""
        cells = levels[0]
        priors = plausible(cells, k) if self.smoothness is None else [Prior(self.smoothness)]
        seeds = np.random.default_rng(seed).integers(2**31, size=max(self.n_init, len(priors)))
        starts = superpixels(cells, k + self.surplus, seeds.tolist())
        objective = self._objective(cells, borrowed, 1)
        objective, regions = settled(objective, best_end(objective, cells, priors, starts, k), k)
        self.smoothness_ = objective.smoothness
        for finer in levels[1:]:
            covering = cells.covering(finer)
            borrowed = None if borrowed is None else borrowed[covering]
            cells, objective = finer, self._objective(finer, borrowed, self.smoothness_)
            regions = objective.minimise(objective.regions(regions.labels[covering]), k)
        memberships = np.zeros((cells.grid.n_samples, k), np.float32)
        memberships[:, : len(regions)] = softmax(-objective.beliefs(regions, k) / _SOFTNESS, axis=1)
        return cells.to_pixels(memberships)

    def prototypes(self, image: ArrayLike, roi: ArrayLike | None = None) -> Array:
        """A source image of `n_clusters` textures as an array to save and pass as `source`.

        A row is a typical patch: its texture's number, its share of that texture, the variance
        about it, and its 25 × bands values. With `roi`, the patches come from inside it.
        """
        self.check_parameters()
        seed = draw_seed(self.random_state)
        image = np.asarray(image)
        grid = _grid_of(image, "source", roi=roi)
        return _prototypes(_unit_image(image, grid, "source"), grid.cropped, self.n_clusters, seed)

    def _lent(self, source: Source | ArrayLike, bands: int, seed: int) -> Array:
        if not isinstance(source, Source):
            return np.asarray(source)
        if source.image is None:
            raise ValueError("Region merging needs the source's image: Source(X, image=image).")
        image = np.asarray(source.image)
        grid = _grid_of(image, "source", roi=source.roi)
        image = shared(_unit_image, image, grid, "source")
        if image.shape[2] != bands:
            raise ValueError(f"The source has {image.shape[2]} band(s), but the image has {bands}.")
        return shared(_prototypes, image, grid.cropped, source.clusters(self.n_clusters_), seed)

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
        """Segment `image`, or else the pixels X (N, bands) of `image_shape`; `y` is ignored.

        With `roi`, X and the results hold only the pixels inside it, and `image` may hold anything
        outside. `spacing` sets how far apart cells are; textures are measured in pixels.
        `source` is a `Source` with an image, an array from `prototypes`, or a list of those.
        Samples that are no image have no neighbours: they get plain FCM, and a warning.
        """
        sources, seed = each_source(source), draw_seed(self.random_state)
        borrowed, weights = None, np.zeros(len(sources))
        if image is None:
            if X is None:
                raise ValueError("Give an image, or its pixels X and image_shape.")
            X = self._samples(X)
            grid = Grid.of_samples(len(X), image_shape, roi, spacing)
            if grid is None:
                return self._keep(self._without_neighbours(X, seed).membership_, weights)
            image = shared(_unit_pixels, X, grid.cropped, "image")
        else:
            image = np.asarray(image)
            grid = _grid_of(image, "image", image_shape, roi, spacing)
            image = shared(_unit_image, image, grid, "image")
        bands = self._samples(grid.cropped.gather(image)).shape[1]
        if not (sources and self.transfer):  # a source's patches have every band
            image = shared(fewer_bands, image)
        levels, self.n_clusters_ = self._cells(image, grid.cropped, seed)
        if sources and self.transfer:
            cells = levels[0]
            lent = [self._lent(each, bands, seed) for each in sources]
            costs, weights = shared(consult, cells.image, cells.side, cells.grid, *lent)
            borrowed = np.float32(self.transfer) * costs
        return self._keep(self._memberships(levels, self.n_clusters_, borrowed, seed), weights)

    def _keep(self, memberships: Array, source_weights: Array) -> Self:
        self.membership_, self.source_weights_ = memberships, source_weights
        self.labels_ = memberships.argmax(axis=1)
        self.collapsed_ = np.count_nonzero(np.bincount(self.labels_)) < self.n_clusters_
        return self
