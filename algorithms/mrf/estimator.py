"""`fuzzy-mrf`: our own method for classes of pixels. docs/fuzzy-mrf.md explains it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.counting import Counting
from fuzzsweep.algorithms.estimator import draw_seed
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.mrf.bands import Bands
from fuzzsweep.algorithms.mrf.count import count_classes
from fuzzsweep.algorithms.mrf.em import EM, MOST_STRENGTH, Fit
from fuzzsweep.algorithms.mrf.lattice import Lattice
from fuzzsweep.algorithms.mrf.search import best_fit
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, Flag, NonNegative, RandomState, number

_STRENGTH = number(f"from 0 to {MOST_STRENGTH:g}", lambda v: 0 <= v <= MOST_STRENGTH).or_none()


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyMRF(Counting):
    """Finds classes of pixels or voxels under noise, impulses and uneven lighting.

    Each class has one value in each band, which a field multiplies and noise disturbs, and
    neighbours tend to share a class (a Potts prior). The noise, the prior's strength and the field
    are estimated from the image. Memberships are posterior probabilities, by belief propagation.

    Parameters
    ----------
    n_clusters : int, optional
        By default it is found, from 1 to 12.
    smoothness : float from 0 to 4, optional
        What a border between two adjacent samples costs, in nats. By default it is estimated.
    field : {"auto", "smooth", "paper", "none"}
        "smooth" allows a slowly changing gain, and "paper" takes the ground under dark strokes.
        Either leaves the field at 1 if it finds none. "auto" takes the one that fits better.
    impulses : bool
        Whether a value may be an impulse, which says nothing of its class.
    max_iter : int
        The most sweeps over the image.
    tol : float
        Stop when no mean moves by this share of the gap between the closest classes, and the
        prior's strength and the likelihood have settled in proportion.
    random_state : int, RandomState or None
        Seeds the k-means of the start.

    Attributes
    ----------
    n_clusters_ : int
        As given, or as found.
    labels_ : array (N,)
        The class of largest membership. Classes are numbered from the darkest.
    membership_ : array (N, K), float32
    cluster_centers_ : array (K, D)
        Each class's value where the field is 1.
    field_ : array (N,), float32
        The gain at each sample, with a mean of 1. X divided by it is evenly lit.
    field_kind_ : {"smooth", "paper", "none"}
    noise_ : array (K, D)
        The standard deviation within each class, in the units of X.
    impulses_ : float
        The share of the values that are impulses.
    smoothness_ : float
    n_iter_ : int
    collapsed_ : bool
        Whether a class ended without samples.

    Examples
    --------
    >>> truth = np.arange(40) // 20 * np.ones((40, 1), int)
    >>> image = np.random.default_rng(0).normal(100 + 60 * truth, 15)
    >>> model = FuzzyMRF(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> bool((model.labels_ == truth.ravel()).mean() > 0.99), model.field_kind_
    (True, 'none')
    """

    smoothness: Annotated[float | None, _STRENGTH] = None
    field: Literal["auto", "smooth", "paper", "none"] = "auto"
    impulses: Flag = True
    max_iter: Count = 50
    tol: NonNegative = 0.005
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(case="image")

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        image_shape: Shape | None = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Self:
        """Classify the samples of an image or a volume.

        Parameters
        ----------
        X : array (N, D)
            The samples inside the region, in C order, in any unit.
        y : ignored
        image_shape : the lengths of the two or three spatial axes
            Samples without it have no neighbours, so they are clustered by FCM, with a warning.
        roi : boolean array of that shape, optional
            True inside the region of interest.
        spacing : one number for each axis, optional
            The distance between adjacent samples. A link's strength falls with its length.

        Returns
        -------
        self
        """
        X = self._samples(X)
        grid = Grid.of_samples(len(X), image_shape, roi, spacing)
        seed = draw_seed(self.random_state)
        if grid is None:
            plain = self._without_neighbours(X, seed)
            for name in ("labels_", "membership_", "cluster_centers_", "n_iter_", "collapsed_"):
                setattr(self, name, getattr(plain, name))
            return self

        bands = Bands.of(X, grid.cropped, self.impulses)
        em = EM(bands, Lattice(grid.cropped), self.smoothness, self.max_iter, self.tol)
        self.n_clusters_ = self.n_clusters or count_classes(em, self.field, seed)
        self._keep(*best_fit(em, self.n_clusters_, self.field, seed), bands)
        self.collapsed_ = report_empty(self.labels_, self.n_clusters_)
        return self

    def _keep(self, fit: Fit, kind: str, bands: Bands) -> None:
        """Set the attributes. Classes that the image had no level for repeat the last, empty."""
        n_found, n_samples = fit.beliefs.shape
        gains = np.ones(n_samples, np.float32) if fit.gains is None else fit.gains
        mean_gain = gains.mean(dtype=float)
        centres = mean_gain * fit.classes.means @ bands.axes * bands.units + bands.black
        order = np.argsort(bands.brightness(fit.classes.means), kind="stable")
        memberships = np.zeros((self.n_clusters_, n_samples), np.float32)
        memberships[:n_found] = fit.beliefs[order]
        order = np.pad(order, (0, self.n_clusters_ - n_found), mode="edge")

        self.membership_: Array = memberships.T
        self.labels_: Array = memberships.argmax(axis=0).astype(np.int32)
        self.cluster_centers_: Array = centres[order]
        self.field_, self.field_kind_ = gains / np.float32(mean_gain), kind
        self.noise_ = np.hypot.reduce(
            fit.classes.deviations[order, :, None] * np.abs(bands.axes) * bands.units, axis=1
        )
        self.impulses_ = float(np.mean(fit.classes.impulses.sum(axis=0) + fit.classes.outliers))
        self.smoothness_, self.n_iter_ = fit.strength, fit.n_iter
