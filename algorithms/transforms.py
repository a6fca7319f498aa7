"""Transforms of a table: its samples (N, D) to the features that a method clusters."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import number

Scale: TypeAlias = Literal["none", "minmax", "standard", "robust", "isotropic"]
Samples: TypeAlias = NDArray[Any]

_COMPONENTS = number(
    "a whole number from 1, or a share of the variance between 0 and 1",
    lambda v: v > 0 and (v < 1 or v % 1 == 0),
)


def scaled(values: Samples, scale: Scale, like: Samples) -> Samples:
    """Each feature by its statistics in `like`. A constant one becomes 0."""
    if scale == "none":
        return values
    low, span = like.min(axis=0), np.ptp(like, axis=0)
    if scale == "minmax":
        shift, spread = low, span
    elif scale == "standard":
        shift, spread = like.mean(axis=0), like.std(axis=0)
    elif scale == "isotropic":
        shift, spread = like.mean(axis=0), np.sqrt(like.var(axis=0).sum())
    else:
        first, shift, third = np.quantile(like, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(third > first, third - first, like.std(axis=0))
    return np.asarray((values - np.where(span, shift, low)) / np.where(span, spread, 1))


def unchanged(X: Samples) -> Samples:
    """A table's columns as they are."""
    return X


def minmax(X: Samples) -> Samples:
    """A table's columns, each from 0 to 1."""
    return scaled(X, "minmax", X)


def standard(X: Samples) -> Samples:
    """A table's columns, each with mean 0 and variance 1."""
    return scaled(X, "standard", X)


def robust(X: Samples) -> Samples:
    """A table's columns, each with median 0 and an interquartile range of 1.

    A column whose quartiles are equal is divided by its standard deviation instead.
    """
    return scaled(X, "robust", X)


def isotropic(X: Samples) -> Samples:
    """A table centred, and scaled by one factor to a total variance of 1."""
    return scaled(X, "isotropic", X)


def ranks(X: Samples) -> Samples:
    """A table's values as their ranks within each column, from 0 to 1. Ties share their mean."""
    from scipy.stats import rankdata  # slow to import

    return np.asarray((rankdata(X, axis=0) - 0.5) / len(X))


def unit_length(X: Samples) -> Samples:
    """A table's rows scaled to length 1, so that distance follows the cosine."""
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return np.asarray(X / np.where(lengths, lengths, 1))


def pca(
    X: Samples,
    n_components: Annotated[float, _COMPONENTS] = 0.95,
    scale: Scale = "none",
    whiten: bool = False,
) -> Samples:
    """A table's first principal components: so many, or enough for that share of the variance.

    The columns are first scaled by `scale`. Components without variance are left out, so a table
    may get fewer than were asked for.
    """
    from sklearn.decomposition import PCA  # slow to import

    X = scaled(X, scale, X)
    if not np.ptp(X, axis=0).any():
        return np.zeros((len(X), 1))
    model = PCA(svd_solver="covariance_eigh" if len(X) > X.shape[1] else "full")
    components = model.fit_transform(X - X.mean(axis=0))
    shares = model.explained_variance_ratio_
    if n_components < 1:
        n_components = int(np.searchsorted(shares.cumsum(), n_components, "right")) + 1
    kept = components[:, : min(int(n_components), np.count_nonzero(shares > 1e-14))]
    return np.asarray(kept / kept.std(axis=0, ddof=1) if whiten else kept)


TRANSFORMS: dict[str, Callable[..., Samples]] = {
    "none": unchanged,
    "minmax": minmax,
    "standard": standard,
    "robust": robust,
    "isotropic": isotropic,
    "ranks": ranks,
    "unit-length": unit_length,
    "pca": pca,
}
