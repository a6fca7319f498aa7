"""Speed and growth of the methods that KL-TFCM is compared with, in CPU time on one thread.

    python benchmarks/rivals.py [peers] [growth] [sweep]

`peers` needs Python 3.12 and `pip install ubukit scikit-cmeans`. The others read the Brodatz
textures under $FUZZSWEEP_DATA.
"""

import os
import sys
import tracemalloc
import warnings
from functools import partial
from math import isqrt
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from timing import best_times

from fuzzsweep import algorithms
from fuzzsweep.algorithms import MEC, PCM, CombKM, Source
from fuzzsweep.algorithms.imaging.gabor import gabor
from fuzzsweep.algorithms.sharing import Intermediates, read_only

K, PASSES = 7, 30
NAMES = "MEC FCQR PCM KLTMEC KLTFCQR KLTPCM STC TSC LSSMTC CombKM DRCC CKM SFCM".split()  # noqa: SIM905
GRIDS = {
    "LSSMTC": [{"lam": lam, "n_components": n} for lam in (0.25, 0.5, 0.75) for n in (2, 4, 8, 16)],
    "DRCC": [{"lam": lam} for lam in (0.1, 1, 10, 100, 500, 1000)],
}


def ubukit_mec(X, start, gamma):
    import ubukit

    return ubukit.efcm(X, len(start), tau=gamma, init=start, max_iter=PASSES, tol=0).centers


def skcmeans_pcm(X, start, m):
    """Driven pass by pass: its own loop also computes an objective, and fails under NumPy 2."""
    from skcmeans.algorithms import Possibilistic, Probabilistic

    fcm, pcm = Probabilistic(len(start)), Possibilistic(len(start))
    fcm.m, fcm.centers = m, start
    pcm.m, pcm.centers, pcm.metric = m, start, "sqeuclidean"
    pcm.memberships = fcm.calculate_memberships(X)
    for _ in range(PASSES):
        pcm.update(X)
    return pcm.centers


def sklearn_kmeans(X, start):
    return KMeans(len(start), init=start, max_iter=PASSES, tol=0).fit(X).cluster_centers_


def peers():
    """The same passes from the same start; the gap is the largest between the final centres."""
    print("method       N  D   dtype  ours ms  peer ms  ratio      gap")
    rng = np.random.default_rng(0)
    for n, d in [(10_000, 30), (100_000, 30), (100_000, 3)]:
        centres = rng.normal(size=(K, d)) * 3 / np.sqrt(d)
        samples = centres[np.arange(n) % K] + rng.normal(size=(n, d))
        for X in (samples, samples.astype(np.float32)):
            start, m = X[:K].astype(float), 29 / 27 if d == 30 else 2
            common = {"n_clusters": K, "init": start, "max_iter": PASSES}
            for name, model, peer in [
                ("MEC", MEC(gamma=1, tol=0, **common), partial(ubukit_mec, X, start, 1.0)),
                ("PCM", PCM(m=m, tol=0, **common), partial(skcmeans_pcm, X, start, m)),
                ("k-means", CombKM(tol=0, **common), partial(sklearn_kmeans, X, start)),
            ]:
                gap = np.abs(model.fit(X).cluster_centers_ - peer()).max()
                ours, theirs = 1000 * best_times(partial(model.fit, X), peer, repeats=3)
                timing = f"{ours:8.1f} {theirs:8.1f} {theirs / ours:6.1f}"
                print(f"{name:7} {n:6} {d:2} {X.dtype} {timing} {gap:8.0e}")


def case(n):
    """Gabor features of about n pixels in seven textures, with noise, and a clean source."""
    folder, side = Path(os.environ["FUZZSWEEP_DATA"], "brodatz"), isqrt(n)
    files = [folder / f"D{number}.gif" for number in (3, 6, 21, 31, 33, 41, 45)]
    textures = np.array([Image.open(file).convert("L") for file in files]) / 255
    y, x = np.mgrid[:side, :side] / side
    regions = np.where(np.hypot(x - 0.5, y - 0.5) < 0.2, 6, (x >= 0.5) + 2 * (3 * y).astype(int))
    noise = np.random.default_rng(0).normal(0, 0.05, regions.shape)
    target = np.choose(regions, textures[:, :side, :side]) + noise
    source = np.choose(regions, textures[:, -side:, -side:])
    X, known = (read_only(gabor(image).reshape(-1, 30)) for image in (target, source))
    return X, Source(known, regions.ravel(), K)


def fit(name, X, source, seed=0, **settings):
    model = getattr(algorithms, name)(K, random_state=seed, **settings)
    return model.fit(X, source=source) if model.needs.source else model.fit(X)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth():
    """Default fits to a mosaic's pixels and to a random tenth of them, so that only N differs.

    Times are means over three seeds, because the number of passes depends on the start.
    """
    print("method    ms at 10k  at 100k  ratio  MB at 10k  at 100k  ratio  note")
    X, source = case(100_000)
    tenth = np.random.default_rng(0).permutation(len(X))[: len(X) // 10]
    cases = [(X[tenth], Source(source.X[tenth], source.labels[tenth], K)), (X, source)]
    for name in NAMES:
        fit(name, *cases[0])
        calls = [partial(fit, name, *each, seed) for each in cases for seed in range(3)]
        repeats = 1 if name in ("TSC", "LSSMTC", "DRCC", "SFCM") else 3
        times = 1000 * best_times(*calls, repeats=repeats).reshape(2, -1).mean(axis=1)
        memory = np.array([peak_bytes(call) for call in calls[::3]]) / 1e6
        columns = (f"{a:10.1f} {b:8.1f} {b / a:6.1f}" for a, b in (times, memory))
        print(f"{name:8}", *columns, "", getattr(calls[-1](), "note_", ""), flush=True)


def sweep():
    """One case over the paper's grid, sharing work as a sweep does."""
    print("method   fits  first trial s  later trials s")
    X, source = case(10_000)
    for name in NAMES:
        fit(name, X, source, max_iter=1)
        kept, grid = Intermediates(10**9, sys.getsizeof), GRIDS.get(name, [{}])
        times = np.zeros(4)
        for seed, point in np.ndindex(len(times), len(grid)):
            call = partial(fit, name, X, source, seed, **grid[point])
            times[seed] += best_times(partial(kept.timed, call), repeats=1)[0]
        print(f"{name:8} {len(grid):4} {times[0]:14.3f} {times[1:].mean():15.3f}", flush=True)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (peers, growth, sweep)}
    with threadpool_limits(1):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
