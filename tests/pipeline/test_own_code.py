"""Users' methods, metrics, features and noise; and that editing them leaves nothing stale."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.cluster import KMeans
from sweeping import (
    MOSAICS,
    assert_same_rows,
    command,
    forecast,
    run_here,
    write,
    write_sweep,
    write_table,
)

from fuzzsweep.algorithms import Needs

CUT = '''
    """Cuts."""
    def cut(X):
        from parts.levels import LEVEL
        return X[:, 0] > LEVEL
'''


@pytest.fixture
def project(tmp_path):
    write(
        tmp_path / "mine.py", "from helper import cut\n\ndef method(data):\n    return cut(data)\n"
    )
    write(tmp_path / "helper.py", CUT)
    write(tmp_path / "parts/levels.py", "LEVEL = 0\n")
    write(tmp_path / "other.py", "def method(X):\n    return X[:, 1] > 0\n")
    algorithms = ["mine.py:method", "other.py:method", "fcm"]
    sweep = write_sweep(
        tmp_path, trials=2, datasets=[write_table(tmp_path / "t.csv")], algorithms=algorithms
    )
    assert run_here(sweep, tmp_path / "run").counts["computed"] == 6
    return sweep


def test_editing_a_helpers_helper_recomputes_exactly_its_fits_and_plan_says_why(project, tmp_path):
    write(tmp_path / "parts/levels.py", "LEVEL = 9\n")
    ahead = forecast(project, tmp_path / "run")
    assert (ahead.fits, ahead.done) == (6, 4)
    assert ahead.changes == ["mine.py:method: its code changed in parts/levels.py (top level)"]
    results = run_here(project, tmp_path / "run")
    assert results.counts["computed"] == 2
    assert list(results.fits.clusters[:2]) == [1, 1]
    assert "helper" not in sys.modules


def test_comments_docstrings_and_layout_do_not_count(project, tmp_path):
    write(
        tmp_path / "helper.py",
        CUT.replace("Cuts.", "Splits.").replace("> LEVEL", ">  (LEVEL)  # why"),
    )
    assert run_here(project, tmp_path / "run").counts["computed"] == 0


def test_replacing_a_file_recomputes_its_case(project, tmp_path):
    write_table(tmp_path / "t.csv", seed=1)
    assert "t/t: its files" in forecast(project, tmp_path / "run").changes[0]
    assert run_here(project, tmp_path / "run").counts["computed"] == 6


def python(*arguments, cwd):
    output = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True
    )
    assert output.returncode == 0, output.stderr
    return output.stdout.split()


def test_a_users_cached_kernel_follows_an_edit_to_its_callee(tmp_path):
    header = "import numba\n@numba.njit(cache=True)\n"
    body = "def f(x): return x > level()\ndef method(X): return f(X[:, 0].copy())"
    write(tmp_path / "mine.py", f"from inner import level\n{header}{body}")
    write_sweep(tmp_path, datasets=[write_table(tmp_path / "t.csv")], algorithms=["mine.py:method"])
    script = (
        "import fuzzsweep as f; print(*f.run('sweep.yaml', workers=0, report=False).fits.clusters)"
    )
    for level, clusters in ((0, "2"), (99, "1")):
        write(tmp_path / "inner.py", f"{header}def level(): return {level}")
        assert python("-c", script, cwd=tmp_path) == [clusters]


NOTEBOOK = """
    import json, sys, fuzzsweep

    LEVEL = float(sys.argv[1])

    def side(x):
        return x > LEVEL

    class Mine:
        def __init__(self, column=0):
            self.column = column

        def fit(self, X):
            self.labels_ = side(X[:, self.column])
            return self

    sweep = json.load(open("sweep.yaml"))
    sweep["algorithms"] = [{"name": Mine, "grid": {"column": [0, 1]}}]
    print(fuzzsweep.run(sweep, "run", workers=int(sys.argv[2]), report=False).counts["computed"])
