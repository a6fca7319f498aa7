import pytest
from sweeping import command, forecast, planned, write

from fuzzsweep.sweeps.file import Document
from fuzzsweep.sweeps.sweep import BUILT_IN

SWEEP = """\
trials: 2
metrics: [nmi, ri]
datasets:
  - name: a
    kind: mosaic
    textures:
      - brick
      - grass
    clusters: [2]
    features: {gabor: {smoothing: 2}}
noise:
  - {kind: gaussian, std: [1e-1]}
algorithms:
  - fcm
  - name: kl-tfcm-f
    params:
      max_iter: 10
    grid:
      beta: [1, 2]
      lam: [0]
"""


def plan(tmp_path, text):
    (tmp_path / "sweep.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return planned(tmp_path / "sweep.yaml", tmp_path / "run")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("trials", "trails", 1, "Did you mean 'trials'"),
        ("trials: 2", "trials: 0", 1, "greater than or equal to 1"),
        ("trials: 2", "trials: true", 1, "valid integer"),
        ("trials: 2", "trials: 2\ntrials: 3", 2, "duplicate key"),
        ("trials: 2", "select: orcale", 1, "'oracle'"),
        ("trials: 2", "select: held-out", 1, "needs two labelled cases"),
        ("trials: 2", "reference: fmc", 1, "Did you mean 'fcm'"),
        ("trials: 2", "index: nmi", 1, "Unknown label-free index"),
        ("trials: 2", "index: stability", 1, "set trials to 2 or more"),
        ("trials: 2", "extends: kl-tfmc", 1, "Did you mean 'kl-tfcm'"),
        ("nmi, ri", "nmi, rii", 2, "Did you mean 'ri'"),
        ("kind: mosaic", "kind: mosiac", 5, "Did you mean 'mosaic'"),
        ("- grass", "- gras", 8, "Did you mean 'grass'"),
        ("- grass", "- D999", 8, "D999 is missing"),
        ("clusters: [2]", "clusters: [3]", 9, "3 clusters need 3 textures"),
        ("clusters: [2]", "cluster: [2]", 9, "Did you mean 'clusters'"),
        ("smoothing: 2", "smothing: 2", 10, "Did you mean 'smoothing'"),
        ("smoothing: 2", "smoothing: -2", 10, "smoothing must be"),
        ("std: [1e-1]", "sd: 0.1", 12, "Did you mean 'std'"),
        ("std: [1e-1]", "std: 25", 12, "0-1 scale"),
        ("std: [1e-1]", "std: 0.1, var: 0.1", 12, "either std or var"),
        (
            "std: [1e-1]}",
            "std: 0.1}\n  - {kind: gaussian, var: 0.1}",
            13,
            "Give one of them a label",
        ),
        ("- fcm", "- fmc", 14, "Did you mean 'fcm'"),
        ("- fcm", "- gone.py:f", 14, "no file"),
        ("- fcm", "- sklearn.cluster.KMean", 14, "Did you mean 'KMeans'"),
        ("- fcm", "- nowhere.Thing", 14, "No module named 'nowhere'"),
        ("- fcm", "- kl-tfcm-f", 15, "listed twice"),
        ("- fcm", "- {name: fcm, optuna: {space: {m: {low: 1, high: 2}}}}", 14, "m must be"),
        ("- fcm", "- {name: fcm, optuna: {space: {m: {low: 3, high: 2}}}}", 14, "above high"),
        ("- fcm", "- {name: fcm, params: {n_clusters: 20000}}", 14, "20000 clusters"),
        ("- fcm", "- {name: fcm, m: 2}", 14, "go under params"),
        ("- fcm", "- {name: fcm, label: a, label: b}", 14, 'duplicate key "label".'),
        ("- fcm", "- {name: fcm, optuna: {space: {max_iter: {low: 2, high: 9}}}}", 14, "type: int"),
        (
            "- fcm",
            "- {name: fcm, optuna: {space: {m: {low: 1.2, high: 1.8, type: int}}}}",
            14,
            "whole",
        ),
        ("- fcm", "- {name: fcm, grid: {}}", 14, "'grid' is empty"),
        ("- fcm", "- {name: kmeans, params: {n_init: -1}}", 14, "n_init"),
        ("max_iter", "maxiter", 17, "Did you mean 'max_iter'"),
        ("beta: [1, 2]", "beta: []", 19, "'beta' is empty"),
        ("beta: [1, 2]", "beta: [1, -2]", 19, "beta must be"),
        ("beta: [1, 2]", "beta: [1, 2", 20, "expected"),
        ("lam:", "lambda:", 20, "Did you mean 'lam'"),
        ("lam:", "features.smooth:", 20, "Did you mean 'smoothing'"),
    ],
)
def test_a_mistake_is_one_error_with_its_line(tmp_path, old, new, line, message):
    with pytest.raises(ValueError, match=rf"sweep.yaml, line {line}\b") as error:
        plan(tmp_path, SWEEP.replace(old, new))
    assert message in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("x,y\n1,2\n3,4\n", "clusters: 5", "5 clusters in 2 samples"),
        ("x,y\n1,2\n3,nan\n5,6\n", "clusters: 2", "row"),
        ("x,y\n1,2\n3,4\n", "", "clusters"),
    ],
)
def test_data_that_cannot_be_clustered_is_refused_before_any_work(tmp_path, table, keys, message):
    write(tmp_path / "t.csv", table)
    with pytest.raises(ValueError, match=rf"\): .*{message}"):
        plan(tmp_path, f"datasets: [{{kind: table, path: t.csv, {keys}}}]\nalgorithms: [fcm]")


