"""What the label-free indices and the signed-rank test cost, in CPU time, best of five.

OMP_NUM_THREADS=1 python benchmarks/index_costs.py
"""

from functools import partial
from time import process_time
from timeit import repeat
from types import SimpleNamespace

import numpy as np
from scipy.stats import wilcoxon
from sklearn import metrics

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.scoring.agreement import stability
from fuzzsweep.algorithms.scoring.indices import INDICES, Clustering
from fuzzsweep.algorithms.scoring.label_sample import POINTS, LabelSampler
from fuzzsweep.pipeline.stats.significance import signed_rank


def seconds(call, number=1):
    return min(repeat(call, timer=process_time, number=number)) / number


def afresh(index, X, fitted):
    return index.of(Clustering(X, fitted))


def beside_the_libraries(rng):
    """Why three indices and one test are not simply scikit-learn's and SciPy's."""
    theirs = {
        "calinski_harabasz": metrics.calinski_harabasz_score,
        "davies_bouldin": metrics.davies_bouldin_score,
        "silhouette": partial(metrics.silhouette_score, sample_size=1000),
    }
    for shape in [(150, 4), (154_401, 3)]:
        X, labels = rng.random(shape, np.float32), rng.integers(5, size=shape[0])
        for name, score in theirs.items():
            ours = seconds(partial(afresh, INDICES[name], X, Fitted(labels, None)))
            print(f"{name}, {shape}: {seconds(partial(score, X, labels)) / ours:.1f}× scikit-learn")
    tied = rng.integers(1, 6, size=12) * rng.choice([-1, 1], 12)
    ours, scipys = (1e3 * seconds(partial(test, tied)) for test in (signed_rank, wilcoxon))
    print(f"signed ranks of 12 differences with ties: {ours:.2f} ms, and {scipys:.0f} ms in SciPy")


def main():
    rng = np.random.default_rng(0)
    for shape, is_image in [((150, 4), False), ((100, 100), True), ((321, 481, 3), True)]:
        make = partial(LabelSampler, rng.random(shape, np.float32), is_image)
        take = partial(make(), rng.integers(7, size=np.prod(shape[: 1 + is_image])))
        print(
            f"{shape}: {1e3 * seconds(make):.0f} ms a case, {1e6 * seconds(take, 500):.0f} µs a fit"
        )
    for k in (7, 256):
        label_samples = rng.integers(k, size=(100_000, POINTS), dtype=np.uint8)
        judge = partial(stability, label_samples, np.arange(len(label_samples)) // 10)
        print(f"stability, K = {k}: {10 * seconds(judge):.3f} s a million label samples")
    u = rng.dirichlet(np.ones(5), 154_401).astype(np.float32)
    for features in (3, 30):
        X = rng.random((len(u), features), np.float32)
        fitted = Fitted(u.argmax(axis=1), SimpleNamespace(membership_=u, cluster_centers_=X[:5]))
        for name, index in INDICES.items():
            print(f"{name}, {X.shape}: {1e3 * seconds(partial(afresh, index, X, fitted)):.1f} ms")
    beside_the_libraries(rng)


if __name__ == "__main__":
    main()
