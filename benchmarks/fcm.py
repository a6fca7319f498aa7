"""`FCM.fit` beside four other libraries, per iteration, in CPU time on one thread.

    python benchmarks/fcm.py [headline] [shapes] [small] [threads] [peak]

The peers need Python 3.12 (`python3.12`, or $PEER_PYTHON) and disagree about NumPy, so they are
installed into environments of their own under .venv-peers, or $PEER_FOLDER.
"""

import json
import os
import subprocess
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits
from timing import best_times, run_sections

from fuzzsweep.algorithms import FCM
from fuzzsweep.algorithms.kernels.lanes import TILE_BYTES, load, store

HERE = Path(__file__).parent
RECENT = ("scikit-fuzzy", "ubukit", "tribble-clustering", "numba>=0.60", "scipy", "packaging")
PEERS = dict.fromkeys(["scikit_fuzzy", "ubukit", "tribble", "tribble_numpy"], RECENT)
PEERS["fuzzy_c_means"] = ("fuzzy-c-means>=2.3",)


@cache
def server(packages):
    folder = Path(os.environ.get("PEER_FOLDER", HERE.parent / ".venv-peers"), str(len(packages)))
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        subprocess.run(
            [os.environ.get("PEER_PYTHON", "python3.12"), "-m", "venv", folder], check=True
        )
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [python, "-P", "-W", "ignore", HERE / "peer_fcm.py"], env=one_thread, **pipes
    )


def peer_time(name, file, m, passes):
    process = server(PEERS[name])
    print(json.dumps([name, str(file), m, passes]), file=process.stdin, flush=True)
    return float(process.stdout.readline())


def mixture(n, d, k, dtype):
    """Overlapping clusters, so that no library converges within a few iterations."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(k, d)) * max(1, 3 * k ** (1 / d) / 2) / d**0.25
    X = (centres[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(dtype)
    return X, (X[:k] + X[k : 2 * k]) / 2


def row(n, d, k, m, dtype, form=None, seconds=0.3):
    """Each peer is tried briefly, and the fastest then runs 100 iterations or for `seconds`."""
    X, start = mixture(n, d, k, dtype)
    if form is np.uint8:
        X, start = (np.clip(each * 12 + 128, 0, 255).round() for each in (X, start))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "data.npz"), X=X, start=start)
        tried = {name: peer_time(name, file, m, 3) for name in PEERS}
        close = [name for name in tried if tried[name] < 2 * min(tried.values())]
        passes = int(np.clip(seconds / min(tried.values()), 8, 100))
        model, given = FCM(k, m=m, init=start, max_iter=100, tol=0), form(X) if form else X
        FCM(k, m=m, max_iter=1).fit(given[:300])
        ours, theirs = np.inf, dict.fromkeys(close, np.inf)
        for _ in range(2):
            ours = min(
                ours, *best_times(partial(model.fit, given), repeats=1 + (n < 10**6) * 2) / 100
            )
            theirs = {name: min(t, peer_time(name, file, m, passes)) for name, t in theirs.items()}
    weights = np.ones((k, n), dtype)
    (products,) = best_times(lambda: (start @ X.T, weights @ X), repeats=3)
    fastest = min(theirs, key=theirs.get)
    gigaflops = n * d * k * 4 / ours / 1e9  # the two multiply-adds for each feature and centre
    print(
        f"| {n:,} × {d}, {k}, {m:.3g} | {(form or dtype).__name__} | {ours * 1e3:.3f} "
        f"| {fastest} | {theirs[fastest] * 1e3:.2f} | {theirs[fastest] / ours:.1f}× "
        f"| {ours / products:.2f} | {gigaflops:.0f} |",
        flush=True,
    )


def header():
    print("| N × D, K, m | input | ms | fastest peer | its ms | ratio | of two GEMMs | GFLOP/s |")
    print("|---" * 8 + "|")


def headline():
    """The three headline shapes"""
    header()
    for shape in [(10_000, 30, 7, 29 / 27), (154_401, 3, 3, 2), (1_000_000, 3, 8, 2)]:
        for dtype in (np.float32, np.float64):
            row(*shape, dtype, seconds=10)


def shapes():
    """One axis at a time, from 50,000 × 8, K = 6, m = 2"""
    header()
    base = {"n": 50_000, "d": 8, "k": 6, "m": 2}
    changes = {"d": [1, 2, 8, 64, 200], "k": [2, 16, 50], "m": [1.3, 2.5], "n": [150, 10_000]}
    for axis, values in changes.items():
        for value in values:
            for dtype in (np.float32, np.float64):
                row(**base | {axis: value}, dtype=dtype)
    row(10_000, 200, 50, 1.3, np.float32)
    row(10_000, 200, 50, 1.3, np.float64)
    row(**base | {"n": 10**7}, dtype=np.float32)
    for form in (np.uint8, np.asfortranarray, pd.DataFrame):
        row(**base, dtype=np.float64, form=form)


def small():
    """A default fit of Iris"""
    X = load_iris().data
    (seconds,) = best_times(lambda: FCM(3).fit(X), repeats=200, clock=time.perf_counter)
    times = [
        best_times(lambda: FCM(3).fit(X), repeats=1, clock=time.perf_counter)[0] for _ in range(200)
    ]
    print(f"least {seconds * 1e3:.2f} ms, median {np.median(times) * 1e3:.2f} ms")


def threads():
    """Two threads against one, wall time, 2,000,000 × 3, K = 8"""
    X, centres = mixture(2_000_000, 3, 8, np.float32)[0], {}

    def fit(count):
        os.environ["OMP_NUM_THREADS"] = count
        centres[count] = FCM(8, max_iter=100, tol=0, random_state=0).fit(X).cluster_centers_

    one, two = best_times(partial(fit, "1"), partial(fit, "2"), clock=time.perf_counter)
    print(f"{one:.3f} s, {two:.3f} s: {one / two:.2f}×; equal: {np.array_equal(*centres.values())}")


@numba.njit
def multiply_adds(tile, count):
    one, two, factor = load(tile, 0), load(tile, 1), tile[0, 0]
    for _ in range(count):
        one, two = one * factor + factor, two * factor + factor
    store(tile, 0, one + two)


def peak():
    """What one core can do: multiply-adds in registers, and nothing else"""
    for dtype in (np.float32, np.float64):
        tile = np.full((2, TILE_BYTES // np.dtype(dtype).itemsize), 0.5, dtype)
        (seconds,) = best_times(partial(multiply_adds, tile, 10**7))
        print(f"{dtype.__name__}: {2 * tile.size * 10**7 / seconds / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        run_sections(headline, shapes, small, threads, peak)
