import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sweeping import MOSAICS, assert_same_rows, command, moments, run_here, write, write_table

import fuzzsweep

GRID = {"name": "fcm", "grid": {"m": [1.2, 2, 6], "n_clusters": [2, 3]}}
SEARCH = {
    "name": "fcm",
    "label": "searched",
    "optuna": {"evaluations": 3, "space": {"m": {"low": 1.2, "high": 3}}},
}
SMALL = {"trials": 2, "datasets": [MOSAICS], "algorithms": ["kmeans", "fcm"]}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def merged(*runs, out="all"):
    return fuzzsweep.merge(runs, out, report=False)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_same_results(ours, whole):
    assert not ours.partial
    assert_same_rows(ours.selected, whole.selected)
    at_once = [each.name for each in whole.manifest.metrics if each.is_deferred]
    assert_same_rows(ours.fits.drop(columns=at_once), whole.fits.drop(columns=at_once))
    pd.testing.assert_frame_equal(ours.chosen, whole.chosen)
    for metric in whole.manifest.metrics:
        for statistic in ("mean", "std"):
            tables = (each.table(metric.name, statistic) for each in (ours, whole))
            pd.testing.assert_frame_equal(*tables, check_exact=True)
    pd.testing.assert_series_equal(ours.rank(), whole.rank(), check_exact=True)
    pd.testing.assert_frame_equal(ours.optimism(), whole.optimism(), check_exact=True)
    for row in whole.choices.medians.values():
        np.testing.assert_array_equal(ours.rows.kept_map(row), whole.rows.kept_map(row))
        np.testing.assert_array_equal(ours.rows.kept_history(row), whole.rows.kept_history(row))


@pytest.fixture(scope="module")
def sweep():
    ablation = {"name": "fcm", "label": "loose", "ablation": True, "params": {"tol": 0.1}}
    return {
        "trials": 2,
        "draws": 2,
        "metrics": ["nmi", "dice", "hd95"],
        "reference": "fcm",
        "datasets": [MOSAICS | {"clusters": [2, 3, 3, 2]}],
        "noise": ["none", {"kind": "gaussian", "std": [0.2]}],
        "algorithms": ["kmeans", GRID, "mec", ablation],
    }


