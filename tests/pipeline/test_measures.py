"""Metrics of outlines, deferred metrics, ODS and OIS, and users' metrics, in whole runs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from outlines import shells
from PIL import Image
from scipy.io import loadmat
from sklearn import metrics
from sweeping import assert_same_rows, run_here, write, write_sweep, write_table

import fuzzsweep
from fuzzsweep.algorithms import FCM
from fuzzsweep.algorithms.scoring.boundaries import recall_and_precision
from fuzzsweep.pipeline.results.journal import read_journal, segments
from fuzzsweep.pipeline.results.scales import Pooling, scales_of

GRID = {"name": "fcm", "grid": {"n_clusters": [4, 2, 3, 5]}}
OWN = """
from pathlib import Path

import numpy as np

def cut(image, levels=3):
    with open(Path(__file__).with_name("calls.log"), "a") as log:
        log.write(".")
    return np.digitize(image, np.linspace(0, 1, levels + 1)[1:-1])

def broken(labels, truth):
    raise RuntimeError("no score")

def spread(labels, estimator):
    return np.ptp(estimator.cluster_centers_)
"""


@pytest.fixture
def images(tmp_path):
    """Three noisy images, with their truths."""
    for folder in ("images", "truth"):
        (tmp_path / folder).mkdir()
    for i in range(3):
        truth = shells((40, 50), 0.02 * i)
        image = 50 + 75 * truth + np.random.default_rng(i).normal(0, 15 + 5 * i, truth.shape)
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(tmp_path / f"images/{i}.png")
        Image.fromarray(truth.astype(np.uint8)).save(tmp_path / f"truth/{i}.png")
    write(tmp_path / "own.py", OWN)
    return {"name": "shells", "kind": "images", "images": "images", "truth": "truth"}


def run(folder, dataset, out="run", options=None, **keys):
    return run_here(write_sweep(folder, datasets=[dataset], **keys), folder / out, **options or {})


@pytest.mark.parametrize("keys", [{}, {"roi": "truth", "ignore": 2}, {"ignore": 2}])
def test_a_sweep_scores_as_score_does(tmp_path, images, keys):
    names = ["hd95", "assd", "bde", "boundary_f", "gce", "kappa", "aa", "ami", "nca"]
    dataset = images | keys | {"spacing": [2, 0.5]}
    results = run(tmp_path, dataset, metrics=names, algorithms=["fcm"])
    labels, truth = results.labels("fcm", "1"), shells((40, 50), 0.02)
    expected = fuzzsweep.score(
        labels, truth, [*names, "assd_per_class"], (2, 0.5), roi=truth != keys.get("ignore")
    )
    by_class = results.per_class("assd").xs("1", level="case")["fcm"]
    assert by_class.tolist() == pytest.approx([*expected.pop("assd_per_class").values()])
    assert results.fits.loc[1, names].to_dict() == pytest.approx(expected)
    assert all(record.clusters for record in read_journal(results.folder))  # all in one go


def test_a_costly_metric_is_computed_where_a_table_needs_it(tmp_path, images):
    keys = {"algorithms": [GRID], "trials": 2, "select": "label-free"}
    some = run(tmp_path, images, metrics=["dice", "hd95"], **keys)
    every = run(tmp_path, images, "all", metrics=["dice", {"name": "hd95", "fits": "all"}], **keys)
    needed = {*some.selected.index, *some.reselected("oracle").selected.index}
    assert set(some.fits["hd95"].dropna().index) == needed
    assert len(needed) < len(some.fits) == every.fits["hd95"].count()
    assert not some.partial
    pd.testing.assert_frame_equal(some.table("hd95"), every.table("hd95"))
    pd.testing.assert_frame_equal(some.optimism("hd95"), every.optimism("hd95"))
    assert every.ois("hd95")["fcm"] <= every.ods("hd95")["fcm"]
    with pytest.raises(ValueError, match="name: hd95, fits: all"):
        some.ods("hd95")

    journal = [each.read_bytes() for each in segments(some.folder)]
    run(tmp_path, images, metrics=["dice", "hd95"], **keys)
    assert [each.read_bytes() for each in segments(some.folder)] == journal
    segments(some.folder)[-1].unlink()
    assert fuzzsweep.load(some.folder).partial
    assert_same_rows(run(tmp_path, images, metrics=["dice", "hd95"], **keys).fits, some.fits)


def test_another_selection_says_what_it_lacks(tmp_path, images):
    algorithms = [{"name": "fcm", "grid": {"n_clusters": [3, 2]}}]
    keys = {"metrics": ["dice", "hd95"], "index": "partition_coefficient"}
    results = run(tmp_path, images, algorithms=algorithms, **keys).reselected("label-free")
    with pytest.warns(UserWarning, match="hd95 was not computed"):
        assert results.table("hd95")["fcm"].isna().any()


def test_adding_metrics_repeats_no_fit_whose_map_is_kept(tmp_path, images):
    algorithms = [{"name": "own.py:cut", "grid": {"levels": [2, 3, 4]}}, GRID]
    before = run(tmp_path, images, metrics=["dice"], algorithms=algorithms)
    added = ["dice", "hd95", "assd", "boundary_f", "iterations", "kappa"]
    after = run(tmp_path, images, metrics=added, algorithms=algorithms)
    assert (tmp_path / "calls.log").read_text() == "." * 9
    assert after.counts["computed"] == 0
    pd.testing.assert_frame_equal(after.fits[before.fits.columns], before.fits, check_exact=True)
    afresh = run(tmp_path, images, "afresh", metrics=added, algorithms=algorithms)
    assert_same_rows(after.fits, afresh.fits)
    assert after.table("hd95").notna().all(axis=None)
    assert len(after.history("fcm", "0")) == after.table("iterations")["fcm"].iloc[0]


@pytest.mark.parametrize("label_maps", ["none", "selected"])
def test_a_users_method_is_not_fitted_twice_for_a_costly_metric(tmp_path, images, label_maps):
    algorithms = [{"name": "own.py:cut", "grid": {"levels": [2, 3]}}]
    keys = {"metrics": ["dice", "assd"], "algorithms": algorithms, "label_maps": label_maps}
    assert run(tmp_path, images, **keys).table("assd").notna().all(axis=None)
    assert (tmp_path / "calls.log").read_text() == "." * 6


def test_a_deferred_metric_that_fails_changes_no_choice(tmp_path, images):
    broken = {"name": "own.py:broken", "fits": "selected"}
    plain = run(tmp_path, images, "plain", metrics=["dice"], algorithms=[GRID])
    results = run(tmp_path, images, metrics=["dice", broken], algorithms=[GRID])
    assert results.choices.first == plain.choices.first
    assert results.problems["cause"].tolist() == ["RuntimeError: no score"] * 3
    for retry, added in ((False, 0), (True, 1)):
        count = len(segments(results.folder))
        keys = {"metrics": ["dice", broken], "algorithms": [GRID]}
        run(tmp_path, images, options={"retry_failed": retry}, **keys)
        assert len(segments(results.folder)) == count + added


def test_iterations_histories_and_the_estimator(tmp_path, images):
    algorithms = [{"name": "fcm", "params": {"init": "histogram"}}, "own.py:cut"]
    names = ["ca", "iterations", "own.py:spread"]
    results = run(tmp_path, images, metrics=names, algorithms=algorithms)
    X = 255 * results.prepared(0).case.data.reshape(-1, 1)
    model = FCM(n_clusters=3, init="histogram").fit(X)
    np.testing.assert_allclose(results.history("fcm", "0"), model.objective_history_, rtol=1e-5)
    assert results.table("iterations")["fcm"].iloc[0] == model.n_iter_
    assert results.table("spread")["fcm"].iloc[0] == pytest.approx(np.ptp(model.cluster_centers_))
    assert results.table("spread")["own.py:cut"].isna().all()
    with pytest.raises(ValueError, match="objective_history_"):
        results.history("own.py:cut", "0")


def test_an_own_metric_that_is_named_as_an_error_is_minimised(tmp_path):
    def rand_error(labels, truth):
        return 1 - metrics.rand_score(truth, labels)

    table = write_table(tmp_path / "blobs.csv")
    turned = {"name": rand_error, "label": "turned", "lower_is_better": False}
    sweep = {"datasets": [table], "algorithms": [GRID], "metrics": [rand_error, turned]}
    results = run_here(sweep | {"select": "oracle"}, tmp_path / "run")
    assert results.selected.rand_error.max() == results.fits.rand_error.min()
    assert not results.manifest.measure("turned").lower_is_better


def test_scikit_learns_metrics_by_their_names(tmp_path):
    table = write_table(tmp_path / "blobs.csv", gap=1.0)
    names = "homogeneity_score accuracy_score cohen_kappa_score davies_bouldin_score zero_one_loss"
    listed = [f"sklearn.metrics.{name}" for name in names.split()] + ["ca", "kappa"]
    listed.append({"name": "sklearn.metrics.f1_score", "params": {"average": "micro"}})
    algorithms = [{"name": "fcm", "params": {"n_clusters": 4}}]
    results = run(tmp_path, table, metrics=listed, algorithms=algorithms)
    case, labels, row = results.prepared(0).case, results.labels("fcm"), results.fits.iloc[0]
    truth = case.truths[0].codes
    assert row["homogeneity_score"] == pytest.approx(metrics.homogeneity_score(truth, labels))
    assert row["davies_bouldin_score"] == pytest.approx(
        metrics.davies_bouldin_score(case.data, labels)
    )
    assert [row["accuracy_score"], row["f1_score"]] == pytest.approx([row["ca"]] * 2)
    assert row["cohen_kappa_score"] == pytest.approx(row["kappa"])
    costs = [each.name for each in results.manifest.metrics if each.lower_is_better]
    assert costs == ["davies_bouldin_score", "zero_one_loss"]
    assert not results.manifest.measure("davies_bouldin_score").needs_truth


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (["ca", "boundary_f"], "outlines in images, and the case 'blobs' is a table"),
        (["sklearn.metrics.roc_auc_score"], r"f\(labels, truth\)"),
        ([{"name": "silhouette", "fits": "selected"}], "needs all fits"),
        (["ca", {"name": "nmi", "fits": "selected"}], "leave out `fits`"),
    ],
)
def test_what_cannot_take_effect_is_refused(tmp_path, listed, message):
    with pytest.raises(ValueError, match=message):
        run(tmp_path, write_table(tmp_path / "blobs.csv"), metrics=listed, algorithms=["fcm"])


def test_each_noise_level_has_its_own_dataset_scale(tmp_path, images):
    noise = ["none", {"kind": "gaussian", "std": 0.4}]
    search = {"name": "kmeans", "optuna": {"evaluations": 2, "space": {"n_clusters": [2, 3]}}}
    keys = {"metrics": ["voi", "boundary_f"], "noise": noise, "trials": 2}
    results = run(tmp_path, images, algorithms=[GRID, "own.py:cut", search], **keys)
    fits = results.fits.query("algorithm == 'fcm'")
    means = fits.pivot_table("voi", ["noise", "case"], "params")
    by_noise = means.groupby("noise").mean()
    assert by_noise.idxmin(axis=1).nunique() == 2
    assert results.ods()["fcm"] == pytest.approx(by_noise.min(axis=1).mean())
    assert results.ods(noise="none")["fcm"] == pytest.approx(by_noise.loc["none"].min())
    assert results.ois()["fcm"] == pytest.approx(means.min(axis=1).mean())
    for best in (results.ods, results.ois):
        assert best("boundary_f")["own.py:cut"] == pytest.approx(
            results.overall("boundary_f")["own.py:cut"]
        )
        assert np.isnan(best()["kmeans"])


def test_the_report_marks_ods_and_counts_the_lost_classes(tmp_path, images):
    algorithms = [GRID, {"name": "kmeans", "params": {"n_clusters": 2}}]
    names = ["boundary_f", "hd95", "iterations"]
    results = run(tmp_path, images, metrics=names, algorithms=algorithms, select="oracle")
    results.report()
    latex = (results.folder / "tables/ods-ois.tex").read_text("utf-8")
    assert "chosen with the true labels" in latex
    assert f"{results.ois()['fcm']:.4f}" in latex
    assert "selected fits only: hd95" in latex
    assert "3 for kmeans" in (results.folder / "tables/hd95.md").read_text("utf-8")
    assert "inf" in (results.folder / "tables/hd95-per-class.csv").read_text("utf-8")
    assert (results.folder / "figures/objectives.png").is_file()
    opening = (
        "import fuzzsweep, sys; fuzzsweep.load('run').ods(); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", opening], cwd=tmp_path, check=True)


def test_the_berkeley_benchmarks_example_at_each_scale_and_at_ods_and_ois(tmp_path, data):
    files = sorted((data / "bsds500/bench/data/segs").glob("*.mat"))
    photos = (Image.open(data / f"bsds500/data/images/test/{file.stem}.jpg") for file in files)
    means = np.array([np.mean(photo) / 255 for photo in photos])
    maps = [list(loadmat(file)["segs"][0]) for file in files]

    def example(image, scale=1):
        return maps[np.abs(means - image.mean()).argmin()][scale - 1]

    sweep = {
        "datasets": [{"kind": "bsds", "cases": [file.stem for file in files]}],
        "metrics": ["boundary_f", "pri", "voi", "covering"],
        "algorithms": [{"name": example, "grid": {"scale": [3, 1, 2, 5, 4]}}],
        "select": "oracle",
    }
    results = run_here(sweep, tmp_path)
    pooling = Pooling(results.rows, results.manifest.measure())
    counts = pooling.terms(scales_of(results.rows, np.arange(5), 0)[0]).sum(axis=0)
    published = [
        [0.602460, 0.443234, 0.383224, 0.380361, 0.274196],
        [0.848485, 0.926994, 0.966793, 0.985903, 0.995841],
        [0.704614, 0.599718, 0.548880, 0.548941, 0.429996],
    ]
    ours = [*recall_and_precision(counts), pooling.score(counts)]
    np.testing.assert_allclose(ours, published, atol=0.001, rtol=0)
    optima = {
        "boundary_f": (0.704614, 0.708571),
        "pri": (0.826926, 0.898299),
        "voi": (1.36877, 1.11563),
        "covering": (0.654023, 0.725074),
    }
    for name, expected in optima.items():
        found = results.ods(name).item(), results.ois(name).item()
        assert found == pytest.approx(expected, abs=0.001 if name == "boundary_f" else 1e-5)
    assert results.overall().item() == pytest.approx(results.ois().item())