@pytest.mark.parametrize(
    ("name", "folder"), [("../up", "_._up"), ("..", "__"), ("a: é & b", "a_ é & b")]
)
def test_any_name_gives_a_folder_within_runs(tmp_path, name, folder):
    assert plan(tmp_path, f"name: '{name}'\n{SWEEP}").sweep.usual_folder.parts == ("runs", folder)


@pytest.mark.parametrize(
    ("code", "message"),
    [("def f(X, /): ...", "by name"), ("class f:\n def fit(self, X, y): ...", "'y' needs a value")],
)
def test_a_method_that_cannot_be_called_is_refused_before_any_work(tmp_path, code, message):
    write(tmp_path / "mine.py", code)
    with pytest.raises(ValueError, match=message):
        plan(tmp_path, SWEEP.replace("- fcm", "- mine.py:f"))


def test_a_papers_published_values_are_found_by_name(tmp_path):
    assert len(plan(tmp_path, f"published: mkt-rfcca.csv\n{SWEEP}").published) == 110


def test_an_error_in_a_users_file_is_given_with_its_line(tmp_path):
    write(tmp_path / "mine.py", "import math\nmath.sqrt(-1)\n")
    with pytest.raises(ValueError, match=r"mine.py, line 2\): ValueError: "):
        plan(tmp_path, SWEEP.replace("- fcm", "- mine.py:f"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_sweep(tmp_path, encoding):
    expected = plan(tmp_path, SWEEP).listed
    assert (
        plan(tmp_path, f"# λ and β\n{SWEEP}".replace("\n", "\r\n").encode(encoding)).listed
        == expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SWEEP.replace("trials: 2", "trials: 1000000000"), "3,000,000,000 fits"),
        (SWEEP + "".join(f"      p{i}: {list(range(100))}\n" for i in range(6)), "past the limit"),
        (
            "a0: &a0 [0, 0]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)),
            "expands",
        ),
        ("a: &a [*a]", "nests"),
        ("a: " + "[" * 5000 + "]" * 5000, "nests"),
        ("#" * 2_000_000, "larger than"),
        ("", "keys and their values"),
        ("name: é".encode("cp1252"), "UTF-8"),
    ],
    ids=range(8),
)
def test_input_past_a_limit_is_refused_unexpanded(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        plan(tmp_path, text)


def test_the_command_exits_with_2_and_makes_no_folder(tmp_path):
    write(tmp_path / "sweep.yaml", SWEEP.replace("trials", "trails"))
    result = command("run", "sweep.yaml", cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert [each.name for each in tmp_path.iterdir()] == ["sweep.yaml"]


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_built_in_sweeps_plan(data, tmp_path, name):
    ahead = forecast(name, tmp_path)
    assert ahead.todo > ahead.skipped
    assert ahead.fits == {"kl-tfcm": 55_720, "mkt-rfcca": 8_800}.get(name, ahead.fits)


def test_a_no_break_space_from_a_web_page_is_named(tmp_path):
    (file := tmp_path / "s.yaml").write_bytes("name:\u00a0demo\ntrials: 2\n".encode())
    with pytest.raises(ValueError, match="no-break space"):
        Document.read(file)
