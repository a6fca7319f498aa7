"""Label-based metrics, each computed for a whole stack of contingency tables at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.contingency import contingency, encode

Scores: TypeAlias = NDArray[np.float64]


def _ratio(top: Scores, bottom: Scores, otherwise: float) -> Scores:
    return np.asarray(np.divide(top, bottom, out=np.full_like(top, otherwise), where=bottom > 0))


class Tables:
    """Counts (tables, clusters, classes). Empty rows and columns change no metric."""

    def __init__(self, counts: ArrayLike) -> None:
        self.counts = np.asarray(counts, dtype=np.float64)
        self.clusters: Scores = self.counts.sum(axis=2)
        self.classes: Scores = self.counts.sum(axis=1)
        self.n: Scores = self.classes.sum(axis=1)

    @property
    def _groupings(self) -> tuple[Scores, Scores, Scores]:
        return self.clusters, self.classes, self.counts.reshape(len(self.n), -1)

    @cached_property
    def entropies(self) -> list[Scores]:
        """In bits: of the clusters, of the classes, and of both together."""
        shares = (sizes / self.n[:, None] for sizes in self._groupings)
        return [-np.vecdot(p, np.log2(p + (p == 0))) for p in shares]

    @cached_property
    def pairs(self) -> list[Scores]:
        """The pairs of samples that share a cluster, a class, and both; then all pairs."""
        together = [(np.vecdot(sizes, sizes) - self.n) / 2 for sizes in self._groupings]
        return [*together, self.n * (self.n - 1) / 2]

    @cached_property
    def matched(self) -> tuple[Scores, Scores]:
        """For each class, its overlap with the cluster matched to it, and that cluster's size.

        The matching is one-to-one with the largest total overlap. Ties go to the better Dice sum,
        so that they do not depend on how clusters are numbered. An unmatched class has zeros.
        """
        from scipy.optimize import linear_sum_assignment  # slow to import, and often not needed

        gains = self.counts + _ratio(self.counts, self.summed_sizes, 0) / self.counts.shape[2]
        found = np.array([linear_sum_assignment(gain, maximize=True) for gain in gains])
        table, cluster, of_class = np.arange(len(gains))[:, None], found[:, 0], found[:, 1]
        overlap, size = np.zeros_like(self.classes), np.zeros_like(self.classes)
        overlap[table, of_class] = self.counts[table, cluster, of_class]
        size[table, of_class] = self.clusters[table, cluster]
        return overlap, size

    @property
    def summed_sizes(self) -> Scores:
        return self.clusters[:, :, None] + self.classes[:, None, :]


def accuracy(tables: Tables) -> Scores:
    return np.asarray(tables.matched[0].sum(axis=1) / tables.n)


def _nmi(tables: Tables, mean: Callable[[Scores, Scores], Scores]) -> Scores:
    clusters, classes, joint = tables.entropies
    value = np.clip(_ratio(clusters + classes - joint, mean(clusters, classes), 0), 0, 1)
    return np.where(joint > 0, value, 1.0)  # one cluster and one class agree fully


def rand_index(tables: Tables) -> Scores:
    clusters, classes, both, every = tables.pairs
    return _ratio(every + 2 * both - clusters - classes, every, 1)


def adjusted_rand_index(tables: Tables) -> Scores:
    clusters, classes, both, every = tables.pairs
    expected = clusters * _ratio(classes, every, 0)
    return _ratio(both - expected, (clusters + classes) / 2 - expected, 1)


def variation_of_information(tables: Tables) -> Scores:
    clusters, classes, joint = tables.entropies
    return np.maximum(2 * joint - clusters - classes, 0)


def covering(tables: Tables) -> Scores:
    """Of the truth by the result (Arbeláez et al. 2011): each class's best IoU, by its size."""
    best = _ratio(tables.counts, tables.summed_sizes - tables.counts, 0).max(axis=1)
    return np.asarray(np.vecdot(best, tables.classes) / tables.n)


def dice_per_class(tables: Tables) -> Scores:
    overlap, size = tables.matched
    return _ratio(2 * overlap, size + tables.classes, 0)


def iou_per_class(tables: Tables) -> Scores:
    overlap, size = tables.matched
    return _ratio(overlap, size + tables.classes - overlap, 0)


def _class_mean(per_class: Callable[[Tables], Scores]) -> Callable[[Tables], Scores]:
    return lambda tables: per_class(tables).sum(axis=1) / np.count_nonzero(tables.classes, axis=1)


class Metric(NamedTuple):
    of: Callable[[Tables], Scores]
    title: str
    lower_is_better: bool = False
    pooled: bool = False  # over several cases, each counts by its pixels × annotators


METRICS = {
    "ca": Metric(accuracy, "Clustering accuracy"),
    "nmi": Metric(lambda t: _nmi(t, lambda a, b: (a + b) / 2), "NMI"),
    "nmi_geometric": Metric(lambda t: _nmi(t, lambda a, b: np.sqrt(a * b)), "Geometric NMI"),
    "ri": Metric(rand_index, "Rand index"),
    "ari": Metric(adjusted_rand_index, "Adjusted Rand index"),
    "dice": Metric(_class_mean(dice_per_class), "Dice coefficient"),
    "iou": Metric(_class_mean(iou_per_class), "Intersection over union"),
    "pri": Metric(rand_index, "Probabilistic Rand index"),
    "voi": Metric(variation_of_information, "Variation of information", lower_is_better=True),
    "covering": Metric(covering, "Segmentation covering", pooled=True),
}
PER_CLASS = {"dice_per_class": dice_per_class, "iou_per_class": iou_per_class}
DEFAULT_METRICS = ("nmi", "ri", "ca")


def score(
    labels: ArrayLike,
    truth: ArrayLike | Sequence[ArrayLike],
    metrics: Sequence[str] = DEFAULT_METRICS,
) -> dict[str, Any]:
    """Compare labels with a truth of the same shape, or take the mean over a list of truths.

    `dice_per_class` and `iou_per_class` need a single truth, and give a dict by class.
    """
    names = [metrics] if isinstance(metrics, str) else metrics
    for name in names:
        if name not in METRICS and name not in PER_CLASS:
            raise ValueError(unknown("metric", name, [*METRICS, *PER_CLASS]))
    found = np.asarray(labels)
    if not found.size:
        raise ValueError("There are no labels to score.")
    listed: Any = truth
    several = isinstance(truth, list | tuple) and truth and np.ndim(truth[0]) == found.ndim
    truths = [np.asarray(each) for each in (listed if several else [truth])]
    for each in truths:
        if each.shape != found.shape:
            raise ValueError(
                f"The labels have the shape {found.shape}, but the truth {each.shape}."
            )
    clusters, classes = encode(found), [encode(each) for each in truths]
    tables = [Tables(contingency(clusters, each)[None]) for each in classes]

    def value(name: str) -> Any:
        if name in METRICS:
            return sum(float(METRICS[name].of(each)[0]) for each in tables) / len(tables)
        if len(tables) > 1:
            raise ValueError(f"{name} needs a single truth: annotators do not share classes.")
        present = tables[0].classes[0] > 0
        scores = PER_CLASS[name](tables[0])[0, present]
        return dict(zip(classes[0].names[present].tolist(), scores.tolist(), strict=True))

    return {name: value(name) for name in names}
