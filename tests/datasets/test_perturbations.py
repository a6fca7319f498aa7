"""What is done to a table before it is clustered: perturbations, and transforms."""

import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.decomposition import PCA

from fuzzsweep.algorithms.transforms import TRANSFORMS, isotropic, pca
from fuzzsweep.datasets.perturbations import feature_noise, irrelevant_features, outliers

X = np.random.default_rng(0).gamma(2, size=(4000, 4)) * [1, 10, 100, 1000]


def rng():
    return np.random.default_rng(1)


def test_feature_noise_follows_each_columns_spread():
    added = feature_noise(X, rng(), 0.3) - X
    np.testing.assert_allclose(added.std(axis=0) / X.std(axis=0), 0.3, rtol=0.05)


def test_outliers_replace_their_share_and_fill_the_widened_box():
    noisy, replaced = outliers(X, rng(), 0.25)
    assert replaced.sum() == 1000
    np.testing.assert_array_equal((noisy != X).any(axis=1), replaced)
    shares = (noisy[replaced] - X.min(axis=0)) / np.ptp(X, axis=0)
    np.testing.assert_allclose(np.quantile(shares, [0, 0.5, 1]), [-0.5, 0.5, 1.5], atol=0.05)


def test_irrelevant_features_have_real_values_and_tell_nothing():
    wide = irrelevant_features(X, rng(), 6)
    np.testing.assert_array_equal(wide[:, :4], X)
    assert {tuple(np.sort(column)) for column in wide.T} == {tuple(np.sort(c)) for c in X.T}
    assert np.abs(np.corrcoef(wide.T) - np.eye(10)).max() < 0.06


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("minmax", preprocessing.minmax_scale),
        ("standard", preprocessing.scale),
        ("robust", preprocessing.robust_scale),
        ("unit-length", preprocessing.normalize),
        ("ranks", lambda X: (X.argsort(axis=0).argsort(axis=0) + 0.5) / len(X)),
    ],
)
def test_scalings_equal_scikit_learns(name, theirs):
    np.testing.assert_allclose(TRANSFORMS[name](X), theirs(X), atol=1e-12)


def test_isotropic_scaling_keeps_proportions():
    variances = isotropic(X).var(axis=0)
    np.testing.assert_allclose(variances, X.var(axis=0) / X.var(axis=0).sum())


@pytest.mark.parametrize("n_components", [2, 0.6, 0.95])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_equals_scikit_learns(n_components, whiten):
    theirs = PCA(n_components, whiten=whiten, svd_solver="full").fit_transform(
        preprocessing.scale(X)
    )
    np.testing.assert_allclose(pca(X, n_components, "standard", whiten), theirs, atol=1e-7)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize(
    "table", [np.zeros((5, 3)), np.eye(6)[:, :2], np.eye(3, 9), X[:9] * [1, 0, 1, 0]]
)
def test_degenerate_tables_stay_finite(name, table):
    features = TRANSFORMS[name](table)
    assert len(features) == len(table)
    assert features.size
    assert np.isfinite(features).all()
