"""CombKM, CKM, SFCM and STC, each against a peer or its own definition."""

import numpy as np
import pytest
from equations import blobs, squared_distances
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import GaussianNB

from fuzzsweep.algorithms import CKM, SFCM, STC, CombKM, Source
from fuzzsweep.algorithms.baselines.sfcm import train

pytestmark = pytest.mark.filterwarnings("ignore:No source")

X, TRUTH, CENTRES = blobs(gap=1)
OTHER = CENTRES[TRUTH] + np.random.default_rng(1).normal(0.3, size=X.shape)


@pytest.mark.parametrize("rows", [0, 400])
def test_combkm_is_kmeans_on_the_stacked_samples(rows):
    ours = CombKM(4, init=X[:4]).fit(X, source=Source(OTHER[:rows]))
    peer = KMeans(4, init=X[:4], tol=0).fit(np.vstack([X, OTHER[:rows]]))
    np.testing.assert_array_equal(ours.labels_, peer.labels_[: len(X)])
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-12)
    assert ours.objective_history_[-1] == pytest.approx(peer.inertia_)
    assert (np.diff(ours.objective_history_) <= 0).all()


def test_combkm_moves_an_empty_centre_to_the_worst_fitted_sample():
    start = np.vstack([CENTRES[:3], np.full(5, 1e3)])
    worst = squared_distances(X, start).min(axis=1).argmax()
    np.testing.assert_allclose(
        CombKM(4, init=start, max_iter=1).fit(X).cluster_centers_[3], X[worst]
    )


def test_ckm_without_constraints_is_kmeans():
    ours, peer = CKM(4, init=X[:4], tol=0).fit(X), KMeans(4, init=X[:4], tol=0).fit(X)
    np.testing.assert_array_equal(ours.labels_, peer.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-12)


def test_ckm_visits_the_samples_in_order_and_moves_whole_groups():
    line = np.array([[0.0], [9], [1], [10], [2]])
    model = CKM(2, init=[[0], [10]], max_iter=1).fit(line, must_link=[(1, 0)], cannot_link=[(2, 1)])
    assert model.cluster_centers_.ravel() == pytest.approx([(0 + 9 + 2) / 3, (1 + 10) / 2])


@given(st.integers(0, 1000))
def test_ckm_meets_every_constraint(seed):
    pairs = np.random.default_rng(seed).integers(60, size=(30, 2))
    same = TRUTH[pairs[:, 0]] == TRUTH[pairs[:, 1]]
    model = CKM(4, max_iter=10, random_state=seed).fit(
        X[:60], must_link=pairs[same], cannot_link=pairs[~same]
    )
    np.testing.assert_array_equal(model.labels_[pairs[:, 0]] == model.labels_[pairs[:, 1]], same)


@pytest.mark.parametrize("n_clusters", [3, 4])
def test_ckm_links_the_drawn_source_samples_by_class(n_clusters):
    model = CKM(n_clusters, random_state=0).fit(X, source=Source(OTHER, TRUTH))
    assert (len(model.labels_), len(set(model.source_rows_))) == (len(X), 100)
    assert len(set(zip(TRUTH[model.source_rows_], model.source_labels_, strict=True))) == 4
    if n_clusters == 4:
        assert (len(set(model.source_labels_)), model.note_) == (4, "")
    else:
        assert model.note_ == "must-links only: 4 classes for 3 clusters"


def test_ckm_refuses_constraints_that_cannot_hold():
    with pytest.raises(ValueError, match="0 and 2 are both"):
        CKM().fit(X, must_link=[(0, 1), (1, 2)], cannot_link=[(0, 2)])
    with pytest.raises(ValueError, match="could not meet"):
        CKM(2).fit(X, cannot_link=[(0, 1), (1, 2), (0, 2)])
    with pytest.raises(ValueError, match="row numbers from 0 to 599"):
        CKM().fit(X, must_link=[(0, -1)])


def test_ckm_escapes_a_dead_end_in_another_order():
    model = CKM(2, init=[[0], [10]], random_state=0).fit(
        [[0], [10], [5]], cannot_link=[(0, 2), (1, 2)]
    )
    assert model.labels_[0] == model.labels_[1] != model.labels_[2]


@pytest.mark.parametrize("m", [29 / 27, 2, 3.5])
def test_sfcm_at_the_classes_is_naive_bayes(m):
    classes = np.eye(4)[TRUTH].T
    rules, after, _, passes = train(OTHER, TRUTH, [classes], m, 10, 1e-4)
    np.testing.assert_array_equal(after, classes)
    assert passes == 1
    peer = GaussianNB(var_smoothing=0).fit(OTHER, TRUTH)
    np.testing.assert_allclose(rules.log_scores(X).T, peer.predict_joint_log_proba(X))


