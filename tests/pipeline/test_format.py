"""Runs that release 0.1.0 stored, in format 1, open whole. Never remake them with later code.

`format-1` is itself a run without pictures, and its fits.csv is what that release showed.
`format-1/whole.zip` was written by running this file as a program with the Python of release 0.1.0
(commit a277c1f), which calls `make_fixture`. For each of two sweeps of generated data it holds:

    NAME/sweep.yaml     the sweep, beside its data and its own code
    NAME/run            the run: journal, manifest, cache, cases.zarr and labels.zarr
    NAME/answers.json   what `answers` returned
    NAME/export         what `fuzzsweep export` wrote
    NAME/status.json    what `fuzzsweep status` printed

Nothing was edited afterwards. Python was told to name files in tracebacks without their folder.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from servers import program
from sweeping import assert_same_rows, command, run_here, write, write_sweep, write_table

import fuzzsweep

FIXTURE = Path(__file__).with_name("format-1")
OWN_CODE = """
    import numpy as np

    def bands(X, n_clusters, random_state, jitter=0.0):
        if jitter < 0:
            raise ValueError("The jitter is negative.")
        noise = np.random.default_rng(random_state).normal(size=len(X))
        values = X[:, 0] + jitter * X[:, 0].std() * noise
        return values.argsort(kind="stable").argsort() * n_clusters // len(X)

    def largest(labels, truth):
        return np.unique(labels, return_counts=True)[1].max() / labels.size
