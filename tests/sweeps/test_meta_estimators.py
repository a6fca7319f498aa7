"""Estimators within estimators, and subclasses of ours, beside the same fits made directly."""

import json

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sweeping import run_here

import fuzzsweep
from fuzzsweep import algorithms
from fuzzsweep.algorithms import FCM, FLICM, KLTFCM
from fuzzsweep.algorithms.adapter import Method
from fuzzsweep.algorithms.estimator import Clusterer
from fuzzsweep.algorithms.sharing import read_only
from fuzzsweep.sweeps.candidates import Algorithm
from fuzzsweep.sweeps.sweep import Entry

X, Y = make_blobs(90, 4, centers=3, cluster_std=5, random_state=1)
TABLE = {"kind": "table", "data": X, "label": Y}
CASE = {"n_clusters": "case"}
INPUTS = {"X": X, "image_shape": None, "n_clusters": 3, "random_state": 7}


class Inductive(ClusterMixin, BaseEstimator):
    def __init__(self, clusterer=None, classifier=None):
        self.clusterer, self.classifier = clusterer, classifier

    def fit(self, X, y=None):
        self.clusterer_ = clone(self.clusterer)
        self.labels_ = self.clusterer_.fit_predict(X)
        return self


class Intersection(ClusterMixin, BaseEstimator):
    def __init__(self, first=KMeans(), second=KMeans()):  # noqa: B008
        self.first, self.second = first, second

    def fit(self, X, y=None):
        self.labels_ = 10 * self.first.fit_predict(X) + self.second.fit_predict(X)
        return self


def fits(folder, *entries, **sweep):
    return run_here({"datasets": [TABLE], "algorithms": list(entries)} | sweep, folder).fits


def fitted(folder, method, **params):
    return Algorithm(Entry(name=method, params=params), folder).candidate({}, None).fit(INPUTS, 7)


def test_a_grid_over_steps_gives_scikit_learns_own_fits(tmp_path):
    pipeline = make_pipeline(PCA(2), KMeans(5, n_init=1))
    grid = {"pca__n_components": [1, 3], "kmeans__n_clusters": [2, 4], "kmeans__init": "random"}
    rows = fits(tmp_path, {"name": pipeline, "grid": grid}, metrics=["ari"], trials=2)
    assert len(rows) == 8
    for row in rows.itertuples():
        direct = clone(pipeline).set_params(kmeans__random_state=row.seed, **json.loads(row.params))
        assert row.ari == pytest.approx(adjusted_rand_score(Y, direct.fit_predict(X)))
    assert (pipeline[0].n_components, pipeline[1].random_state) == (2, None)


def test_a_whole_step_can_be_searched(tmp_path):
    grid = {"pca": ["passthrough", PCA(1)], "kmeans": [GaussianMixture(), FCM()]}
    entry = {"name": make_pipeline(PCA(2), KMeans()), "params": CASE, "grid": grid}
    assert fits(tmp_path, entry).clusters.tolist() == [3] * 4


def test_the_number_of_clusters_goes_to_the_estimators_that_label(tmp_path):
    model = fitted(tmp_path, make_pipeline(PCA(2), KMeans(6), GaussianMixture()), **CASE).model
    assert (model[0].n_components, model[1].n_clusters, model[2].n_components) == (2, 6, 3)
    inner = make_pipeline(StandardScaler(), KMeans())
    model = fitted(tmp_path, Inductive(inner, LinearDiscriminantAnalysis()), n_clusters=4).model
    assert (model.clusterer_[-1].n_clusters, model.classifier.n_components) == (4, None)
    model = fitted(tmp_path, GridSearchCV(KMeans(), {"n_init": [1, 2]}, cv=2), **CASE).model
    assert model.best_estimator_.n_clusters == 3


@pytest.mark.parametrize(
    ("method", "params", "counts"),
    [
        (Intersection, CASE, (3, 3)),
        (Intersection(KMeans(2), KMeans(4)), {}, (2, 4)),
        (Intersection(KMeans(2), KMeans(4)), {"n_clusters": 5}, (5, 5)),
        (Intersection(KMeans(2), KMeans(4)), {"second__n_clusters": "case"}, (2, 3)),
    ],
)
def test_the_members_of_an_ensemble_get_their_numbers_and_two_seeds(
    tmp_path, method, params, counts
):
    model = fitted(tmp_path, method, **params).model
    assert (model.first.n_clusters, model.second.n_clusters) == counts
    assert (model.first.random_state, model.second.random_state) == (7, 8)
    assert Intersection().first.get_params() == KMeans().get_params()


