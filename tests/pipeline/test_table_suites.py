"""Sweeps over suites of tables, against scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sweeping import MOSAICS, forecast, planned, run_here

import fuzzsweep
from fuzzsweep.pipeline.report.export import export

WARD = {"name": "sklearn.cluster.AgglomerativeClustering", "label": "ward"}
BLOBS = {
    f"t{seed}": make_blobs(60, 3, centers=4, cluster_std=2.5, random_state=seed)
    for seed in range(5)
}
TABLES = {name: X * [1, 1, 1 + 3 * i] for i, (name, (X, _)) in enumerate(BLOBS.items())}
TRUTHS = {name: y for name, (_, y) in BLOBS.items()}
SUITE = {"name": "suite", "kind": "table", "data": TABLES, "truth": TRUTHS}
OUTLIERS = {"kind": "outliers", "amount": 0.1}


def ward(X, k=4):
    return AgglomerativeClustering(k).fit_predict(X)


def sweep_of(*algorithms, **keys):
    return {"datasets": [SUITE], "algorithms": list(algorithms), "metrics": ["ari"]} | keys


def test_held_out_choices_are_leave_one_table_out_and_copies_are_one_unit(tmp_path):
    grid = {"features": ["none", "standard", "ranks"], "linkage": ["ward", "average"]}
    noise = ["none", OUTLIERS, {"kind": "feature-noise", "std": [0.2, 0.5]}]
    results = run_here(
        sweep_of(WARD | {"grid": grid}, "fcm", noise=noise, draws=2), tmp_path, report=True
    )
    fits = results.fits.query("algorithm == 'ward'")
    means = fits.pivot_table("ari", ["noise", "level", "case"], "params", sort=False)
    assert len(means) == 20
    for (_, case, noise, level), params in results.chosen["ward"].items():
        others = means.sort_index().loc[noise, level].drop(case).mean()
        assert params == others.idxmax()
    assert results.chosen["ward"].nunique() > 1
    assert results.units.groupby("case").nunique().eq(1).all()
    assert results.units.nunique() == 5


@pytest.mark.parametrize(
    ("features", "theirs"),
    [
        ("standard", scale),
        (
            {"pca": {"n_components": 2, "scale": "standard"}},
            lambda X: PCA(2).fit_transform(scale(X)),
        ),
        ({"sklearn.decomposition.PCA": {"n_components": 1}}, PCA(1).fit_transform),
        (make_pipeline(StandardScaler(), PCA(2)), lambda X: PCA(2).fit_transform(scale(X))),
        (lambda X: X[:, 0], lambda X: X[:, :1]),
    ],
    ids=["name", "parameters", "class", "instance", "function"],
)
@pytest.mark.parametrize("where", ["dataset", "algorithm"])
def test_features_transform_a_table(features, theirs, where, tmp_path):
    sweep = sweep_of(WARD | {"features": features})
    if where == "dataset":
        sweep = sweep_of(WARD, datasets=[SUITE | {"features": features}])
    expected = [adjusted_rand_score(TRUTHS[n], ward(theirs(X))) for n, X in TABLES.items()]
    np.testing.assert_allclose(run_here(sweep, tmp_path).table()["ward"], expected)


def test_outliers_are_clustered_but_not_scored(tmp_path):
    results = run_here(sweep_of(WARD, noise=OUTLIERS), tmp_path)
    noisy, clean = results.prepared(0)
    kept = (noisy.data == clean).all(axis=1)
    assert kept.sum() == 54
    expected = adjusted_rand_score(TRUTHS["t0"][kept], ward(noisy.data)[kept])
    assert results.table().iloc[0, 0] == pytest.approx(expected)


def test_images_and_tables_each_get_their_own_noise_and_features(tmp_path):
    noise = ["none", {"kind": "gaussian", "std": 0.1}, OUTLIERS]
    entry = {"name": "fcm", "grid": {"features": ["pixels", "standard", lambda image: image]}}
    plan = planned(sweep_of(entry, datasets=[SUITE, MOSAICS], noise=noise), tmp_path)
    found = {}
    for (position, _), listed in plan.listed.items():
        scene = plan.scenes[position]
        tools = [plan.candidates[each.digest].features for each in listed]
        found[scene.dataset, scene.noise.name] = [t and t.plugin.attribute[-6:] for t in tools]
    assert found.keys() == {
        ("suite", "none"),
        ("suite", "outliers"),
        ("mosaic", "none"),
        ("mosaic", "gaussian"),
    }
    assert found["suite", "none"] == [None, "andard", None]
    assert found["mosaic", "none"][:2] == ["pixels", "gabor"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"noise": {"kind": "gaussian", "std": 0.1}}, "for images.*feature-noise"),
        ({"datasets": [SUITE | {"noise": "jpeg"}]}, "jpeg is for images"),
        ({"datasets": [MOSAICS], "noise": OUTLIERS}, "outliers is for tables"),
        ({"noise": [{"steps": [OUTLIERS, "jpeg"]}]}, "some for tables"),
        ({"datasets": [MOSAICS | {"features": "pca"}]}, "These features are for tables"),
        ({"algorithms": [{"name": "fcm", "features": "gabor"}]}, "for images, and reach none"),
        ({"algorithms": [{"name": "fcm", "grid": {"features.whiten": [True]}}]}, "set `features`"),
    ],
)
def test_settings_for_the_other_kind_of_case_are_refused(keys, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        planned(sweep_of("fcm") | keys, tmp_path)


def test_transformed_tables_do_not_transfer(tmp_path):
    dataset = SUITE | {"source": {"data": TABLES["t0"] + 1}}
    entry = {"name": "kl-tfcm-f", "grid": {"features": ["none", "pca"]}}
    found = forecast(sweep_of(entry, datasets=[dataset]), tmp_path)
    assert (found.todo, found.skipped) == (5, 5)


@pytest.mark.parametrize("eps", [0.001, 3])
def test_noise_stays_noise_and_is_no_cluster(eps, tmp_path):
    entry = {"name": "sklearn.cluster.DBSCAN", "label": "dbscan", "params": {"eps": eps}}
    results = run_here(sweep_of(entry), tmp_path / "run", report=True)
    export(results, tmp_path)
    masks = {"masks": str(tmp_path / "labels/dbscan/suite/{case}_none_0.npy"), "label": "dbscan"}
    for each in (results, run_here(sweep_of(masks), tmp_path / "back")):
        for row in each.fits.itertuples():
            expected = DBSCAN(eps).fit_predict(TABLES[row.case])
            np.testing.assert_array_equal(each.labels("dbscan", row.case), expected)
            assert (row.status, row.clusters, expected.min()) == ("ok", expected.max() + 1, -1)
            assert row.ari == pytest.approx(adjusted_rand_score(TRUTHS[row.case], expected))


def test_labels_made_elsewhere_may_be_text(tmp_path):
    for name, X in TABLES.items():
        words = pd.Series(ward(X), name="cluster").map("cluster {}".format)
        words.to_csv(tmp_path / f"{name}.csv")
    theirs = {"masks": str(tmp_path / "{case}.csv"), "label": "theirs"}
    table = run_here(sweep_of(WARD, theirs), tmp_path / "run").table()
    np.testing.assert_allclose(table["theirs"], table["ward"])


def test_labels_of_the_clean_tables_are_not_scored_as_those_of_noisy_ones(tmp_path):
    for name, X in TABLES.items():
        for suffix in ("", "-outliers"):
            np.save(tmp_path / f"{name}{suffix}.npy", ward(X))
    clean = {"masks": str(tmp_path / "{case}.npy"), "label": "clean"}
    noisy = {"masks": str(tmp_path / "{case}-{noise}.npy"), "label": "noisy"}
    fits = run_here(sweep_of(clean, noisy, noise=[OUTLIERS]), tmp_path / "run").fits
    found = set(zip(fits["algorithm"], fits["status"], strict=True))
    assert found == {("clean", "skipped"), ("noisy", "ok")}


def test_each_truth_is_scored_on_a_fit_with_its_own_number_of_clusters(tmp_path):
    X, fine = TABLES["t1"], TRUTHS["t1"]
    coarse = np.where(np.arange(60) % 7, fine // 2, 9)
    dataset = {"kind": "table", "data": X, "truth": np.c_[coarse, fine], "ignore": 9}
    sweep = sweep_of(WARD, datasets=[dataset], metrics=["nca", "ari"])
    run_here(sweep, tmp_path / "run")
    sweep["metrics"].append("sklearn.metrics.adjusted_rand_score")  # from the stored maps
    results = run_here(sweep, tmp_path / "run")
    pairs = [(ward(X, 2)[coarse != 9], coarse[coarse != 9]), (ward(X, 4), fine)]
    row = results.fits.iloc[0]
    assert (results.computed, row["clusters"]) == (0, 2)
    assert row["nca"] == pytest.approx(max(fuzzsweep.score(*p, "nca")["nca"] for p in pairs))
    ari = np.mean([adjusted_rand_score(*each) for each in pairs])
    assert row[["ari", results.manifest.metrics[-1].name]].tolist() == pytest.approx([ari, ari])
    np.testing.assert_array_equal(results.labels("ward", clusters=4), ward(X, 4))
    export(results, tmp_path)
    masks = {"masks": str(tmp_path / "labels/ward/table/table_none_0.npy")}
    back = run_here(sweep | {"algorithms": [masks]}, tmp_path / "back")
    assert back.fits["ari"][0] == pytest.approx(ari)


def test_a_map_that_was_not_kept_is_made_again_with_its_features_and_clusters(tmp_path):
    truth = np.c_[TRUTHS["t4"] // 2, TRUTHS["t4"]]
    dataset = {"kind": "table", "data": TABLES["t4"], "truth": truth, "features": "standard"}
    sweep = sweep_of("fcm", datasets=[dataset], noise=OUTLIERS)
    kept, lost = (run_here(sweep | {"label_maps": m}, tmp_path / m) for m in ("all", "none"))
    for clusters in (2, 4):
        np.testing.assert_array_equal(lost.label_map(0, clusters), kept.label_map(0, clusters))
        assert kept.label_map(0, clusters).max() == clusters - 1


def test_gagolewskis_suite_runs_as_it_comes(data, tmp_path):
    plan = planned("clustering-suite", tmp_path)
    assert len(plan.scenes) == len(list(data.glob("clustering-suite/*/*.data.gz")))
    assert all(len(split.test) == 1 for split in plan.splits)
    kmeans = {"name": "sklearn.cluster.KMeans", "params": {"n_init": 10}}
    dataset = {"kind": "clustering-suite", "cases": ["wut-x2"]}
    sweep = {"extends": "clustering-suite", "datasets": [dataset], "algorithms": [kmeans]}
    published = 0.984848  # in the documentation of his package clustbench
    assert run_here(sweep, tmp_path).table().iloc[0, 0] == pytest.approx(published, abs=1e-6)


def test_one_cluster_and_noise_are_not_two_clusters_to_an_index(tmp_path):
    X, _ = make_blobs(100, centers=[[0, 0], [4, 0]], cluster_std=0.5, random_state=0)
    X = np.vstack([X, [[60, 0], [60, 20]]])
    one, two = (DBSCAN(eps).fit_predict(X) for eps in (5, 1))
    assert silhouette_score(X, one) > silhouette_score(X, two)
    entry = {"name": "sklearn.cluster.DBSCAN", "grid": {"eps": [5, 1]}}
    dataset = {"kind": "table", "data": X, "clusters": 2}
    sweep = sweep_of(entry, datasets=[dataset], metrics=["silhouette"], index="silhouette")
    results = run_here(sweep, tmp_path)
    assert results.fits["clusters"].tolist() == [1, 2]
    np.testing.assert_allclose(results.fits["silhouette"], [np.nan, silhouette_score(X, two)])
    assert results.chosen.iloc[0, 0] == '{"eps": 1}'


def test_the_maps_of_small_tables_are_kept_rather_than_made_again(tmp_path):
    results = run_here(sweep_of({"name": "fcm", "grid": {"m": [1.5, 2]}}), tmp_path)
    assert results.rows.has_map.all()
