"""Fuzzy region merging: our own method for noisy images. docs/region-merging.md explains it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from fuzzsweep.algorithms.agglomeration import Objective, superpixels
from fuzzsweep.algorithms.cells import Cells, cell_side, describe, link_strengths
from fuzzsweep.algorithms.estimator import Clusterer, as_samples, check_clusters, draw_seed
from fuzzsweep.algorithms.fcm import FCM
from fuzzsweep.algorithms.images import Shape, checked_shape, value_range
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Count, Flag, NonNegative, RandomState
from fuzzsweep.algorithms.patches import Prototypes, texture_costs
from fuzzsweep.algorithms.source import Source, Sources, each_source

_SOFTNESS = 2.0  # the nats of belief over which a membership falls by a factor of e


def _pixels(image: ArrayLike, name: str) -> tuple[Array, Shape]:
    """An image (H, W) or (H, W, bands) as its rows of pixels, and its shape."""
    image = np.asarray(image)
    if image.ndim not in (2, 3) or not image.size:
        raise ValueError(f"{name} must be (H, W) or (H, W, bands), not {image.shape}.")
    pixels = image.reshape(image.shape[0] * image.shape[1], -1)
    return pixels.astype(np.float32) if pixels.dtype.kind in "biu" else pixels, image.shape[:2]


def _unit_image(pixels: Array, shape: Shape) -> Array:
    """As float32 (H, W, bands) on a 0-1 scale."""
    black, white = value_range(pixels)
    if (black, white) != (0, 1):
        pixels = (pixels - black) / (white - black)
    return pixels.astype(np.float32, copy=False).reshape(*shape, -1)


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyRegionMerging(Clusterer):
    """Segments a noisy image by colour and texture, with the help of any number of sources.

    The image becomes a grid of cells. FCM groups them into small regions, which trade cells and
    merge until `n_clusters` are left; see `Objective`.

    Parameters
    ----------
    smoothness : what a border costs, in nats for each link between cells that it cuts.
    balance : how much regions of like size are preferred.
    transfer : the weight of the sources' evidence beside the image's own.
    n_regions : how many regions a start has beyond `n_clusters`; 0 leaves nothing to merge.
    n_init : the number of starts, of which the least objective wins.
    texture : whether cells have Gabor energies as well as colours.
    edges : whether a border costs less along an edge.
    impulses : whether isolated black and white values are removed first.

    Attributes
    ----------
    membership_ : (N, K), float32.
    labels_ : (N,), the cluster of largest membership.
    source_weights_ : (sources,), the share of the image that follows each source.
    collapsed_ : whether a cluster ended without pixels.
    """

    smoothness: NonNegative = 5.0
    balance: NonNegative = 0.5
    transfer: NonNegative = 0.25
    n_regions: Count = 36
    n_init: Count = 3
    texture: Flag = True
    edges: Flag = True
    impulses: Flag = True
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(case="image")

    def _cells(self, image: Array, n_clusters: int) -> Cells:
        return describe(image, cell_side(image.shape, n_clusters), self.texture, self.impulses)

    def _segment(
        self, cells: Cells, borrowed: Array | None, n_clusters: int, seed: int
    ) -> tuple[Array, Array]:
        """The pixels' memberships (N, K), and the source texture that each cell follows."""
        if borrowed is None:
            borrowed = np.zeros((len(cells.features), 1), np.float32)
        strengths = link_strengths(cells.colours, self.edges)
        objective = Objective(cells.features, strengths, borrowed, self.smoothness, self.balance)
        count = max(self.n_regions, 2 * n_clusters) if self.n_regions > 1 else n_clusters
        seeds = np.random.default_rng(seed).integers(2**31, size=self.n_init).tolist()
        starts = (superpixels(cells, count, each) for each in seeds)
        ends = (objective.minimise(start, n_clusters) for start in starts)
        beliefs = min(ends, key=lambda end: (-end.shape[1], objective(end.argmin(axis=1))))
        labels = beliefs.argmin(axis=1)
        memberships = np.zeros((len(labels), n_clusters), np.float32)
        memberships[:, : beliefs.shape[1]] = softmax(-beliefs / _SOFTNESS, axis=1)
        return cells.to_pixels(memberships), objective.by_texture(labels).argmin(axis=1)[labels]

    def prototypes(self, image: ArrayLike, n_clusters: int | None = None) -> Array:
        """A source image of `n_clusters` textures as an array to save and pass as `source`.

        A row is a typical patch: its texture's number, its share of that texture, the variance
        about it, and its 25 × bands values. `n_clusters` defaults to the estimator's.
        """
        self.check_parameters()
        count = self.n_clusters if n_clusters is None else n_clusters
        return self._prototypes(image, count, draw_seed(self.random_state))

    def _prototypes(self, image: ArrayLike, n_clusters: int, seed: int) -> Array:
        pixels, shape = _pixels(image, "The source's image")
        check_clusters(n_clusters, len(pixels), "the source")
        image = _unit_image(as_samples(pixels, "source"), shape)
        labels = self._segment(self._cells(image, n_clusters), None, n_clusters, seed)[0].argmax(1)
        return Prototypes.of(image, labels.reshape(shape), seed).to_array()

    def _lent(self, source: Source | ArrayLike, bands: int, seed: int) -> Prototypes:
        if isinstance(source, Source):
            if source.image is None:
                raise ValueError("Region merging needs the source's image: Source(X, image=image).")
            if (theirs := np.atleast_3d(source.image).shape[2]) != bands:
                raise ValueError(f"The source has {theirs} band(s), but the image has {bands}.")
            source = self._prototypes(source.image, source.clusters(self.n_clusters), seed)
        return Prototypes.from_array(source, bands)

    def fit(
        self,
        X: ArrayLike | None = None,
        y: object = None,
        image: ArrayLike | None = None,
        image_shape: Shape | None = None,
        source: Sources = None,
    ) -> Self:
        """Segment `image`, or else the pixels X (H × W, bands) of `image_shape`; `y` is ignored.

        `source` is a `Source` with an image, an array from `prototypes`, or a list of those.
        Samples that are no image have no neighbours: they get plain FCM, and a warning.
        """
        if image is not None:
            X, image_shape = _pixels(image, "image")
        if X is None:
            raise ValueError("Give an image, or its pixels X and image_shape.")
        X, seed = self._samples(X), draw_seed(self.random_state)
        if image_shape is None:
            warnings.warn("No image_shape was given, so no sample has neighbours.", stacklevel=2)
            plain = FCM(self.n_clusters, random_state=seed).fit(X)
            return self._keep(plain.membership_, np.zeros(len(each_source(source))))
        image = _unit_image(X, checked_shape(image_shape, len(X)))
        lent = [self._lent(each, X.shape[1], seed) for each in each_source(source)]
        cells = self._cells(image, self.n_clusters)
        if not (lent and self.transfer):
            memberships, _ = self._segment(cells, None, self.n_clusters, seed)
            return self._keep(memberships, np.zeros(len(lent)))
        borrowed = np.float32(self.transfer) * texture_costs(image, cells.side, lent)
        memberships, followed = self._segment(cells, borrowed, self.n_clusters, seed)
        owners = np.repeat(range(len(lent)), [len(np.unique(each.textures)) for each in lent])
        weights = np.bincount(owners[followed], minlength=len(lent)) / len(followed)
        return self._keep(memberships, weights)

    def _keep(self, memberships: Array, source_weights: Array) -> Self:
        self.membership_, self.source_weights_ = memberships, source_weights
        self.labels_ = memberships.argmax(axis=1)
        self.collapsed_ = np.count_nonzero(np.bincount(self.labels_)) < self.n_clusters
        return self