@pytest.fixture(scope="module")
def whole(sweep, tmp_path_factory):
    return run_here(sweep, tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize(
    "halves",
    [
        [{"algorithms": "loose"}, {"algorithms": "kmeans,mec"}],
        [{"cases": "*2,*4"}, {"cases": "*1,*3"}],
    ],
    ids=["by algorithms", "by cases"],
)
def test_two_halves_give_exactly_the_whole_runs_tables(tmp_path, sweep, whole, halves):
    parts = [run_here(sweep, name, **half) for name, half in zip("ab", halves, strict=True)]
    if "cases" in halves[0]:  # or else merging would have nothing to select again
        chosen = pd.concat([each.chosen for each in parts])
        assert not chosen.reindex_like(whole.chosen).equals(whole.chosen)
    before = [contents(each.folder) for each in parts]
    merged("a", "b")
    assert [contents(each.folder) for each in parts] == before
    for each in parts:
        shutil.rmtree(each.folder)

    results = fuzzsweep.load("all")
    assert results.remarks == []
    assert_same_results(results, whole)
    pd.testing.assert_frame_equal(results.per_class("hd95"), whole.per_class("hd95"))
    np.testing.assert_array_equal(results.prepared(1).case.data, whole.prepared(1).case.data)
    assert run_here(sweep, "all").computed == 0


def test_the_command_writes_the_whole_runs_files_of_tables(tmp_path):
    sweep = SMALL | {"algorithms": ["kmeans", GRID]}
    whole = run_here(sweep, "whole", report=True)
    run_here(sweep, "a", cases="*3")
    run_here(sweep, "b", cases="*1,*2")
    done = command("merge", "a", "b", "--out", "all", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["fits"] == len(whole.fits)
    names = [file.name for file in (tmp_path / "whole/tables").glob("*.csv")]
    assert len(names) > 5
    for name in names:
        ours, theirs = (pd.read_csv(tmp_path / run / "tables" / name) for run in ("all", "whole"))
        if "seconds" not in name and "time" not in name:
            untimed = [each for each in theirs if "second" not in each.lower()]
            pd.testing.assert_frame_equal(ours[untimed], theirs[untimed], obj=name)


def test_a_half_may_lack_all_the_images_masks_or_truths_of_its_sweep(tmp_path):
    own = write(tmp_path / "m.py", "def bright(image): return image[..., None] ** 2\n")
    np.save(tmp_path / "mask-target-1.npy", np.eye(32, dtype=np.uint8))
    np.save(tmp_path / "unlabelled.npy", np.random.default_rng(0).random((16, 16)))
    sweep = {
        "datasets": [
            {"name": "plain", "kind": "images", "images": "unlabelled.npy", "clusters": 2},
            MOSAICS,
            write_table(tmp_path / "t.csv"),
        ],
        "algorithms": [GRID | {"features": f"{own}:bright"}, {"masks": "mask-{case}.npy"}],
    }
    whole = run_here(sweep, "whole")
    for name in ("plain", "t", "mosaic"):
        run_here(sweep, name, cases=name)
    results = merged("plain", "t", "mosaic")
    assert_same_rows(results.fits, whole.fits)
    assert results.remarks == []


def test_a_search_is_whole_if_it_saw_every_case_and_otherwise_says_so():
    sweep = SMALL | {"algorithms": ["kmeans", SEARCH]}
    whole = run_here(sweep, "whole")
    run_here(sweep, "a", algorithms="searched")
    run_here(sweep, "b", algorithms="kmeans")
    first, second = run_here(sweep, "c", cases="*1"), run_here(sweep, "d", cases="*2,*3")
    for results in (merged("a", "b", out="ab"), merged("c", "a", "b", out="abc")):
        assert results.remarks == []
        assert_same_results(results, whole)

    results = merged("c", "d")
    assert "searched were searched within each run" in results.remarks[0]
    pd.testing.assert_frame_equal(results.table(), pd.concat([first.table(), second.table()]))
    assert_same_results(run_here(sweep, "all"), whole)


def test_runs_of_unrelated_sweeps_with_own_code_need_none_of_it(tmp_path):
    code = write(tmp_path / "m.py", "def cut(X): return X[:, 0] > 0\n")
    tables = [write_table(tmp_path / f"{name}.csv", seed) for seed, name in enumerate("st")]
    first = run_here({"datasets": tables, "algorithms": ["fcm"], "metrics": ["nmi"]}, "a")
    own = {"name": f"{code}:cut", "label": "cut"}
    theirs = {"datasets": tables[1:], "algorithms": [own], "metrics": ["ari", "davies_bouldin"]}
    second = run_here(theirs | {"trials": 2}, "b")
    for file in (code, *tmp_path.glob("*.csv")):
        file.unlink()

    results = merged("a", "b")
    pd.testing.assert_series_equal(results.table("nmi")["fcm"], first.table()["fcm"])
    pd.testing.assert_series_equal(results.table("ari")["cut"].dropna(), second.table()["cut"])
    said = " ".join(results.remarks)
    for words in ("cut was not run on 1 of the 2", "davies_bouldin", "2 trials", "first metric"):
        assert words in said
    assert not results.partial
    assert "cut was not run on" in results.report().read_text("utf-8")


def test_a_grid_that_saw_one_case_is_not_passed_off_as_tuned():
    sweep = SMALL | {"trials": 1, "algorithms": ["kmeans", GRID]}
    run_here(sweep, "a", algorithms="kmeans")
    run_here(sweep, "b", cases="*2")
    results = merged("a", "b")
    assert list(results.table()["fcm"].notna()) == [False, True, False]
    assert "fcm saw too few cases" in results.remarks[-1]


def test_one_label_for_two_methods_gives_two_columns():
    first = run_here(SMALL, "a")
    second = run_here(SMALL, "b", set={"algorithms.fcm.params.m": 9})
    for results in (merged("a", "b"), merged("all", "b")):
        assert list(results.algorithms) == ["kmeans", "fcm", "fcm (2)"]
        assert list(results.table()["fcm"]) == list(first.table()["fcm"])
        assert list(results.table()["fcm (2)"]) == list(second.table()["fcm"])
        assert "listed as fcm (2)" in results.remarks[0]


def test_a_finished_fit_wins_over_a_failed_or_missing_one(tmp_path, monkeypatch):
    code = "import sys\ndef cut(X): return X[:, 0] > 1 / hasattr(sys, 'is_well')\n"
    name = f"{write(tmp_path / 'm.py', code)}:cut"
    sweep = {"datasets": [write_table(tmp_path / "t.csv")], "algorithms": [name, "fcm"]}
    assert run_here(sweep, "a").counts["failed"] == 1
    monkeypatch.setattr("sys.is_well", True, raising=False)
    good = run_here(sweep, "b")
    shutil.rmtree(run_here(sweep, "c").folder / "journal")
    assert_same_rows(merged("c", "a", "b").fits, good.fits)
    assert_same_rows(merged("b", "a", out="b").fits, good.fits)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "mosaic/target-1 differs in its `seed` between a and b"),
        ({"datasets.mosaic.size": 24}, "differs in its data, truth or noise"),
    ],
)
def test_runs_that_contradict_each_other_are_refused(tmp_path, changes, message):
    run_here(SMALL, "a", algorithms="fcm")
    run_here(SMALL, "b", algorithms="kmeans", set=changes)
    with pytest.raises(ValueError, match=message):
        merged("a", "b")
    assert not (tmp_path / "all").exists()


