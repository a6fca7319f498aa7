import json
import shutil

import pytest
from sweeping import MOSAICS, assert_same_rows, command, run_here, write, write_sweep, write_table

import fuzzsweep
from fuzzsweep.pipeline.results.folder import sole_driver
from fuzzsweep.sweeps.sweep import open_sweep
from fuzzsweep.sweeps.variation import Variation

SWEEP = {
    "trials": 3,
    "datasets": [MOSAICS],
    "algorithms": ["kmeans", {"name": "fcm", "grid": {"m": [1.5, 2]}}],
}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if "variations" not in file.parts}


def test_a_variation_takes_the_full_runs_fits_and_changes_none_of_its_files():
    full = run_here(SWEEP | {"label_maps": "all"}, None)
    before = contents(full.folder)
    case = full.fits.case[0]
    options = {"set": {"trials": 2}, "cases": case, "algorithms": "f*"}
    assert fuzzsweep.plan(SWEEP, workers=0, **options).todo == 0
    with sole_driver(full.folder):  # as while the full run is going
        part = run_here(SWEEP, None, **options)
    assert part.folder.parent == full.folder / "variations"
    assert part.counts == {"computed": 0, "reused": 4, "failed": 0, "skipped": 0}
    assert contents(full.folder) == before
    expected = full.fits.query("trial < 2 and case == @case and algorithm == 'fcm'")
    assert_same_rows(part.fits, expected.reset_index(drop=True))
    alone = shutil.copytree(part.folder, "alone")
    assert (fuzzsweep.load(alone).rows.kept_map(3) == full.label_map(expected.index[3])).all()


def test_the_full_run_takes_the_fits_of_its_variations():
    first = run_here(SWEEP, None, set={"trials": 1})
    second = run_here(SWEEP, None, algorithms=["kmeans"])
    assert (first.computed, second.computed) == (9, 6)
    assert not (first.folder.parents[1] / "manifest.json").exists()
    full = run_here(SWEEP, None)
    assert full.computed == 27 - 15
    assert_same_rows(full.fits, run_here(SWEEP, "apart").fits)
    assert_same_rows(fuzzsweep.load(first.folder).fits, first.fits)


def test_a_search_is_shared_too():
    search = {"name": "fcm", "optuna": {"evaluations": 4, "space": {"m": {"low": 1.2, "high": 3}}}}
    sweep = SWEEP | {"trials": 1, "algorithms": ["kmeans", search]}
    run_here(sweep, None, algorithms="fcm")
    assert run_here(sweep, None).computed == 3


def test_a_new_folder_holds_the_variation_itself_and_no_other_replaces_it(tmp_path):
    assert run_here(SWEEP, "a", algorithms="fcm").folder == tmp_path / "a"
    assert run_here(SWEEP, "a", algorithms="fcm").folder == tmp_path / "a"
    assert run_here(SWEEP, "a", algorithms="kmeans").folder.parent == tmp_path / "a/variations"
    assert list(fuzzsweep.load("a").algorithms) == ["fcm"]
    assert run_here(SWEEP, "a").computed == 0


@pytest.mark.parametrize("out", [None, "a"])
def test_replacing_the_algorithms_is_another_variation_than_narrowing_them(out):
    with_grid = run_here(SWEEP, out, algorithms="fcm")
    plain = run_here(SWEEP, out, set="algorithms=fcm")
    assert plain.folder != with_grid.folder
    assert [len(fuzzsweep.load(each.folder).fits) for each in (with_grid, plain)] == [18, 9]


def test_a_failure_or_a_changed_input_in_a_variation_stays_there(tmp_path, monkeypatch):
    code = "import os\ndef cut(X): return X[:, 0] > float(os.environ['CUT'])\n"
    name = f"{write(tmp_path / 'm.py', code)}:cut"
    sweep = {"datasets": [write_table(tmp_path / "t.csv")], "algorithms": [name]}
    monkeypatch.setenv("CUT", "nonsense")
    assert run_here(sweep, None, set={"timeout": 5}).counts["failed"] == 1
    monkeypatch.setenv("CUT", "0")
    full = run_here(sweep, None)
    monkeypatch.setenv("CUT", "100")
    other = run_here(sweep, None, set={"trials": 2})
    assert (list(full.fits.clusters), list(other.fits.clusters)) == ([2], [1, 1])
    assert_same_rows(fuzzsweep.load(full.folder).fits, full.fits)