"""
METRICS = [
    "nmi",
    "dice",
    "voi",
    "calinski_harabasz",
    {"name": "own.py:largest", "label": "largest"},
]
BANDS = {"name": "own.py:bands", "label": "bands", "grid": {"jitter": [-1, 0.2, 1]}}
SEARCH = {"evaluations": 4, "space": {"m": {"low": 1.1, "high": 4}}}
SWEEPS = {
    "images": {
        "datasets": [
            {
                "name": "discs",
                "kind": "images",
                "images": "images/*.png",
                "truth": "masks/*.png",
                "source": {"path": "source.png", "truth": "source_mask.png"},
            }
        ],
        "noise": ["none", {"kind": "gaussian", "std": [0.15]}],
        "reference": "kl-tfcm-f",
        "algorithms": [
            "kl-tfcm-f",
            {"name": "kl-tfcm-f", "label": "no pull", "params": {"lam": 0}, "ablation": True},
            {"name": "fcm", "optuna": SEARCH},
            BANDS,
        ],
    },
    "tables": {
        "datasets": [{"name": "blobs", "kind": "table", "path": "blobs.csv", "label": "kind"}],
        "label_maps": "all",
        "algorithms": ["kmeans", {"name": "fcm", "grid": {"m": [1.5, 3]}}, "flicm", BANDS],
    },
}


def records(table):
    return json.loads(table.reset_index().to_json(orient="records", double_precision=12))


def answers(results):
    """What the documented calls return, each as a list of records."""
    with warnings.catch_warnings(action="ignore"):  # a skipped algorithm is left out of the ranking
        tables = {"rank": results.rank().rename_axis("algorithm").rename("closeness")}
    tables |= {
        "fits": results.fits,
        "selected": results.selected,
        "chosen": results.chosen,
        "oracle": results.reselected("oracle").chosen,
        "overall": results.overall().rename("mean"),
        "baselines": results.baselines(),
        "per_class": results.per_class("dice"),
        "agreement": results.agreement(),
    }
    for metric in ("nmi", "dice", "voi", "calinski_harabasz", "largest"):
        tables |= {f"{metric} {how}": results.table(metric, how) for how in ("mean", "std")}
    found = {name: records(table) for name, table in tables.items()}
    found["studies"] = [
        {"study": name, "value": trial.value, **trial.params}
        for name, study in results.studies.items()
        for trial in study.trials
    ]
    found["labels"] = [
        {"labels": str(results.labels(algorithm, case, noise, level).tolist())}
        for (_, case, noise, level), scores in results.table().iterrows()
        for algorithm in scores.dropna().index
    ]
    maps = {row: results.rows.kept_map(row) for row in results.fits.query("status == 'ok'").index}
    found["label_map"] = [
        {"row": row, "labels": str(labels.tolist())}
        for row, labels in maps.items()
        if labels is not None
    ]
    return found


def assert_same_answers(found, folder):
    """A later release may add columns."""
    for name, expected in json.loads((folder / "answers.json").read_text()).items():
        expected = pd.DataFrame(expected)
        shown = pd.DataFrame(found[name])[expected.columns]
        pd.testing.assert_frame_equal(shown, expected, rtol=1e-9, atol=1e-11, obj=name)


def exported(folder):
    readers = {".npy": np.load, ".tif": tifffile.imread, ".png": lambda f: np.array(Image.open(f))}
    files = [*folder.glob("inputs/*/*"), *folder.glob("labels/*/*/*")]
    return {file.relative_to(folder).as_posix(): readers[file.suffix](file) for file in files}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def unpacked(name, folder):
    shutil.unpack_archive(FIXTURE / "whole.zip", folder)
    return folder / name


@pytest.fixture(params=SWEEPS)
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path)


def test_a_run_without_pictures_opens(tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run", ignore=shutil.ignore_patterns("*.zip"))
    results, expected = fuzzsweep.load(run), pd.read_csv(run / "fits.csv").fillna({"note": ""})
    fits = results.fits.assign(selected=results.fits.index.isin(results.selected.index))
    pd.testing.assert_frame_equal(fits[expected.columns], expected)
    assert [len(study.trials) for study in results.studies.values()] == [2, 2, 2]
    assert results.report().is_file()


@pytest.mark.parametrize("cached", [True, False])
def test_a_run_alone_gives_the_answers_that_it_gave(stored, tmp_path, cached):
    run = (stored / "run").rename(tmp_path / "moved")
    (stored / "own.py").unlink()
    if not cached:
        shutil.rmtree(run / "cache")
    assert_same_answers(answers(fuzzsweep.load(run)), stored)


def test_the_gallery_shows_each_input_and_label_map(tmp_path):
    stored = unpacked("images", tmp_path)
    results = fuzzsweep.load(stored / "run")
    assert "<img" in results.report().read_text(encoding="utf-8")
    assert (stored / "run/figures/gallery.png").is_file()
    images = [image for axes in results.figures()["gallery"].axes for image in axes.images]
    tiles = [np.asarray(image.get_array(), float).reshape(16 * 20, -1) for image in images]

    def shows_labels(tile, labels):
        colours, pairs = np.unique(tile, axis=0), np.unique(np.c_[tile, labels], axis=0)
        return len(colours) == len(pairs) == len(np.unique(labels))

    files = exported(stored / "export")
    assert len(files) == 6 + 6 * 4
    for name, array in files.items():
        values = array.ravel() * (255 if name.endswith(".tif") else 1)
        if name.startswith("inputs"):
            assert any(np.abs(tile[:, 0] - values).max() <= 1 for tile in tiles), name
        else:
            assert any(shows_labels(tile, values) for tile in tiles), name


def test_the_report_of_a_table_has_its_scatter_plots(tmp_path):
    run = unpacked("tables", tmp_path) / "run"
    assert command("report", run, cwd=tmp_path).returncode == 0
    assert (run / "figures/scatter.png").is_file()
    assert "The jitter is negative." in (run / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(os.name != "posix", reason="a folder's mode does not protect it here")
def test_a_run_that_may_only_be_read_is_opened_and_exported(stored):
    run, python = stored / "run", [sys.executable]
    if os.getuid() == 0:
        python = [program("setpriv", "util-linux"), "--bounding-set=-dac_override", *python]
    shutil.rmtree(run / "cache")
    subprocess.run(["chmod", "-R", "a-w", run], check=True)
    before = contents(run)

    def said(*line):
        done = subprocess.run([*python, *line], cwd=stored, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    script = f"""
        import json, os, runpy, sys, fuzzsweep
        assert not os.access("run", os.W_OK)
        sys.path.append({str(FIXTURE.parents[1])!r})
        answers = runpy.run_path({__file__!r})["answers"]
        print(json.dumps(answers(fuzzsweep.load("run"))))
    """
    found = said(write(stored / "script.py", script))
    assert_same_answers(found, stored)
    status = said("-m", "fuzzsweep", "status", "run", "--json")
    assert status.items() >= json.loads((stored / "status.json").read_text()).items()
    said("-m", "fuzzsweep", "export", "run", "--out", "again", "--json")
    np.testing.assert_equal(exported(stored / "again"), exported(stored / "export"))
    assert contents(run) == before
    subprocess.run(["chmod", "-R", "u+w", run], check=True)


def test_running_again_gives_what_a_new_run_gives_and_keeps_the_old_fits(stored):
    journal = contents(stored / "run/journal")
    old = fuzzsweep.load(stored / "run").fits.query("algorithm == 'bands' and noise == 'none'")
    again, new = (run_here(stored / "sweep.yaml", stored / out) for out in ("run", "new"))
    assert not again.partial
    assert contents(stored / "run/journal").items() >= journal.items()
    assert_same_rows(*(each.fits.drop(columns="note") for each in (again, new)))
    assert answers(again)["labels"] == answers(new)["labels"]
    same = again.fits.query("algorithm == 'bands' and noise == 'none'")
    np.testing.assert_allclose(same[["nmi", "largest"]], old[["nmi", "largest"]])
    assert run_here(stored / "sweep.yaml", stored / "run").counts["computed"] == 0


def _write_disc(image, mask, seed):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:16, :20]
    truth = np.where(np.hypot(y - 8, x - rng.integers(7, 13)) < 5, 2, x >= 10)
    grey = (60 + 65 * truth + rng.normal(0, 22, truth.shape)).clip(0, 255)
    for file, array in ((image, grey), (mask, 100 * truth)):
        file.parent.mkdir(exist_ok=True)
        Image.fromarray(array.astype(np.uint8)).save(file)


def make_fixture(root):
    assert fuzzsweep.__version__ == "0.1.0"
    describe = traceback.StackSummary.format_frame_summary
    traceback.StackSummary.format_frame_summary = lambda *frame: re.sub(
        r'File ".*/', 'File "', describe(*frame)
    )
    for name, sweep in SWEEPS.items():
        folder = write(root / name / "own.py", OWN_CODE).parent
        if name == "images":
            for seed, case in enumerate("abc"):
                _write_disc(folder / f"images/{case}.png", folder / f"masks/{case}.png", seed)
            _write_disc(folder / "source.png", folder / "source_mask.png", 3)
        else:
            write_table(folder / "blobs.csv", n=45, gap=2.0)
        write_sweep(folder, name=name, trials=3, metrics=METRICS, **sweep)
        os.chdir(folder)
        results = run_here("sweep.yaml", "run")
        write(folder / "answers.json", json.dumps(answers(results)))
        write(folder / "status.json", command("status", "run", "--json", cwd=folder).stdout)
        command("export", "run", "--out", "export", cwd=folder, check=True)
    shutil.make_archive(str(FIXTURE / "whole"), "zip", root)


if __name__ == "__main__":
    make_fixture(Path(sys.argv[1]))
