"""A trial fit of `fuzzy-mrf`, for pictures that the quick look at the levels leaves in doubt."""

import warnings

import numpy as np

from fuzzsweep.algorithms.auto.levels import LAGS
from fuzzsweep.algorithms.auto.picture import Picture
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.mrf.estimator import FuzzyMRF

_LEAST_NOISE = 0.01  # of the span: what a clean picture is credited with
_MOST_CORRELATION = 0.06


def leaves_white_noise(picture: Picture, n_classes: int) -> bool:
    """Whether the residuals of near pixels are uncorrelated, so that no texture is left in them."""
    grid = Grid(picture.inside.shape, picture.inside)
    X = picture.values[:, picture.inside].T + np.float64(picture.pedestal)
    model = FuzzyMRF(n_classes, random_state=0)
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        model.fit(X, image_shape=grid.shape, roi=grid.roi)
    left = X - model.field_[:, None] * model.cluster_centers_[model.labels_]
    for k in np.unique(model.labels_):  # clipping moves a class's values away from its centre
        own = model.labels_ == k
        left[own] -= np.average(left[own], 0, picture.valid[:, picture.inside].T[own] + 1e-6)
    residuals = np.moveaxis(grid.scatter(left), -1, 0) * picture.valid
    energy = np.square(residuals).sum() + _LEAST_NOISE**2 * picture.valid.sum()
    common = max(abs((residuals * np.roll(residuals, lag, (1, 2))).sum()) for lag in LAGS)
    return bool(common < _MOST_CORRELATION * energy)
