"""Features, noise, metrics and every estimator, on a small and a large input.

    python benchmarks/parts.py [features] [noise] [scoring] [estimators]

CPU time on one thread.
"""

import os
import warnings
from functools import partial

import numpy as np
from skimage import color, data, filters, transform, util
from skimage.metrics import variation_of_information
from sklearn import metrics
from threadpoolctl import threadpool_limits
from timing import best_times, run_sections

import fuzzsweep
from fuzzsweep import algorithms
from fuzzsweep.algorithms import ALGORITHMS, Source
from fuzzsweep.algorithms.adapter import Method
from fuzzsweep.algorithms.imaging.features import lab, pixels
from fuzzsweep.algorithms.imaging.gabor import gabor
from fuzzsweep.datasets import noise as noises

SHAPES = [(100, 100), (321, 481)]


def photograph(shape):
    return transform.resize(data.astronaut(), shape).astype(np.float32)


def compare(what, ours, theirs, repeats=5):
    ours, theirs = 1e3 * best_times(ours, theirs, repeats=repeats)
    print(f"| {what} | {ours:.3g} | {theirs:.4g} | {theirs / ours:.1f}× |", flush=True)


def scikit_image_bank(image):
    bank = [(0.46 / 2 ** (s / 2), turn * np.pi / 6) for s in range(5) for turn in range(6)]
    return np.dstack([np.hypot(*filters.gabor(image, *each)) for each in bank])


def features():
    """Features beside scikit-image (ms, its ms, ratio)"""
    for shape in SHAPES:
        image = photograph(shape)
        grey = image[..., 0].copy()
        compare(
            f"Gabor bank, {shape}",
            partial(gabor, grey, smoothing=0),
            partial(scikit_image_bank, grey),
            3,
        )
        compare(f"Lab, {shape}", partial(lab, image), partial(color.rgb2lab, image))
        compare(f"pixels, {shape}", partial(pixels, image), partial(np.multiply, image, 255))


def noise():
    """Noise beside scikit-image's `random_noise` (ms, its ms, ratio)"""
    kinds = {"gaussian": {"var": 0.01}, "salt-pepper": {"amount": 0.05}, "speckle": {"var": 0.01}}
    for shape in SHAPES:
        image, rng = photograph(shape), np.random.default_rng(0)
        for kind, level in kinds.items():
            ours = partial(noises.disturb, image, [partial(noises.NOISES[kind], rng=rng, **level)])
            theirs = partial(
                util.random_noise, image, kind.replace("salt-pepper", "s&p"), rng, **level
            )
            compare(f"{kind}, {shape}", ours, theirs)


def scikit_learn_scores(labels, truth):
    from scipy.optimize import linear_sum_assignment

    table = metrics.cluster.contingency_matrix(truth, labels)
    return (
        table[linear_sum_assignment(table, maximize=True)].sum() / len(truth),
        metrics.normalized_mutual_info_score(truth, labels),
        metrics.normalized_mutual_info_score(truth, labels, average_method="geometric"),
        metrics.rand_score(truth, labels),
        metrics.adjusted_rand_score(truth, labels),
    )


def scoring():
    """`score` beside scikit-learn, and scikit-image for VoI (ms, its ms, ratio)"""
    five = ["ca", "nmi", "nmi_geometric", "ri", "ari"]
    for n in (10_000, 154_401, 1_000_000):
        truth = np.arange(n) * 7 // n
        labels = np.where(np.random.default_rng(0).random(n) < 0.7, truth, np.arange(n) % 7)
        score = partial(fuzzsweep.score, labels, truth)
        compare(
            f"CA, both NMIs, RI, ARI, {n:,}",
            partial(score, five),
            partial(scikit_learn_scores, labels, truth),
            9,
        )
        compare(
            f"NMI alone, {n:,}",
            partial(score, ["nmi"]),
            partial(metrics.normalized_mutual_info_score, truth, labels),
            9,
        )
        compare(
            f"VoI, {n:,}",
            partial(score, ["voi"]),
            partial(variation_of_information, truth, labels),
            9,
        )


def numpy_fcm(X, k=3, passes=30):
    V = X[:: len(X) // k][:k]
    for _ in range(passes):
        u = 1 / (np.maximum((X * X).sum(axis=1) - 2 * V @ X.T + (V * V).sum(axis=1)[:, None], 1e-9))
        w = (u / u.sum(axis=0)) ** 2
        V = w @ X / w.sum(axis=1)[:, None]


def estimators():
    """A default fit with K = 3 to a noisy RGB picture, in ms at each size"""
    rng, cases = np.random.default_rng(0), []
    for shape in [(32, 32), SHAPES[1]]:
        clean = photograph(shape)
        image = np.clip(clean + rng.normal(0, 0.1, clean.shape), 0, 1).astype(np.float32)
        known = pixels(clean).reshape(-1, 3)
        source = Source(known, np.digitize(known[:, 0], [85, 170]), 3, clean)
        inputs = {"X": pixels(image).reshape(-1, 3), "image": image, "image_shape": shape}
        cases.append(inputs | {"n_clusters": 3, "random_state": 0, "source": source})
    times = best_times(*(partial(numpy_fcm, case["X"]) for case in cases))
    print(f"| 30 passes of FCM in NumPy | {1e3 * times[0]:.3g} | {1e3 * times[1]:.3g} |")
    for name, built_in in ALGORITHMS.items():
        method, cells = Method(getattr(algorithms, built_in.estimator)), []
        needs = method.check(params := dict(built_in.fixed))
        for case in cases:
            fit = partial(method, params, case | ({} if needs.source else {"source": None}))
            too_large = len(case["X"]) > (needs.max_samples or np.inf)
            cells.append("" if too_large else f"{1e3 * best_times(fit, repeats=2)[0]:.3g}")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        run_sections(features, noise, scoring, estimators)
