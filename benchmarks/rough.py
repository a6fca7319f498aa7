"""Speed of MKT-RFCCA and the methods it is compared with, in CPU time on one thread.

    python benchmarks/rough.py [targets] [fits] [large]

`targets` needs scikit-fuzzy. `large` reports the peak memory of the process, so run it alone.
"""

import os
import resource
import sys
from functools import partial

import numpy as np
from skimage import data
from threadpoolctl import threadpool_limits
from timing import best_times

from fuzzsweep import algorithms
from fuzzsweep.algorithms import FCM, MKTRFCCA, MVMC, RCM, RFCM, TFCM

SHAPE, K = (321, 481), 3
# Samples, features and clusters of the paper's ten tables.
TABLES = [
    (400, 3, 4), (900, 2, 9), (1000, 2, 4), (1000, 2, 4), (800, 2, 2),
    (150, 4, 3), (214, 9, 6), (306, 3, 2), (1000, 24, 2), (101, 16, 7),
]  # fmt: skip


def noisy_pixels(shape):
    """A photograph stretched to `shape`, with Gaussian noise of variance 0.04, as float32."""
    photograph, rng = data.astronaut(), np.random.default_rng(0)
    rows, columns = (np.arange(n) * 512 // n for n in shape)
    image = np.empty((*shape, 3), np.float32)
    for line, row in zip(image, rows, strict=True):
        line[:] = (photograph[row, columns] + rng.normal(0, 51, line.shape)).clip(0, 255).round()
    return image.reshape(-1, 3)


def compare(what, ours, theirs, target):
    print(f"{what:62} {1e3 * ours:7.2f} {1e3 * theirs:7.2f} {ours / theirs:6.2f} {target:6}")


def targets():
    import skfuzzy

    X = noisy_pixels(SHAPE)
    print(f"{'':62} {'ms':>7} {'peer':>7} {'ratio':>6} target")
    start = FCM(K, random_state=0, max_iter=1).fit(X)
    ours = MKTRFCCA(K, tol=0)
    peer = partial(skfuzzy.cmeans, X.T, K, 2, 0, 3, init=start.membership_.T.astype(float))
    for what, shape in [("50 iterations", None), ("the same with its filter", SHAPE)]:
        times = best_times(partial(ours.fit, X, image_shape=shape), peer, repeats=9)
        compare(f"MKT-RFCCA, {what}; 3 of scikit-fuzzy's FCM", *times, "" if shape else "1")

    for model in (RCM, RFCM, TFCM):
        calls = [
            partial(each(K, init=start.cluster_centers_, max_iter=n, tol=0).fit, X)
            for each in (model, FCM)
            for n in (101, 1)
        ]
        long, short = best_times(*calls, repeats=15).reshape(2, 2).T
        compare(f"{model.__name__}, one iteration; one of our FCM", *(long - short) / 100, "3")


def fits():
    X = noisy_pixels(SHAPE)
    print(f"{'A whole fit':12} {'ms':>6} iterations")
    on_images = ["MKTRFCCA", "FCMSICM", "SRFCM", "FRFCM", "FCMS", "FLICM"]
    for name in ["RCM", "RFCM", "TFCM", *on_images]:
        model = getattr(algorithms, name)(K, random_state=0)
        layout = {"image_shape": SHAPE} if name in on_images else {}
        (seconds,) = best_times(partial(model.fit, X, **layout))
        print(f"{name:12} {1e3 * seconds:6.1f} {model.n_iter_:10}")
    rng = np.random.default_rng(0)
    calls = [partial(MVMC(k, random_state=0).fit, rng.random((n, d))) for n, d, k in TABLES]
    seconds = best_times(*calls, repeats=2).sum()
    print(f"MVMC, once on uniform tables of the paper's ten shapes: {seconds:.1f} s")


def large():
    model, shape = MKTRFCCA(K, tol=0), (5000, 5000)
    model.fit(noisy_pixels(SHAPE), image_shape=SHAPE)
    (seconds,) = best_times(partial(model.fit, noisy_pixels(shape), image_shape=shape), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB
    print(f"MKT-RFCCA, 25 megapixels, 50 iterations: {seconds:.1f} s, {peak:.2f} GiB at the peak")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    parts = {part.__name__: part for part in (targets, fits, large)}
    with threadpool_limits(1):
        for chosen in sys.argv[1:] or ["targets", "fits"]:
            parts[chosen]()
