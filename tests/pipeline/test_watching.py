"""Watching a run: the callback, and the bar in a notebook."""

import sys

import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from sweeping import MOSAICS, run_here

import fuzzsweep

KEY = ["case", "algorithm", "params", "trial"]


def failing(X, n_clusters):
    raise RuntimeError("no")


SWEEP = {
    "datasets": [MOSAICS],
    "algorithms": [
        {"name": "fcm", "grid": {"m": [1.5, 2]}},
        {
            "name": "mec",
            "optuna": {"evaluations": 4, "space": {"gamma": {"low": 0.01, "high": 0.1}}},
        },
        failing,
    ],
    "metrics": ["nmi", "davies_bouldin"],
    "trials": 2,
}


def in_order(frame):
    return frame.astype({"versions": str, "output": str}).sort_values(KEY, ignore_index=True)


@pytest.mark.parametrize("workers", [0, 1])
def test_the_callback_gets_each_new_row_once(tmp_path, workers):
    frames = []
    results = run_here(SWEEP, tmp_path, callback=frames.append, workers=workers)
    assert len(frames) > 1
    pd.testing.assert_frame_equal(in_order(pd.concat(frames)), in_order(results.fits))

    frames.clear()
    run_here(SWEEP, tmp_path, callback=frames.append)
    assert frames == []


def test_a_callback_that_cannot_be_called_is_refused_before_any_work(tmp_path):
    with pytest.raises(ValueError, match=r"callback must be a function.*not \[\]"):
        run_here(SWEEP, tmp_path / "run", callback=[])
    assert not (tmp_path / "run").exists()


def test_a_callback_that_raises_stops_the_run_and_loses_nothing(tmp_path):
    sweep, frames = SWEEP | {"algorithms": ["fcm", "kmeans"], "metrics": ["nmi", "stability"]}, []

    def stop(rows):
        frames.append(rows)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_here(sweep, tmp_path, callback=stop)
    assert len(fuzzsweep.load(tmp_path).fits) == len(frames[0]) < 12
    results = run_here(sweep, tmp_path, callback=frames.append)
    given = in_order(pd.concat(frames))
    assert given["nmi"].equals(in_order(results.fits)["nmi"])
    assert given["stability"].isna().all()


def test_a_notebook_gets_one_bar_that_is_updated_without_widgets(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cell = f"""
import sys, time
assert sys.prefix == {sys.prefix!r}
sys.modules["ipywidgets"] = None
import fuzzsweep

def slow(X, n_clusters, random_state):
    time.sleep(0.3)
    return X[:, 0] > 0.5

sweep = {{"datasets": [{MOSAICS}], "algorithms": [slow], "trials": 2}}
results = fuzzsweep.run(sweep, "run", workers=1, report=False)
"""
    manager, client = start_new_kernel(cwd=str(tmp_path))
    messages = []
    try:
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=200)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    kinds = [each["msg_type"] for each in messages]
    assert kinds.count("display_data") == 1
    assert "stream" not in kinds
    pages = [m["content"]["data"]["text/html"] for m in messages if "display" in m["msg_type"]]
    assert len({page for page in pages if page.startswith("Fitting <progress")}) > 1
    assert pages[-1] == ""