def test_two_versions_of_what_code_reads_do_not_meet(tmp_path, monkeypatch):
    code = "import os\ndef cut(X): return X[:, 0] > float(os.environ['CUT'])\n"
    name = f"{write(tmp_path / 'm.py', code)}:cut"
    tables = [write_table(tmp_path / f"{name}.csv", seed) for seed, name in enumerate("st")]
    sweep = {"datasets": tables, "algorithms": [name]}
    for cut, case in (("0", "s"), ("100", "t")):
        monkeypatch.setenv("CUT", cut)
        run_here(sweep, case, cases=case)
    with pytest.raises(ValueError, match=r"reads .*CUT"):
        merged("s", "t")
    run_here(sweep, "s", cases="s")
    assert list(merged("s", "t").fits.clusters) == [1, 1]


def test_no_other_run_is_replaced(tmp_path):
    for name, label in {"a": "fcm", "b": "kmeans", "c": "*"}.items():
        run_here(SMALL, name, algorithms=label)
    merged("a", "b")
    for runs, out, message in [
        ("ab", "c", "holds a run"),
        ("ac", "all", "holds a run"),
        ("aa", "new", "at least two"),
        ("az", "new", "z is not a run"),
        ("ab", ".", "holds other files"),
    ]:
        with pytest.raises(ValueError, match=message):
            merged(*runs, out=out)
    assert {each.name for each in tmp_path.iterdir()} == {"a", "b", "c", "all"}


@pytest.mark.parametrize("out", ["all", "a"])
def test_a_merge_that_is_killed_at_any_moment_loses_nothing(tmp_path, out):
    sweep = SMALL | {"trials": 1, "metrics": ["nmi", "hd95"], "algorithms": ["kmeans", GRID]}
    whole = run_here(sweep, "whole")
    first = run_here(sweep, "runs/a", cases="*1")
    second = contents(run_here(sweep, "b", cases="*2,*3").folder)
    states = moments(tmp_path / "runs", lambda: merged("runs/a", "b", out=f"runs/{out}"))
    assert len(states) > 8
    assert contents(tmp_path / "b") == second
    for state in states:
        shutil.rmtree("runs")
        shutil.move(state, "runs")
        fits = fuzzsweep.load("runs/a").fits.query("case == 'target-1'")
        assert_same_rows(fits.drop(columns="hd95"), first.fits.drop(columns="hd95"))
        assert_same_results(merged("runs/a", "b", out=f"runs/{out}"), whole)


def test_a_part_that_was_left_out_is_missed():
    sweep = SMALL | {"trials": 1}
    run_here(sweep, "a", cases="*1", algorithms="fcm")
    run_here(sweep, "b", cases="*2", algorithms="fcm")
    within = run_here(sweep, "b", cases="*3", algorithms="fcm").folder
    absent, unnamed = merged("a", "b").remarks
    assert "also has mosaic/target-3, kmeans, which none" in absent
    assert unnamed.startswith(f"b/variations/{within.name} is a run of its own")
    (absent,) = merged("a", "b", within).remarks
    assert "also has kmeans, which none" in absent


def test_a_folder_of_variations_alone_says_which_to_name():
    part = run_here(SMALL, None, algorithms="fcm").folder
    with pytest.raises(ValueError, match=f"holds only variations.*{part.name}"):
        merged(part.parents[1], part)
