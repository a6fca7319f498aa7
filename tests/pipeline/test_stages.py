"""Each stage is computed once, stored under its own key, and built again when it is lost."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import calinski_harabasz_score, normalized_mutual_info_score
from sweeping import MOSAICS, assert_same_rows, command, forecast, run_here, write, write_sweep

import fuzzsweep
from fuzzsweep.pipeline.results.journal import read_journal

TRUTH = np.tile(np.arange(16) >= 8, (16, 1)).astype(np.uint8)
CODE = """
    import os, pathlib, time
    import numpy as np

    HERE = pathlib.Path(__file__).parent

    def called(what, image):
        with open(HERE / "calls", "a") as calls:
            print(what, os.getpid(), float(np.sum(image)), file=calls)

    def unseeded(image):
        called("fit", image)
        return 7 * (image + np.random.default_rng().normal(0, 0.2, image.shape) > 0.5) - 1

    def cut(X, level=0.5, pause=0):
        called("fit", X)
        time.sleep(pause)
        return X[:, 0] > level

    class Soft:
        def fit(self, X):
            called("fit", X)
            share = np.random.default_rng().uniform(0.6, 0.9)
            self.labels_ = (X[:, 0] > 127).astype(int)
            self.membership_ = np.where(np.eye(2)[self.labels_], share, 1 - share)

    def plain(image):
        called("features", image)
        return image

    def weighted(image):
        return image * np.load(HERE / "weights.npy")

    def shifted(image, rng):
        return image + np.load(HERE / "weights.npy") - 1

    def net(X):
        return X[:, 0] > 127 * np.load(HERE / "weights.npy")

    def retrained_under_way(X, variant):
        answer = X[:, 0] > 127 * np.load(HERE / "weights.npy")
        if variant == 1:
            import subprocess, sys
            retrain = "import numpy, sys; numpy.save(sys.argv[1] + '.npy', 1.0)"
            subprocess.run([sys.executable, "-c", retrain, HERE / "weights"], check=True)
        return answer

    def lowest(labels):
        return labels.min()

    def share(labels, truth):
        return np.mean((labels == 6) == truth)

    def scaled(labels):
        return float(np.load(HERE / "weights.npy"))

    def crashing(labels):
        os._exit(3)

    def hanging(image, rng=None):
        called("hang", image)
        time.sleep(100)
