"""What a method prints, logs or warns is kept with its fit."""

import io
import json
import logging
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sweeping import command, run_here

import fuzzsweep
from fuzzsweep.pipeline.worker.output import Output, Streams, ends_of

METHODS = """
import ctypes, logging, os, subprocess, sys, time, warnings

print("being imported")
warnings.filterwarnings("ignore", "Unwanted")

def chatty(X, n_clusters, random_state, k=0):
    print("out", k)
    print("err", k, file=sys.stderr)
    logging.getLogger("mine").info("info %d", k)
    logging.getLogger("mine").debug("debug")
    warnings.warn("Unwanted")
    for _ in range(3):
        warnings.warn(f"No convergence after {k} steps.", RuntimeWarning)
    return X[:, 0] > 0.5

def compiled(X, n_clusters):
    ctypes.CDLL(None).printf(b"from C\\n")
    subprocess.run(["echo", "from a child"])
    return X[:, 0] > 0.5

def ending(X, n_clusters, how):
    print("before I", how)
    if how == "crash":
        ctypes.string_at(0)
    if how == "hang":
        time.sleep(600)
    if how == "raise":
        raise RuntimeError("no")
    return X[:, 0] > 0.5

def inventive(X, n_clusters, k):
    warnings.warn("Trouble " + "!" * k)
    return X[:, 0] > 0.5
"""


def sweep_in(folder, *algorithms, top="", **more):
    np.save(folder / "t.npy", np.arange(12.0).reshape(6, 2))
    (folder / "m.py").write_text(top + METHODS)
    table = {"kind": "table", "path": "t.npy", "clusters": 2}
    sweep = {"datasets": [table], "algorithms": algorithms, "metrics": ["structure"]} | more
    (folder / "s.yaml").write_text(json.dumps(sweep))
    return folder / "s.yaml"


def expected(k):
    return f"out {k}\nerr {k}\ninfo {k}\nRuntimeWarning: No convergence after {k} steps.\n"


def test_each_fit_keeps_its_own_output_and_the_terminal_gets_one_warning(tmp_path):
    chatty = {"name": "m.py:chatty", "grid": {"k": list(range(40))}}
    sweep_in(tmp_path, chatty, "kmeans", trials=2)
    done = command("run", "s.yaml", "--workers", "2", "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    said = done.stdout + done.stderr
    assert said.count("No convergence") == 1
    assert said.count("column `output`") == 1
    assert "out 1" not in said

    results = fuzzsweep.load(tmp_path / "run")
    fits = results.fits.join(results.parameters)
    ours = fits[fits["algorithm"] != "kmeans"]
    assert len(ours) == 80
    assert list(ours["output"]) == [expected(int(k)) for k in ours["param_k"]]
    assert set(fits.drop(ours.index)["output"]) == {""}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "top",
    [
        "",
        "import logging; logging.basicConfig(level='INFO', format='%(message)s')",
        "import logging; logging.basicConfig(level='INFO', filename='/dev/null')",
    ],
    ids=["bare", "to-stderr", "to-a-file"],
)
def test_a_log_record_is_kept_once_however_logging_is_set_up(tmp_path, top, workers):
    sweep_in(tmp_path, {"name": "m.py:chatty", "grid": {"k": list(range(6))}}, top=top)
    done = command("run", "s.yaml", "--workers", workers, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert list(fuzzsweep.load(tmp_path / "run").fits["output"]) == [expected(k) for k in range(6)]


def test_without_workers_prints_also_show_and_the_callers_settings_come_back(tmp_path, capsys):
    sweep = sweep_in(tmp_path, "m.py:chatty")
    root = logging.getLogger()
    before = root.level, list(root.handlers), sys.stdout, sys.stderr
    with pytest.warns(UserWarning, match="No convergence"):
        results = run_here(sweep, tmp_path / "run")
    assert (root.level, root.handlers, sys.stdout, sys.stderr) == before
    assert "out 0" in capsys.readouterr().out
    assert results.fits["output"][0].startswith("out 0\nerr 0\n")


def test_a_call_of_logging_itself_leaves_the_callers_level_alone(monkeypatch):
    root, output = logging.getLogger(), Output(Streams())
    monkeypatch.setattr(root, "handlers", [])
    for _ in range(2):
        with output.capturing():
            logging.info("step")  # which sets logging up, with no level
            assert output.end_fit() == "INFO:root:step\n"
        assert root.level == logging.WARNING


@pytest.mark.skipif(sys.platform == "win32", reason="needs the C library and echo")
def test_output_of_compiled_code_and_of_fits_that_end_badly_is_kept(tmp_path):
    ways = ["crash", "hang", "raise", "return"]
    ending = {"name": "m.py:ending", "grid": {"how": ways}}
    sweep = sweep_in(tmp_path, "m.py:compiled", ending, timeout=3)
    fits = run_here(sweep, tmp_path / "run", workers=1).fits
    assert list(fits["status"]) == ["ok", "failed", "failed", "failed", "ok"]
    assert list(fits["output"]) == ["from C\nfrom a child\n", *(f"before I {w}\n" for w in ways)]


def test_only_the_first_few_kinds_of_warning_are_shown(tmp_path):
    sweep = sweep_in(tmp_path, {"name": "m.py:inventive", "grid": {"k": list(range(50))}})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fits = run_here(sweep, tmp_path / "run").fits
    shown = [str(each.message) for each in caught]
    assert sum(text.startswith("Trouble") for text in shown) == 20
    assert sum(text.startswith("Further warnings") for text in shown) == 1
    assert fits["output"].nunique() == 50


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 9000))
def test_long_output_keeps_both_its_ends(length):
    text = "".join(f"{n:09}\n" for n in range(900))[:length]
    file = io.BytesIO(text.encode())
    kept = ends_of(file)
    if length <= 4000:
        assert kept == text
    else:
        assert kept == f"{text[:2000]}\n[{length - 4000} bytes left out]\n{text[-2000:]}"
    assert file.getvalue() == b""