def test_a_seed_or_a_search_of_the_users_stands(tmp_path):
    model = fitted(tmp_path, make_pipeline(PCA(2), KMeans(3, random_state=1))).model
    assert (model[0].random_state, model[1].random_state) == (7, 1)
    search = GridSearchCV(KMeans(), {"n_clusters": [2, 4]}, cv=2)
    assert fits(tmp_path, search).clusters.item() == 4


@pytest.mark.parametrize(
    ("method", "grid", "message"),
    [
        (FCM(3), {"pca__n_component": [1]}, r"grid.pca__n_component.*mean 'pca__n_components'"),
        (FCM(3), {"pca__n_components": [1, -1]}, "'n_components' parameter of PCA"),
        (FCM(3), {"fcm__m": [2, 1]}, "m must be a number above 1"),
        (FCM(3), {"n_clusters": [2], "fcm__n_clusters": [2]}, "both set the number"),
        (FCM(3), {"n_clusters": [None]}, "n_clusters must be a whole number"),
        (DBSCAN(), {"n_clusters": [2]}, "nothing in this Pipeline takes it"),
    ],
)
def test_a_mistake_is_refused_before_any_fit(tmp_path, method, grid, message):
    with pytest.raises(ValueError, match=message):
        fits(tmp_path, {"name": make_pipeline(PCA(2), method), "grid": grid})


def test_no_number_of_clusters_reaches_a_method_that_takes_that(tmp_path):
    def stripes(X, n_clusters=None):
        return np.arange(len(X)) % (n_clusters or 7)

    pipeline = make_pipeline(StandardScaler(), AgglomerativeClustering())
    params = {"n_clusters": None, "agglomerativeclustering__distance_threshold": 1e9}
    entries = [
        {"name": stripes, "grid": {"n_clusters": [None, "case"]}},
        {"name": pipeline, "params": params},
    ]
    assert sorted(fits(tmp_path, *entries).clusters) == [1, 3, 7]
    unlabelled = [{"kind": "table", "data": X}]
    assert fits(tmp_path / "unlabelled", stripes, datasets=unlabelled).clusters.item() == 7
    for name in ("fcm", "kmeans"):
        with pytest.raises(ValueError, match=r"n_clusters.* must be"):
            fits(tmp_path, {"name": name, "params": {"n_clusters": None}})


@pytest.mark.parametrize("wrap", [lambda inner: inner, Inductive])
def test_the_memberships_within_reach_the_indices(tmp_path, wrap):
    metrics = ["partition_coefficient", "xie_beni", "iterations"]
    method = wrap(make_pipeline(StandardScaler(), FCM(3)))
    (row,) = fits(tmp_path, method, metrics=["ari", *metrics]).itertuples()
    direct = FCM(3, random_state=row.seed).fit(StandardScaler().fit_transform(X))
    weights = direct.membership_**2
    assert row.partition_coefficient == pytest.approx(weights.sum() / len(X))
    assert row.iterations == direct.n_iter_
    centres = weights.T @ X / weights.sum(axis=0)[:, None]  # among the samples, not the scaled ones
    spread = (weights * ((X[:, None] - centres) ** 2).sum(axis=2)).sum() / len(X)
    gaps = ((centres[:, None] - centres) ** 2).sum(axis=2)
    assert row.xie_beni == pytest.approx(spread / gaps[gaps > 0].min())


def test_memberships_of_other_labels_are_not_passed_on(tmp_path):
    assert fitted(tmp_path, Intersection(FCM(3), FCM(4))).attribute("membership_") is None