"""


@pytest.fixture
def sweep(tmp_path):
    """Writes a sweep of noisy pictures with these keys, and runs it."""
    write(tmp_path / "m.py", CODE)
    np.save(tmp_path / "weights.npy", 9.0)

    def run(cases=2, workers=0, retry_failed=False, features=None, **keys):
        for case in range(cases):
            noise = np.random.default_rng(case).integers(0, 40, TRUTH.shape, np.uint8)
            Image.fromarray(40 + 140 * TRUTH + noise).save(tmp_path / f"{case}.png")
            Image.fromarray(255 * TRUTH).save(tmp_path / f"{case}_mask.png")
        dataset = {"kind": "images", "images": "*.png", "truth": "*_mask.png", "features": features}
        file = write_sweep(tmp_path, datasets=[dataset], **keys)
        return run_here(file, tmp_path / "run", workers=workers, retry_failed=retry_failed)

    return run


def calls(folder, what):
    lines = (folder / "calls").read_text().splitlines()
    return [tuple(line.split()[1:]) for line in lines if line.startswith(what)]


def test_a_method_that_does_not_repeat_itself_is_shown_as_it_was_scored(sweep, tmp_path):
    results = sweep(trials=3, algorithms=["m.py:unseeded"])
    assert len(calls(tmp_path, "fit")) == 6
    for row, nmi in results.fits.nmi.items():
        labels = results.rows.kept_map(row)
        assert normalized_mutual_info_score(TRUTH.ravel(), labels.ravel()) == pytest.approx(nmi)


@pytest.mark.parametrize("workers", [0, 1])
def test_new_metrics_are_scored_from_the_kept_maps(sweep, tmp_path, workers):
    keys = {"trials": 2, "algorithms": ["m.py:unseeded", "m.py:Soft", "fcm"], "workers": workers}
    before = sweep(**keys).fits
    more = ["m.py:lowest", "m.py:share", "calinski_harabasz", "partition_coefficient"]
    write_sweep(tmp_path, **json.loads((tmp_path / "sweep.yaml").read_text()), metrics=more)
    ahead = forecast(tmp_path / "sweep.yaml", tmp_path / "run")
    assert (ahead.todo, ahead.unscored) == (0, 12)

    results = sweep(**keys, metrics=["nmi", "ri", "ca", *more])
    assert (len(calls(tmp_path, "fit")), results.counts["computed"]) == (8, 0)
    pd.testing.assert_frame_equal(results.fits[before.columns], before)
    for row in results.fits.query("algorithm == 'm.py:unseeded'").itertuples():
        labels, image = (
            results.label_map(row.Index),
            np.array(Image.open(tmp_path / f"{row.case}.png")),
        )
        assert (row.lowest, row.share) == (-1, np.mean(labels == TRUTH))
        expected = calinski_harabasz_score(image.reshape(-1, 1), labels.ravel())
        assert row.calinski_harabasz == pytest.approx(expected)
    soft = results.fits.query("algorithm != 'm.py:unseeded'").partition_coefficient
    assert soft.between(0.5, 1).all()


def test_without_maps_a_new_metric_replaces_a_users_fit_whole(sweep):
    sweep(algorithms=["m.py:unseeded"], label_maps="none")
    fits = sweep(algorithms=["m.py:unseeded"], label_maps="none", metrics=["ca", "m.py:share"]).fits
    np.testing.assert_allclose(fits.ca, fits.share)


def test_a_metric_that_crashes_costs_no_fit(sweep, tmp_path):
    keys = {"algorithms": ["m.py:cut"], "workers": 1, "cases": 1}
    broken = sweep(**keys, metrics=["nmi", "m.py:crashing"]).fits
    assert list(broken.status) == ["failed"]
    assert "status 3" in broken.note[0]
    fitted = len(calls(tmp_path, "fit"))
    assert sweep(**keys, metrics=["nmi", "m.py:crashing"], retry_failed=True).counts["failed"] == 1
    assert list(sweep(**keys).fits.status) == ["ok"]
    assert len(calls(tmp_path, "fit")) == fitted


def test_an_extractor_runs_once_for_a_case_whoever_asks_and_in_later_runs(sweep, tmp_path):
    own = {"name": "m.py:cut", "features": "m.py:plain", "params": {"pause": 0.2}}
    algorithms = [
        own | {"grid": {"level": [0.3, 0.4, 0.5, 0.6]}},
        {"name": "fcm", "features": "m.py:plain"},
    ]
    sweep(algorithms=algorithms, workers=4)
    assert len({pid for pid, _ in calls(tmp_path, "fit")}) > 2
    results = sweep(algorithms=["m.py:cut", "kmeans"], features="m.py:plain")
    assert list(results.fits.nmi) == [1] * 4
    assert len(calls(tmp_path, "features")) == 2


@pytest.mark.parametrize(
    "keys", [{"features": "m.py:hanging"}, {"noise": [{"kind": "m.py:hanging"}]}]
)
def test_the_timeout_stops_preparing_a_case_once_for_all_its_fits(sweep, tmp_path, keys):
    fits = sweep(cases=1, trials=3, algorithms=["m.py:cut"], timeout=1, workers=2, **keys).fits
    assert list(fits.note.str.startswith("Timed out")) == [True] * 3
    assert len(calls(tmp_path, "hang")) == 1


@pytest.mark.parametrize(
    ("keys", "whose"),
    [
        ({"algorithms": ["m.py:net"]}, "m.py:net"),
        ({"algorithms": [{"name": "m.py:cut", "features": "m.py:weighted"}]}, "m.py:cut"),
        (
            {
                "algorithms": ["m.py:cut"],
                "noise": [{"kind": "m.py:shifted"}],
                "features": "m.py:plain",
            },
            "m.py:cut",
        ),
    ],
)
def test_new_weights_void_what_stands_on_them_and_plan_says_so(sweep, tmp_path, keys, whose):
    assert list(sweep(**keys).fits.nmi) == [0, 0]
    assert sweep(**keys).counts["computed"] == 0
    np.save(tmp_path / "weights.npy", 1.0)
    ahead = forecast(tmp_path / "sweep.yaml", tmp_path / "run")
    assert (ahead.todo, ahead.changes) == (2, [f"{whose}: the file weights.npy changed"])
    assert list(sweep(**keys).fits.nmi) == [1, 1]
    assert not forecast(tmp_path / "sweep.yaml", tmp_path / "run").changes
    assert sweep(**keys).counts["computed"] == 0
    np.save(tmp_path / "weights.npy", 9.0)
    assert list(sweep(**keys).fits.nmi) == [0, 0]
    assert list(fuzzsweep.load(tmp_path / "run").fits.nmi) == [0, 0]


def test_a_file_that_only_a_metric_or_another_algorithm_reads_costs_no_fit(sweep, tmp_path):
    algorithms = [{"name": "kmeans", "features": "m.py:weighted"}, "fcm"]
    keys = {"algorithms": algorithms, "metrics": ["nmi", "m.py:scaled"]}
    sweep(**keys)
    np.save(tmp_path / "weights.npy", 2.0)
    results = sweep(**keys)
    assert (results.counts["computed"], set(results.fits.scaled)) == (2, {2})


def test_plan_names_an_edit_to_an_extractor(sweep, tmp_path):
    sweep(algorithms=["fcm"], features="m.py:weighted")
    write(tmp_path / "m.py", CODE.replace("return image * np", "return image / np"))
    ahead = forecast(tmp_path / "sweep.yaml", tmp_path / "run")
    assert ahead.changes == ["fcm: its code changed in the features of m.py (weighted)"]


def test_weights_that_change_under_a_run_are_not_mixed(sweep):
    algorithm = {"name": "m.py:retrained_under_way", "grid": {"variant": [0, 1, 2]}}
    with pytest.warns(UserWarning, match="weights.npy, which changed while"):
        assert list(sweep(cases=1, algorithms=[algorithm]).fits.nmi) == [1, 1, 1]


def test_a_case_in_another_file_format_keeps_its_fits(sweep, tmp_path):
    sweep(cases=1, algorithms=["m.py:cut"])
    Image.open(tmp_path / "0.png").save(tmp_path / "0.bmp")
    dataset = {"kind": "images", "images": "0.bmp", "truth": "0_mask.png"}
    file = write_sweep(tmp_path, datasets=[dataset], algorithms=["m.py:cut"])
    assert run_here(file, tmp_path / "run").counts["computed"] == 0


@pytest.mark.parametrize("is_deleted", [True, False])
@pytest.mark.parametrize("lost", ["cases.zarr", "labels.zarr"])
def test_a_lost_store_is_built_again(sweep, tmp_path, lost, is_deleted):
    keys = {"algorithms": ["fcm", "m.py:net"], "noise": ["none", {"kind": "gaussian", "std": 0.1}]}

    def state(results):
        maps = [results.rows.kept_map(row) for row in results.fits.index]
        return [*maps, *(results.prepared(scene).case.data for scene in range(4))]

    first = sweep(**keys)
    before = state(first)
    for file in (tmp_path / "run" / lost).iterdir():
        file.write_bytes(file.read_bytes()[:-40])
    if is_deleted:
        shutil.rmtree(tmp_path / "run" / lost)
    again = sweep(**keys)
    assert again.counts["computed"] == 0
    assert_same_rows(again.fits, first.fits)
    np.testing.assert_equal(state(again), before)


def test_rows_keep_their_libraries_and_the_report_says_when_they_differ(
    sweep, tmp_path, monkeypatch
):
    assert not sweep(algorithms=["fcm"]).rows.mixed_versions
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    results = sweep(algorithms=["fcm", "kmeans"])
    assert list(results.fits.versions.str.contains("python 3.99.0")) == [False, True] * 2
    assert results.fits.versions.str.contains(f"numpy {np.__version__}").all()
    assert "computed by different versions: python" in results.report().read_text("utf-8")


def test_bad_data_leaves_nothing_behind_and_names_its_file(tmp_path):
    write(tmp_path / "a.png", "not a picture")
    file = write_sweep(
        tmp_path, datasets=[{"kind": "images", "images": "a.png"}], algorithms=["fcm"]
    )
    with pytest.raises(ValueError, match=r"datasets\[0\].*Case 'a': Cannot read .*a\.png"):
        run_here(file, tmp_path / "runs/deep", workers=1)
    assert not (tmp_path / "runs").exists()


def test_large_arrays_go_through_the_store_and_leave_it_again(tmp_path):
    image = np.random.default_rng(0).random((100, 100))
    sweep = {
        "datasets": [{"kind": "images", "images": image, "clusters": 2}],
        "algorithms": ["fcm"],
    }
    results = run_here(sweep, tmp_path, workers=1)
    np.testing.assert_allclose(results.prepared(0).case.data, image, rtol=1e-6)
    assert [file.name[:5] for file in (tmp_path / "cases.zarr").iterdir()] == ["case-"]


def test_only_the_cheap_maps_that_are_shown_are_made_again(tmp_path):
    sweep = {"trials": 500, "datasets": [MOSAICS], "algorithms": ["fcm"]}  # of 1,024 pixels
    results = run_here(sweep, tmp_path)
    added = [record for record in read_journal(tmp_path) if not record.clusters]
    assert sum(len(record.seed) for record in added) <= 3
    assert results.rows.has_map[list(results.choices.shown.values())].all()
    assert results.rows.has_map.sum() < 150


def test_a_small_case_keeps_every_map_and_no_fit_is_repeated(tmp_path):
    results = run_here({"trials": 5, "datasets": [MOSAICS], "algorithms": ["fcm"]}, tmp_path)
    assert all(record.clusters for record in read_journal(tmp_path))
    assert results.rows.has_map.all()


def test_plan_measures_a_sample_and_writes_nothing(sweep, tmp_path):
    sweep(cases=4, algorithms=["fcm"])
    shutil.rmtree(tmp_path / "run")
    write(
        tmp_path / "wide.py",
        "import numpy as np\ndef f(image):\n    return np.random.random((16, 16, 2000))",
    )
    slow = {"name": "m.py:cut", "features": "wide.py:f", "params": {"pause": 0.25}}
    write_sweep(
        tmp_path,
        **json.loads((tmp_path / "sweep.yaml").read_text()) | {"algorithms": [slow], "trials": 100},
    )
    before = set(tmp_path.iterdir())
    ahead = json.loads(command("plan", "sweep.yaml", "--json", cwd=tmp_path).stdout)
    assert len(calls(tmp_path, "fit")) < 10
    assert ahead["seconds"] >= 400 * 0.25
    assert 0.8 < ahead["disk_bytes"] / (4 * 16 * 16 * 2000 * 8) < 1.5
    assert set(tmp_path.iterdir()) - before == {tmp_path / "calls"}
