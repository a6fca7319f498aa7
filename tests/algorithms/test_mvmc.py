import numpy as np
import pytest
from equations import blobs
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from fuzzsweep.algorithms import MVMC
from fuzzsweep.algorithms.kernels.mvmc import Tally
from fuzzsweep.algorithms.rough.mvmc import dissimilarities, weight_vectors

X = blobs(120, 3, 4, gap=1.5)[0] * [1, 5, 0.2]
VIEWS = [each / each.max() for each in (cdist(X, X), cdist(X, X, "mahalanobis"))]


def objective(view, labels):
    inside = [np.flatnonzero(labels == k) for k in np.unique(labels)]
    return sum(view[np.ix_(i, i)].sum(axis=0).min() for i in inside) / view.sum(axis=0).min()


def test_the_front_is_scored_and_chosen_as_defined():
    ours = MVMC(4, generations=20, random_state=0).fit(X)
    front = ours.front_objectives_
    expected = [[objective(view, labels) for view in VIEWS] for labels in ours.front_labels_]
    assert len(front) > 5
    np.testing.assert_allclose(front, expected, 1e-4)
    assert not any((a <= b).all() and (a < b).any() for a in front for b in front)
    assert len({(row[:, None] == row).tobytes() for row in ours.front_labels_}) == len(front)
    assert (np.diff(ours.ideal_history_, axis=0) <= 0).all()
    assert (ours.ideal_history_[-1] < ours.ideal_history_[0]).any()

    blend = np.tensordot(ours.view_weights_, VIEWS, 1)
    assert (ours.labels_ == blend[ours.medoid_indices_].argmin(axis=0)).all()
    silhouette = silhouette_score(blend, ours.labels_, metric="precomputed")
    assert ours.front_silhouettes_.max() == pytest.approx(silhouette, abs=1e-4)


@pytest.mark.parametrize("mutation", [0, 0.5, 1])
def test_medoids_stay_distinct(mutation):
    views = dissimilarities(X[:14], "euclidean", "cosine")
    tally = Tally(np.zeros(14, np.int32), np.zeros((2, 4, 14), np.int32))
    tally.sums[:, 0] = views.sum(axis=2)
    views.flags.writeable = False
    population = MVMC(4, mutation=mutation, generations=5, random_state=0)._search(views, tally)
    assert all(len(set(medoids)) == 4 for medoids in population.medoids)
    np.testing.assert_array_equal(tally.sums, np.eye(4)[tally.labels].T @ views)


@pytest.mark.parametrize("views", [["manhattan"], ["euclidean", "cosine", cdist]])
def test_any_number_of_views_finds_clear_clusters(views):
    samples, truth, _ = blobs(90, gap=8)
    ours = MVMC(4, views=views, generations=20, random_state=0).fit(samples)
    assert adjusted_rand_score(truth, ours.labels_) == 1


@pytest.mark.parametrize(("views", "size"), [(2, 100), (3, 150), (4, 175), (5, 210)])
def test_weight_vectors_span_the_simplex(views, size):
    weights = weight_vectors(views, size)
    assert np.unique(weights, axis=0).shape == (size, views)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert (weights.max(axis=0) == 1).all()


def test_too_many_samples_are_refused():
    with pytest.raises(ValueError, match="at most 5000 samples"):
        MVMC().fit(np.zeros((5001, 1)))
