import json
import shutil

import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client, LocalCluster
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sweeping import MOSAICS, assert_same_rows, run_here, write_table

import fuzzsweep
from fuzzsweep.algorithms import FCM, KLTFCM, Needs, Source
from fuzzsweep.algorithms.imaging.gabor import gabor

SWEEP = {
    "trials": 3,
    "metrics": ["nmi", "ari"],
    "select": "oracle",
    "datasets": [MOSAICS],
    "noise": ["none", {"kind": "gaussian", "std": [0.1]}],
    "algorithms": ["fcm", {"name": "kl-tfcm-f", "grid": {"beta": [1, 500.0], "lam": [0, 100]}}],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_here(SWEEP, tmp_path_factory.mktemp("run"))


@pytest.fixture
def copied(results, tmp_path):
    return shutil.copytree(results.folder, tmp_path / "moved")


def test_there_is_a_row_for_every_fit(results):
    fits = results.fits
    columns = "dataset case noise level algorithm params trial seed status seconds nmi ari"
    assert list(fits.columns[:12]) == columns.split()
    assert len(fits) == len(fits.drop_duplicates(list(fits.columns[:7]))) == 3 * 2 * 5 * 3
    assert results.counts == {"computed": 90, "reused": 0, "failed": 0, "skipped": 0}
    assert set(fits.params) >= {"{}", '{"beta": 500, "lam": 0}'}
    assert set(zip(fits.noise, fits.level, strict=True)) == {("none", 0), ("gaussian", 0.1)}
    assert (fits.groupby(["case", "noise", "trial"]).seed.nunique() == 1).all()


def test_rows_equal_direct_fits_on_the_stored_arrays_scored_by_scikit_learn(results):
    def stored(name):
        with zarr.storage.ZipStore(results.folder / "cases.zarr" / name) as store:
            return {name: array[...] for name, array in zarr.open_group(store, mode="r").arrays()}

    manifest = json.loads((results.folder / "manifest.json").read_text())
    scenes = {(scene["case"], scene["noise"]): scene for scene in manifest["scenes"]}
    for fit in results.fits.sample(15, random_state=0).itertuples():
        scene = scenes[fit.case, fit.noise]
        facts = manifest["facts"][scene["recipe"]]
        case, theirs = (stored(f"case-{each['key']}.zip") for each in (facts, *facts["sources"]))
        noisy = stored(scene["stored_as"]) if scene["stored_as"] else case
        X, source = (gabor(each["data"]).reshape(-1, 30) for each in (noisy, theirs))
        truth = case["truths"][0].ravel()
        settings = {"n_clusters": len(set(truth)), "random_state": fit.seed} | json.loads(
            fit.params
        )
        if fit.algorithm == "fcm":
            labels = FCM(**settings).fit(X).labels_
        else:
            labels = KLTFCM(**settings).fit(X, source=Source(source, n_clusters=3)).labels_
        assert fit.nmi == pytest.approx(metrics.normalized_mutual_info_score(truth, labels))
        assert fit.ari == pytest.approx(metrics.adjusted_rand_score(truth, labels))


def test_oracle_tables_hold_the_best_mean_and_say_so(results):
    cell = ["dataset", "case", "noise", "level", "algorithm"]
    best = results.fits.groupby([*cell, "params"]).nmi.mean().groupby(cell).max().unstack()
    table = results.table("nmi")
    pd.testing.assert_frame_equal(table.sort_index(), best, check_index_type=False)
    spread = results.selected.groupby(cell).nmi.std().unstack()
    np.testing.assert_allclose(results.table("nmi", "std").sort_index(), spread, atol=1e-12)
    assert (
        results.summary("nmi", 2).iloc[0, 0]
        == f"{table.iloc[0, 0]:.2f} ± {spread.loc[table.index[0], 'fcm']:.2f}"
    )
    assert "oracle" in table.attrs["selection"]
    pd.testing.assert_series_equal(results.rank("nmi"), fuzzsweep.topsis(table.T, "none"))


def test_a_kept_label_map_is_the_one_that_was_scored(results):
    assert len(results.choices.shown) == 12
    for (scene, _), row in results.choices.shown.items():
        truth = results.prepared(scene).case.truths[0].codes
        assert fuzzsweep.score(results.label_map(row), truth)["nmi"] == pytest.approx(
            results.fits.nmi[row]
        )


def test_two_workers_and_a_client_of_one_thread_give_the_same_numbers(results, tmp_path):
    assert_same_rows(run_here(SWEEP, tmp_path / "two", workers=2).fits, results.fits)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, processes=False, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        assert_same_rows(
            run_here(SWEEP, tmp_path / "one", workers=None, client=client).fits, results.fits
        )
        assert client.submit(abs, -1).result() == 1


def test_a_moved_run_with_nothing_new_starts_no_cluster(results, copied, monkeypatch):
    monkeypatch.delattr("distributed.SpecCluster.__init__")
    again = run_here(SWEEP, copied, workers=2)
    assert again.counts == {"computed": 0, "reused": 90, "failed": 0, "skipped": 0}
    pd.testing.assert_frame_equal(fuzzsweep.load(copied).fits, results.fits)


def grid(**axes):
    return {
        "algorithms": [
            "fcm",
            {"name": "kl-tfcm-f", "grid": {"beta": [1.0, 500], "lam": [0, 100]} | axes},
        ]
    }


@pytest.mark.parametrize(
    ("change", "computed"),
    [
        (grid(lam=[100, 0.0]), 0),
        (grid(lam=[0, 7, 100]), 36),
        (grid(tol=[1e-6], **{"features.orientations": [6]}), 0),
        ({"trials": 4}, 30),
        ({"metrics": ["ca", "nmi", "voi"]}, 0),
        ({"select": "held-out"}, 0),
        ({"select": "label-free"}, 0),
        ({"noise": [{"kind": "salt-pepper", "amount": 0.1}, *SWEEP["noise"]]}, 45),
        ({"datasets": [MOSAICS | {"clusters": [2, 3, 3, 2]}]}, 30),
        ({"algorithms": ["kmeans", *SWEEP["algorithms"]]}, 18),
    ],
)
def test_a_change_computes_only_what_is_new_and_moves_no_score(results, copied, change, computed):
    after = run_here(SWEEP | change, copied)
    assert after.counts["computed"] == computed
    key = ["case", "noise", "level", "algorithm", "params", "trial"]
    both = results.fits.merge(after.fits, on=key)
    assert len(both) >= 18
    np.testing.assert_array_equal(both.nmi_x, both.nmi_y)


def test_fits_that_the_sweep_no_longer_names_leave_the_tables_but_not_the_disk(copied):
    assert set(run_here(SWEEP | {"algorithms": ["fcm"]}, copied).fits.algorithm) == {"fcm"}
    assert run_here(SWEEP, copied).counts["computed"] == 0
    assert run_here(SWEEP | {"seed": 1}, copied).counts["reused"] == 0


def threshold(image):
    return image > image.mean()


threshold.needs = Needs(random="never")


def test_what_cannot_apply_is_skipped_and_what_is_not_random_runs_once(tmp_path):
    datasets = [MOSAICS | {"clusters": 2}, write_table(tmp_path / "points.csv")]
    sweep = {"trials": 3, "datasets": datasets, "algorithms": ["fcm", "kl-tfcm-c", threshold]}
    results = run_here(sweep, tmp_path / "run")
    assert results.counts == {"computed": 10, "reused": 2, "failed": 0, "skipped": 6}
    skipped = results.fits.query("status == 'skipped'")
    assert set(zip(skipped.dataset, skipped.algorithm, skipped.note, strict=True)) == {
        ("points", "kl-tfcm-c", "needs a source to transfer from"),
        ("points", "threshold", "needs an image"),
    }
    once = results.fits.query("algorithm == 'threshold' and status == 'ok'")
    assert (list(once.trial), once.nmi.nunique()) == ([0, 1, 2], 1)
    with pytest.warns(UserWarning, match="1 of 2 cases"):
        assert len(results.rank()) == 3


@pytest.mark.filterwarnings("error:Collapsed")
def test_collapsed_fits_are_marked(tmp_path):
    sweep = {
        "datasets": [MOSAICS | {"features": {"gabor": {"smoothing": 3}}}],
        "algorithms": [{"name": "fcm", "params": {"n_clusters": 12}, "grid": {"m": [1.1, 6]}}],
    }
    collapsed = run_here(sweep, tmp_path).fits.groupby("params").collapsed.mean()
    assert list(collapsed) == [0, 1]


def test_best_five_and_published_values(tmp_path):
    (tmp_path / "paper.csv").write_text("Case,Metric,Algorithm,Value\npoints,NMI,FCM,0.5\n")
    table = write_table(tmp_path / "points.csv", k=8)
    sweep = {
        "trials": 9,
        "datasets": [table],
        "algorithms": ["fcm"],
        "published": tmp_path / "paper.csv",
    }
    results = run_here(sweep, tmp_path / "run")
    best = results.table("nmi", "best-five").iloc[0, 0]
    assert best == pytest.approx(results.fits.nmi.nlargest(5).mean())
    assert best > results.table("nmi").iloc[0, 0]
    assert results.published("nmi").iloc[0, 0] == 0.5


def test_a_method_that_needs_a_feature_for_each_cluster_is_skipped_without(tmp_path):
    dataset = MOSAICS | {"clusters": 3, "features": {"gabor": {"scales": 1, "orientations": 2}}}
    fits = run_here({"datasets": [dataset], "algorithms": ["tsc"]}, tmp_path).fits
    assert list(fits.note) == ["needs at least as many features as clusters"]


@pytest.mark.parametrize("row", ["a,nmi,fcm,high", "a,nmi,fcm,inf", ",nmi,fcm,0.5"])
def test_a_bad_published_row_is_named(tmp_path, row):
    (tmp_path / "paper.csv").write_text(f"case,metric,algorithm,value\nb,nmi,fcm,-\n{row}\n")
    with pytest.raises(ValueError, match=r"paper.csv, row 3"):
        run_here(SWEEP | {"published": tmp_path / "paper.csv"}, tmp_path / "run")


def test_a_pipeline_and_img_get_what_their_authors_mean(tmp_path):
    def by_rows(img):
        return np.indices(img.shape)[0] * 4 // len(img)

    methods = {
        "follows": make_pipeline(StandardScaler(), KMeans()),
        "fixed": make_pipeline(StandardScaler(), KMeans(5)),
        "img": by_rows,
    }
    algorithms = [{"name": method, "label": label} for label, method in methods.items()]
    algorithms[0]["params"] = {"n_clusters": "case"}
    fits = run_here({"datasets": [MOSAICS], "algorithms": algorithms}, tmp_path).fits
    found = fits.groupby("algorithm").clusters.agg(list).to_dict()
    assert found == {"follows": [2, 3, 3], "fixed": [5, 5, 5], "img": [4, 4, 4]}


def test_an_empty_mask_earns_no_free_score(tmp_path):
    blank = {"kind": "images", "images": np.eye(8), "truth": np.zeros((8, 8), int)}
    with pytest.raises(ValueError, match="has one class"):
        run_here({"datasets": [blank], "algorithms": ["fcm"]}, tmp_path)


def test_an_overall_mean_does_not_pass_over_a_failure(tmp_path):
    def picky(X, n_clusters):
        assert n_clusters == 2
        return X[:, 0] > X[:, 0].mean()

    results = run_here({"datasets": [MOSAICS], "algorithms": ["fcm", picky]}, tmp_path)
    assert results.overall()["fcm"] == pytest.approx(results.table()["fcm"].mean())
    assert np.isnan(results.overall()["picky"])


def test_a_metric_with_its_arguments_swapped_is_told_the_signature(tmp_path):
    def share(labels, label):
        return np.mean(labels == label)

    sweep = {"datasets": [MOSAICS], "algorithms": ["fcm"]}
    with pytest.raises(ValueError, match=r"f\(labels, truth\)"):
        run_here(sweep | {"metrics": lambda truth, labels: 0}, tmp_path)
    own = {"name": share, "params": {"label": 0}}
    assert run_here(sweep | {"metrics": ["nmi", own]}, tmp_path).fits.share.between(0, 1).all()
