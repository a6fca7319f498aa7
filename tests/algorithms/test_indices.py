import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics
from sklearn.datasets import make_blobs

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.scoring.hierarchy import sample
from fuzzsweep.algorithms.scoring.indices import INDICES, Clustering


def index(name, X, labels, **attributes):
    return INDICES[name].of(Clustering(X, Fitted(labels, SimpleNamespace(**attributes))))


@pytest.mark.parametrize("name", ["calinski_harabasz", "davies_bouldin", "silhouette"])
@pytest.mark.parametrize("k", [2, 7, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_indices_of_labels_equal_scikit_learn(name, k, dtype):
    X, labels = make_blobs(900, 50, centers=k, cluster_std=8, random_state=k)
    X, labels = X.astype(dtype), 2 * labels - 1  # with gaps and a negative label
    labels[0] = 900  # a cluster of one
    expected = getattr(metrics, f"{name}_score")(X.astype(float), labels)
    assert index(name, X, labels) == pytest.approx(expected, rel=1e-6)
    assert index(name, X.astype(float) + 1e7, labels) == pytest.approx(expected, rel=1e-6)


def test_the_silhouette_of_many_samples_is_that_of_a_fixed_thousand():
    X, labels = make_blobs(20_000, centers=4, cluster_std=2, random_state=0)
    chosen = sample(len(X), 1000)
    expected = metrics.silhouette_score(X[chosen], labels[chosen])
    assert index("silhouette", X, labels) == pytest.approx(expected)


@pytest.mark.parametrize("with_centres", [True, False])
def test_indices_of_memberships_follow_their_formulas(with_centres):
    rng = np.random.default_rng(0)
    X, u = rng.normal(size=(3000, 20)), rng.dirichlet(np.ones(3), 3000)
    u[0] = [1, 0, 0]
    centres = X[:3] if with_centres else [np.average(X, axis=0, weights=w**2) for w in u.T]
    known = {"membership_": u} | ({"cluster_centers_": centres} if with_centres else {})
    spread = sum(u[:, k] ** 2 @ ((X - centres[k]) ** 2).sum(axis=1) for k in range(3))
    nearest = min(((centres[k] - centres[k - 1]) ** 2).sum() for k in range(3))
    expected = {
        "partition_coefficient": (u**2).sum() / 3000,
        "partition_entropy": entropy(u, axis=1).mean(),
        "xie_beni": spread / (3000 * nearest),
    }
    found = {name: index(name, X, u.argmax(axis=1), **known) for name in expected}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", INDICES)
@pytest.mark.parametrize("labels", [np.zeros(20, int), np.arange(20)])
def test_an_index_that_does_not_apply_is_nan(name, labels):
    assert math.isnan(index(name, np.random.default_rng(0).random((20, 2)), labels))