def test_an_ablation_takes_the_nested_parameters_that_it_has(tmp_path):
    params = {"pca__n_components": 1, "kmeans__n_init": 2}
    full = {"name": make_pipeline(PCA(), KMeans(3)), "label": "full", "params": params}
    ablated = {"name": make_pipeline(KMeans(3)), "label": "no PCA", "ablation": True}
    rows = fits(tmp_path, full, ablated, reference="full").set_index("algorithm")
    assert json.loads(rows.params["no PCA"]) == {"kmeans__n_init": 2}


def test_segment_takes_a_nested_parameter():
    image = np.random.default_rng(0).random((12, 12))
    pipeline = make_pipeline(StandardScaler(), KMeans())
    assert fuzzsweep.segment(image, None, pipeline, kmeans__n_clusters=4).max() == 3


class Renamed(KLTFCM):
    pass


class Centred(FCM):
    def fit(self, X, y=None):
        X -= X.mean(axis=0)
        return super().fit(X)


def test_a_subclass_is_checked_named_and_fed_as_its_base(tmp_path):
    source = {"data": X + 1, "label": np.where(Y, Y, np.arange(len(Y)) % 2 * 3)}
    grid = {"max_iter": [20, 20.0]}
    entries = [{"name": name, "grid": grid} for name in (KLTFCM, Renamed)]
    rows = fits(tmp_path, *entries, datasets=[TABLE | {"source": source}], metrics=["ari"])
    assert rows.status.tolist() == ["ok", "ok"]
    assert len(rows[["params", "ari"]].drop_duplicates()) == 1
    assert not Algorithm(Entry(name=Renamed), tmp_path).candidate({}, None).gets_source_labels
    with pytest.raises(ValueError, match="m must be a number above 1"):
        fits(tmp_path, {"name": Centred, "params": {"m": 1}})


def test_every_built_in_estimator_and_its_plain_subclass_are_spared_the_copies():
    for name in {each.estimator for each in algorithms.ALGORITHMS.values()}:
        if issubclass(estimator := getattr(algorithms, name), Clusterer):
            assert Method(estimator).keeps_inputs, name
            assert Method(type("Plain", (estimator,), {})).keeps_inputs, name


def test_a_fit_of_the_users_gets_a_copy_to_write_into():
    before = X.copy()
    model = Method(Centred)({}, INPUTS | {"X": read_only(X)}).model
    direct = FCM(3, random_state=7).fit(X - X.mean(axis=0))
    np.testing.assert_array_equal(model.cluster_centers_, direct.cluster_centers_)
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize("has_roi", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_pipelines_last_step_gets_the_grid(depth, has_roi):
    truth = np.tile(np.arange(40) >= 20, (30, 1))
    image = np.random.default_rng(0).normal(0.4 + 0.2 * truth[..., None], 0.15, (30, 40, 3))
    roi = np.tri(30, 40, 25, bool) if has_roi else np.ones((30, 40), bool)
    last = FLICM(random_state=0)
    pipeline = make_pipeline(PCA(1), last if depth == 1 else make_pipeline(last))
    labels = fuzzsweep.segment(image.clip(0, 1), 2, algorithm=pipeline, roi=roi)

    reduced = PCA(1).fit_transform(image.clip(0, 1)[roi] * 255)
    direct = clone(last).fit(reduced, image_shape=roi.shape, roi=roi).labels_
    assert adjusted_rand_score(direct, labels[roi]) > 0.99
    assert adjusted_rand_score(FCM(2, random_state=0).fit_predict(reduced), labels[roi]) < 0.8


def test_a_pipeline_skips_the_cases_that_its_last_step_cannot_take(tmp_path):
    rows = fits(tmp_path, "fcm", {"name": make_pipeline(PCA(1), FLICM()), "params": CASE})
    assert rows.status.tolist() == ["ok", "skipped"]
    assert "needs an image" in rows.note.iloc[1]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Inductive(FLICM()), "FLICM needs `image_shape`, which Inductive does not"),
        (make_pipeline(PCA(1), Inductive(FLICM())), "FLICM needs `image_shape`"),
        (make_pipeline(PCA(1), KLTFCM()), "KLTFCM needs `source`, which Pipeline does not"),
    ],
)
def test_a_part_that_would_run_as_plain_fcm_is_refused(tmp_path, method, message):
    with pytest.raises(ValueError, match=message):
        fits(tmp_path, {"name": method, "params": CASE})