def test_settings_for_cases_that_are_left_out_are_no_error(tmp_path):
    own = write(tmp_path / "m.py", "def darker(image): return image / 2\n")
    sweep = {
        "select": "held-out",
        "draws": 2,
        "datasets": [MOSAICS, write_table(tmp_path / "t.csv")],
        "noise": [{"kind": "gaussian", "std": [0.1]}, f"{own}:darker"],
        "algorithms": [
            {"name": "fcm", "grid": {"m": [2, 3]}, "params_for": {"mosaic": {"tol": 0}}}
        ],
    }
    assert list(run_here(sweep, None, cases="t").scenes) == [("t", "t", "none", 0)]


def test_an_ablation_brings_its_reference():
    ablation = {"name": "fcm", "label": "loose", "ablation": True, "params": {"tol": 0.1}}
    sweep = SWEEP | {
        "trials": 1,
        "reference": "fcm",
        "algorithms": [*SWEEP["algorithms"], ablation],
    }
    assert list(run_here(sweep, None, algorithms="loose").algorithms) == ["fcm", "loose"]
    assert run_here(sweep, None, algorithms="kmeans").manifest.reference is None


@pytest.mark.parametrize(
    ("text", "read", "expected"),
    [
        ("trials=1", lambda s: s.trials, 1),
        ("metrics=[ari, nmi]", lambda s: [m.name for m in s.metrics], ["ari", "nmi"]),
        ("algorithms.kmeans.params.n_init=2", lambda s: s.algorithms[0].params, {"n_init": 2}),
        ("algorithms.1.grid.m=[3]", lambda s: s.algorithms[1].grid, [{"m": [3]}]),
        ("algorithms.0.params.features.a=1", lambda s: s.algorithms[0].params, {"features.a": 1}),
        ("datasets.mosaic.cases=[001, 1.10]", lambda s: s.datasets[0]["cases"], ["001", "1.10"]),
        ("description=a=b", lambda s: s.description, "a=b"),
        ("select=null", lambda s: s.select, None),
    ],
)
def test_a_value_is_read_as_in_the_file(tmp_path, text, read, expected):
    file = write_sweep(tmp_path, **SWEEP)
    assert read(open_sweep(file, Variation.of([text], None, None))[0]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": "trials"}, "takes KEY=VALUE"),
        ({"set": "trails=1"}, "--set trails: .*Did you mean 'trials'"),
        ({"set": "trials=0"}, "--set trials: .*greater than"),
        ({"set": "trials.a=1"}, "single value"),
        ({"set": "metrics=[nmi"}, "--set metrics: .* is not YAML"),
        ({"set": "algorithms.fmc.params.m=2"}, "Did you mean 'fcm'"),
        ({"set": "algorithms.fcm.params.m=2", "cases": "*"}, "--set .* is also searched"),
        ({"cases": "mosaic,z*"}, r"^--cases: Unknown case 'z\*'"),
        ({"algorithms": "flicm"}, "^--algorithms: .*kmeans, fcm"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        run_here(SWEEP, None, **options)
    assert not list(tmp_path.iterdir())


def test_from_the_command_line(tmp_path):
    write_sweep(tmp_path, **SWEEP)
    options = ["--set", "trials=1", "--algorithms", "kmeans", "--cases", "*1", "--cases", "*2"]
    done = command("run", "sweep.yaml", *options, "--workers", 0, "--json", cwd=tmp_path)
    said = json.loads(done.stdout)
    assert said["computed"] == 2
    assert "trials=1" in (tmp_path / said["folder"] / "report.html").read_text("utf-8")
    assert json.loads(command("plan", "sweep.yaml", "--json", cwd=tmp_path).stdout)["done"] == 2


def test_null_takes_a_key_back_to_its_default(tmp_path):
    table = write_table(tmp_path / "t.csv")
    sweep = SWEEP | {"metrics": ["ari"], "datasets": [table | {"scale": "standard"}]}
    keys = ("trials", "metrics", "algorithms.fcm.grid", "datasets.t.scale")
    varied = run_here(write_sweep(tmp_path, **sweep), "a", set=[f"{key}=null" for key in keys])
    plain = run_here({"datasets": [table], "algorithms": ["kmeans", "fcm"]}, "b")
    assert_same_rows(varied.fits, plain.fits)


def test_a_table_goes_by_its_name_and_not_by_its_column_of_labels(tmp_path):
    tables = [write_table(tmp_path / f"{name}.csv") for name in "st"]
    variation = Variation.of(["datasets.t.scale=standard"], None, None)
    sweep, _ = open_sweep({"datasets": tables, "algorithms": ["fcm"]}, variation)
    assert [each.get("scale") for each in sweep.datasets] == [None, "standard"]