def test_sfcm_trains_by_its_equations():
    u = start = np.random.default_rng(0).dirichlet(np.ones(3), len(X)).T
    for _ in range(4):
        w = u**1.5
        n = w.sum(axis=1, keepdims=True)
        v = w @ X / n
        s = (w[:, :, None] * (X - v[:, None]) ** 2).sum(axis=1) / n
        Q = w @ np.eye(4)[TRUTH] / n
        g = np.log(n / len(X)) + norm.logpdf(X, v[:, None], np.sqrt(s)[:, None]).sum(axis=2)
        u = softmax((g + np.log(Q[:, TRUTH])) / 0.5, axis=0)
    ours = train(X, TRUTH, [start], 1.5, 4, 0)
    np.testing.assert_allclose(ours.memberships, u, atol=1e-10)
    assert ours.likelihood == pytest.approx(np.log((np.exp(g) * Q[:, TRUTH]).sum(axis=0)).sum())


def test_sfcm_gives_probabilities_of_the_sources_classes():
    names, flat = np.array(list("dcba")), np.ones((len(X), 1))
    model = SFCM(4, random_state=0).fit(
        np.c_[X, flat], source=Source(np.c_[OTHER, flat], names[TRUTH])
    )
    np.testing.assert_allclose(model.rules_.classes.sum(axis=1), 1)
    np.testing.assert_allclose(model.membership_.sum(axis=1), 1)
    peer = GaussianNB().fit(OTHER, names[TRUTH]).predict(X)
    assert (model.classes_[model.labels_] == peer).mean() > 0.95


def test_sfcms_subsample_keeps_a_rare_class():
    source = Source(np.vstack([OTHER, np.full(5, 50)]), np.append(TRUTH, 4))
    model = SFCM(5, subsample=40, random_state=0).fit(np.vstack([X, np.full(5, 50)]), source=source)
    assert (model.labels_[-1], model.note_) == (4, "fitted on 40 of 601 samples")


def counts(seed, n=200):
    rng = np.random.default_rng(seed)
    return rng.poisson(4 * rng.random((3, 12))[np.arange(n) % 3]).astype(float)


@given(st.integers(0, 1000), st.floats(0, 5))
def test_stc_never_loses_more_information(seed, lam):
    target = counts(seed)
    target[0], target[:, 0] = 0, 0
    model = STC(5, lam=lam, random_state=seed).fit(
        target, source=Source(counts(seed + 1), n_clusters=3)
    )
    assert model.objective_history_[-1] >= 0
    assert (np.diff(model.objective_history_) <= 1e-12).all()
    assert (len(set(model.labels_)), len(set(model.feature_labels_))) == (5, 6)


def test_stc_ends_at_the_loss_of_mutual_information_with_each_row_in_its_nearest_cluster():
    target = counts(0)
    model = STC(3, random_state=0).fit(target)
    by_feature = target @ np.eye(6)[model.feature_labels_]
    merged = np.eye(3)[model.labels_].T @ by_feature
    whole, kept = (mutual_info_score(None, None, contingency=each) for each in (target, merged))
    assert model.objective_history_[-1] == pytest.approx(whole - kept)
    scores = by_feature @ np.log(merged / merged.sum(axis=1, keepdims=True)).T
    np.testing.assert_array_equal(model.labels_, scores.argmax(axis=1))


def test_stc_transfers_only_through_the_feature_clusters():
    def labels(source, scale=1, **settings):
        model = STC(4, random_state=0, **settings)
        return model.fit(scale * counts(0), source=Source(source)).labels_.tolist()

    assert labels(counts(1)) != labels(counts(2))
    assert labels(counts(1), lam=0) == labels(counts(2), lam=0)
    assert labels(counts(1), n_feature_clusters=12) == labels(counts(2), n_feature_clusters=12)
    assert labels(counts(1)) == labels(7 * counts(1), scale=0.3)


def test_stc_refuses_what_is_no_distribution_unless_it_may_shift_it():
    with pytest.raises(ValueError, match="Negative values"):
        STC().fit(counts(0), source=Source(counts(1) - 1))
    with pytest.raises(ValueError, match="the source as counts, but all are zero"):
        STC().fit(counts(0), source=Source(0 * counts(1)))
    shifted = STC(3, shift=True, random_state=0).fit(counts(0) - 5, source=Source(counts(1) - 5))
    plain = STC(3, random_state=0).fit(counts(0), source=Source(counts(1)))
    np.testing.assert_array_equal(shifted.labels_, plain.labels_)