"""


def test_a_class_from_a_script_without_a_main_guard_reaches_the_workers(tmp_path):
    write_sweep(tmp_path, datasets=[write_table(tmp_path / "t.csv")])
    for text, level, workers, computed in (("", 0, 1, 2), ("# moved\n\n", 0, 0, 0), ("", 1, 0, 2)):
        script = write(tmp_path / "script.py", NOTEBOOK)
        script.write_text(text + script.read_text())
        assert python(script, level, workers, cwd=tmp_path) == [str(computed)]


def test_installed_clusterers_work_as_they_are(tmp_path):
    names = [
        "sklearn.cluster.KMeans",
        "sklearn.mixture.GaussianMixture",
        "sklearn.cluster.HDBSCAN",
        "gmm",
    ]
    table = write_table(tmp_path / "t.csv", seed=3, gap=20)
    instance = {"name": KMeans(n_init=2), "params": {"n_clusters": "case"}}
    fits = run_here({"datasets": [table], "algorithms": [*names, instance]}, tmp_path / "run").fits
    assert list(fits.algorithm) == [*names, "KMeans"]
    assert list(fits.nmi) == pytest.approx([1] * 5)


def vandal(X, image, source):
    for array in (X, image, source.X, source.labels):
        array[...] = 0
    np.random.seed(1)  # noqa: NPY002
    return np.zeros(len(X))


def careless(X, source):
    noise = np.random.normal(size=len(X))  # noqa: NPY002
    return X[:, 0] * (1 + noise) > source.X[source.labels == 1, 0].mean()


def test_one_fit_cannot_damage_another(tmp_path):
    sweep = {"trials": 2, "datasets": [MOSAICS], "algorithms": [careless, "kl-tfcm-f"]}
    alone = run_here(sweep, tmp_path / "alone").fits
    together = run_here(
        sweep | {"algorithms": [vandal, *sweep["algorithms"]]}, tmp_path / "together"
    ).fits
    assert set(together.status) == {"ok"}
    assert_same_rows(together.query("algorithm != 'vandal'").reset_index(drop=True), alone)
    assert alone.nmi[0] != alone.nmi[1]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda X: X[1:, 0], "shape (1023,); expected (1024,) or (32, 32)"),
        (lambda X: X[:, 0] * np.nan, "NaN"),
        (lambda X: X[:, 0], "not whole numbers"),
        (lambda X: None, "returned None"),
        (lambda X: (X, X), "a tuple of 2"),
    ],
)
def test_output_that_is_not_labels_fails_the_fit(tmp_path, method, message):
    fits = run_here(
        {"datasets": [MOSAICS | {"clusters": 2}], "algorithms": [method]}, tmp_path
    ).fits
    assert list(fits.status) == ["failed"]
    assert message in fits.note[0]


PARTS = """
    import numpy as np

    def inverted(image, power=1):
        return (1 - image) ** power

    def stripes(image, rng, every):
        image[::every] = 1
        return image

    def share(labels, truth, of=0):
        return np.mean(truth == of)

    def bright(X):
        return X[:, 0] > 0
"""


def test_their_features_noise_and_metric_plug_in_and_count_in_a_fits_name(tmp_path):
    write(tmp_path / "parts.py", PARTS)
    sweep = {
        "datasets": [MOSAICS | {"clusters": 3, "features": "parts.py:inverted"}],
        "noise": [{"kind": "parts.py:stripes", "every": [1, 2]}],
        "metrics": ["nmi", {"name": "parts.py:share", "params": {"of": 1}}],
        "algorithms": ["parts.py:bright", "fcm"],
    }
    results = run_here(write_sweep(tmp_path, **sweep), tmp_path / "run")
    bright = results.fits.query("algorithm == 'parts.py:bright'")
    assert list(zip(bright.noise, bright.level, bright.clusters, strict=True)) == [
        ("stripes", 1, 1),
        ("stripes", 2, 2),
    ]
    assert set(results.fits.share) == {np.mean(results.prepared(0).case.truths[0].codes == 1)}
    write(tmp_path / "parts.py", PARTS.replace("np.mean(", "np.sum("))
    again = run_here(tmp_path / "sweep.yaml", tmp_path / "run")
    assert again.counts["computed"] == 0
    np.testing.assert_allclose(again.fits.share, results.fits.share * 32 * 32)


def test_features_that_raise_fail_their_scenes_fits(tmp_path):
    dataset = MOSAICS | {"features": lambda image: 1 / 0}
    fits = run_here({"trials": 2, "datasets": [dataset], "algorithms": ["fcm"]}, tmp_path).fits
    assert list(fits.status) == ["failed"] * 6
    assert "ZeroDivisionError" in fits.note[5]


def test_masks_made_elsewhere_enter_as_an_algorithm(tmp_path):
    sweep = {
        "trials": 2,
        "datasets": [MOSAICS],
        "noise": ["none", {"kind": "gaussian", "std": 0.1}],
    }
    first = run_here(sweep | {"algorithms": ["fcm"]}, tmp_path / "run")
    for i in (1, 2):
        truth = first.prepared(2 * i - 2).case.truths[0].codes
        Image.fromarray((truth * 100).astype(np.uint8)).save(tmp_path / f"target-{i}.png")
    file = write_sweep(
        tmp_path, **sweep, algorithms=["fcm", {"masks": "{case}.png", "label": "net"}]
    )
    table = run_here(file, tmp_path / "run").table("ca")["net"]
    np.testing.assert_array_equal(table, [1, np.nan, 1, np.nan, np.nan, np.nan])
    Image.new("L", (32, 32)).save(tmp_path / "target-1.png")
    assert run_here(file, tmp_path / "run").counts["computed"] == 1
    Image.new("L", (9, 9)).save(tmp_path / "target-1.png")
    with pytest.raises(ValueError, match=r"target-1.png has the size \(9, 9\)"):
        run_here(file, tmp_path / "run")


def test_the_starter_sweep_runs_as_written(tmp_path):
    assert command("init", cwd=tmp_path).returncode == 0
    assert command("init", cwd=tmp_path).returncode == 2
    assert json.loads(command("plan", "sweep.yaml", "--json", cwd=tmp_path).stdout)["fits"] == 120
    assert set(run_here(tmp_path / "sweep.yaml", tmp_path / "run").rank().index) == {
        "fcm",
        "mkt-rfcca",
        "mine",
    }


@pytest.mark.parametrize("need", [{"random": False}, {"case": "images"}, {"source": True}])
def test_a_need_that_would_mean_nothing_is_refused(need):
    with pytest.raises(ValueError, match=f"Needs takes one of .* as {next(iter(need))}, not"):
        Needs(**need)
