import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sweeping import MOSAICS, command, moments, run_here, write, write_table

import fuzzsweep
from fuzzsweep.pipeline.results.folder import sole_driver
from fuzzsweep.pipeline.results.journal import read_journal

SWEEP = {
    "trials": 2,
    "metrics": ["nmi", "stability", "hd95"],
    "label_maps": "all",
    "datasets": [MOSAICS],
    "noise": [{"kind": "gaussian", "std": [0.1]}],
    "algorithms": [{"name": "fcm", "grid": {"m": [1.5, 3]}}],
}
WIDER = SWEEP | {
    "trials": 3,
    "noise": [{"kind": "gaussian", "std": [0.1, 0.2]}],
    "algorithms": ["kmeans", {"name": "fcm", "grid": {"m": [1.5, 2, 3]}}],
}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sizes(folder):
    return {file: file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()}


def held(folder):
    """All that a run gives, read without fitting anything again."""
    results = fuzzsweep.load(folder)
    maps = [results.rows.kept_map(row) for row in results.fits.index]
    data = [results.prepared(scene).case.data for scene in range(len(results.scenes))]
    return results.fits, maps, data


def assert_holds(folder, expected):
    fits, *arrays = held(folder)
    pd.testing.assert_frame_equal(fits, expected[0], check_exact=True)
    np.testing.assert_equal(arrays, list(expected[1:]))


def test_it_removes_only_what_the_sweep_no_longer_names(tmp_path):
    run_here(WIDER, "run")
    run_here(SWEEP, "run")
    variation = run_here(SWEEP, "run", set={"seed": 1}).folder
    own = [write(tmp_path / "run" / place / "notes.txt", "mine") for place in ("", "cases.zarr")]
    expected, varied = held("run"), sizes(variation)
    before = sizes("run")

    said = fuzzsweep.clean("run", dry_run=True)
    assert sizes("run") == before
    assert said.fits == 6 * 4 * 3 - 3 * 2 * 2
    assert fuzzsweep.clean("run") == said
    assert sum(said.freed.values()) == sum(before.values()) - sum(sizes("run").values())
    assert all(said.freed[kind] > 0 for kind in ("fits", "label maps", "cases"))
    assert sum(fuzzsweep.clean("run").freed.values()) == 0
    assert_holds("run", expected)
    assert sizes(variation) == varied
    assert all(file.exists() for file in own)
    assert run_here(SWEEP, "run").computed == 0


def test_a_clean_that_is_killed_at_any_moment_loses_nothing(tmp_path):
    for sweep in (WIDER | {"label_maps": "none"}, WIDER | {"trials": 4}, SWEEP):
        run_here(sweep, "run")
    expected = held("run")
    states = moments(tmp_path / "run", lambda: fuzzsweep.clean("run"))
    assert len(states) > 8
    names = {file.relative_to("run") for file in sizes("run")}
    for state in states:
        assert_holds(state, expected)
        fuzzsweep.clean(state)
        assert {file.relative_to(state) for file in sizes(state)} == names


def test_a_replaced_fit_goes_and_features_only_if_asked(tmp_path, monkeypatch):
    code = """
        import os
        def cut(X): return X[:, 0] > float(os.environ["CUT"])
        def doubled(X): return 2 * X
    """
    file = write(tmp_path / "m.py", code)
    entry = {"name": f"{file}:cut", "features": f"{file}:doubled"}
    sweep = {"datasets": [write_table(tmp_path / "t.csv")], "algorithms": [entry]}
    for cut in ("100", "0"):
        monkeypatch.setenv("CUT", cut)
        run_here(sweep, "run")
    expected = held("run")
    kept = fuzzsweep.clean("run").features
    assert len(list(read_journal(tmp_path / "run"))) == len(sizes("run/labels.zarr")) == 1
    assert fuzzsweep.clean("run", features=True).freed["features"] == kept > 0
    assert_holds("run", expected)


def test_a_stopped_search_keeps_the_fits_that_its_manifest_does_not_list_yet(tmp_path):
    search = {"name": "fcm", "optuna": {"evaluations": 6, "space": {"m": {"low": 1.2, "high": 3}}}}
    sweep = {"datasets": [write_table(tmp_path / "t.csv")], "algorithms": [search]}
    (tmp_path / "run").mkdir()
    states = moments(tmp_path / "run", lambda: run_here(sweep, "run"))
    early = next(state for state in states if (state / "manifest.json").exists())
    shutil.copy(early / "manifest.json", "run")
    assert len(fuzzsweep.load("run").fits) < 6
    fuzzsweep.clean("run")
    assert run_here(sweep, "run").computed == 0


def test_results_that_were_opened_before_never_mix_up_fits():
    run_here(WIDER, "run")
    results = run_here(SWEEP, "run")
    fuzzsweep.clean("run")
    with pytest.raises(ValueError, match="Load it again"):
        results.agreement()


def test_a_run_of_format_1_stays_whole(tmp_path):
    run = tmp_path / "old"
    shutil.unpack_archive(Path(__file__).with_name("format-1") / "whole.zip", run)
    run = next(run.rglob("journal")).parent
    before = {file: size for file, size in sizes(run).items() if file.suffix != ".parquet"}
    fuzzsweep.clean(run)
    assert before.items() <= sizes(run).items()


def test_from_the_command_line(tmp_path):
    assert "is not a run" in command("clean", ".", cwd=tmp_path).stderr
    assert not sizes(tmp_path)
    run_here(WIDER | {"trials": 2}, "run")
    run_here(SWEEP, "run")
    with sole_driver(tmp_path / "run"), pytest.raises(ValueError, match="already running"):
        fuzzsweep.clean("run")
    assert "Would free" in command("clean", "run", "--dry-run", cwd=tmp_path).stdout
    assert json.loads(command("clean", "run", "--json", cwd=tmp_path).stdout)["fits"] == 36
