"""scikit-learn's k-means and Gaussian mixture."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import mixture
from sklearn.cluster import KMeans

__all__ = ["GaussianMixture", "KMeans"]


class GaussianMixture(mixture.GaussianMixture):  # type: ignore[misc]
    """`sklearn.mixture.GaussianMixture`, with the same parameters, but always fitted in float64.

    In float32 the covariance of a nearly grey picture cannot be factored.
    """

    def fit_predict(self, X: ArrayLike, y: object = None) -> Any:
        single = getattr(X, "dtype", None) == np.float32
        return super().fit_predict(np.asarray(X, np.float64) if single else X)
