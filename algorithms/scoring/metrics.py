"""The metrics that compare labels with a truth, by name; and `score`, which applies them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.boundaries import boundary_f
from fuzzsweep.algorithms.scoring.contingency import (
    Coded,
    as_labels,
    contingency,
    encode,
    renumbered,
)
from fuzzsweep.algorithms.scoring.distances import assd, boundary_displacement, hd95
from fuzzsweep.algorithms.scoring.overlay import Measured, Overlay, Truths, narrowed
from fuzzsweep.algorithms.scoring.partitions import (
    accuracy,
    adjusted_mutual_information,
    adjusted_rand_index,
    class_mean,
    consistency_error,
    covering,
    dice_per_class,
    iou_per_class,
    kappa,
    normalised_accuracy,
    normalised_mutual_information,
    rand_index,
    recall_per_class,
    variation_of_information,
)
from fuzzsweep.algorithms.scoring.tables import Scores, Tables


class Metric(NamedTuple):
    """One that follows from contingency tables."""

    of: Callable[[Tables], Scores]
    title: str
    lower_is_better: bool = False
    pooled: bool = False  # over several cases, each counts by its pixels × annotators
    best_truth: bool = False  # of several truths the closest counts, and not their mean


class MapMetric(NamedTuple):
    """One that needs the labels in their places."""

    of: Callable[[Overlay], Measured]
    title: str
    lower_is_better: bool = False
    dimensions: tuple[int, ...] = (2, 3)
    by_class: bool = False  # its details are the values of the classes
    by_scale: bool = False  # the field reports it at ODS and OIS


def _nmi(mean: Callable[[Scores, Scores], Scores]) -> Callable[[Tables], Scores]:
    return lambda tables: normalised_mutual_information(tables, mean)


METRICS = {
    "ca": Metric(accuracy, "Clustering accuracy"),
    "aa": Metric(class_mean(recall_per_class), "Average accuracy"),
    "kappa": Metric(kappa, "Cohen's kappa"),
    "nca": Metric(normalised_accuracy, "Normalised clustering accuracy", best_truth=True),
    "nmi": Metric(_nmi(lambda a, b: (a + b) / 2), "NMI"),
    "nmi_geometric": Metric(_nmi(lambda a, b: np.sqrt(a * b)), "Geometric NMI"),
    "ami": Metric(adjusted_mutual_information, "Adjusted mutual information"),
    "ri": Metric(rand_index, "Rand index"),
    "ari": Metric(adjusted_rand_index, "Adjusted Rand index"),
    "dice": Metric(class_mean(dice_per_class), "Dice coefficient"),
    "iou": Metric(class_mean(iou_per_class), "Intersection over union"),
    "pri": Metric(rand_index, "Probabilistic Rand index"),
    "voi": Metric(variation_of_information, "Variation of information", lower_is_better=True),
    "covering": Metric(covering, "Segmentation covering", pooled=True),
    "gce": Metric(consistency_error, "Global consistency error", lower_is_better=True),
}
MAP_METRICS = {
    "boundary_f": MapMetric(boundary_f, "Boundary F-measure", dimensions=(2,), by_scale=True),
    "bde": MapMetric(boundary_displacement, "Boundary displacement error", True),
    "hd95": MapMetric(hd95, "Hausdorff distance, 95th percentile", True, by_class=True),
    "assd": MapMetric(assd, "Average symmetric surface distance", True, by_class=True),
}
PER_CLASS = {"dice": dice_per_class, "iou": iou_per_class, "aa": recall_per_class}
BY_CLASS = [*PER_CLASS, *(name for name, each in MAP_METRICS.items() if each.by_class)]
DEFAULT_METRICS = ("nmi", "ri", "ca")
_SUFFIX = "_per_class"


def misfit(name: str, shape: Sequence[int]) -> str:
    """Why this one of `MAP_METRICS` cannot score labels of this shape; empty if it can."""
    dimensions = MAP_METRICS[name].dimensions
    if sum(length > 1 for length in shape) <= max(dimensions) and len(shape) in (2, 3):
        return ""
    return f"{name} compares outlines in {'images and volumes' if 3 in dimensions else 'images'}"


def _checked(labels: Any, truth: Any) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    found = as_labels(labels)
    if not found.ndim:
        raise ValueError(f"Expected an array of labels, not {labels!r:.80}. Read a file first.")
    if not found.size:
        raise ValueError("There are no labels to score.")
    several = isinstance(truth, list | tuple) and truth and np.ndim(truth[0]) == found.ndim
    truths = [as_labels(each) for each in (truth if several else [truth])]
    for each in truths:
        if each.shape != found.shape:
            raise ValueError(
                f"The labels have the shape {found.shape}, but the truth {each.shape}."
            )
    return found, truths


def _encoded(labels: NDArray[Any]) -> Coded:
    coded = encode(labels)
    fractions = coded.names.dtype.kind == "f" and (coded.names % 1).any()
    if fractions and len(coded.names) > min(256, max(10, labels.size // 2)):
        raise ValueError(f"{len(coded.names):,} different fractions are measurements, not labels.")
    return coded


class _Scoring:
    """One result and its truths, with the work that several metrics share."""

    def __init__(self, labels: Any, truth: Any, spacing: Any, roi: Any) -> None:
        found, truths = _checked(labels, truth)
        self._shape, self._spacing, self._roi = found.shape, spacing, roi
        if found.ndim not in (2, 3) and not (roi is None and spacing is None):
            raise ValueError(f"spacing and roi need a map of 2 or 3 axes, not {found.shape}.")
        if found.ndim in (2, 3):
            found, *truths = map(self._grid.gather, (found, *truths))
        self._clusters, *self._classes = map(_encoded, (found, *truths))

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self._shape, self._roi, self._spacing)

    @cached_property
    def _tables(self) -> list[Tables]:
        return [Tables(contingency(self._clusters, each)[None]) for each in self._classes]

    @cached_property
    def _overlay(self) -> Overlay:
        box = self._grid.cropped
        truths = [box.scatter(narrowed(renumbered(each.codes)), -1) for each in self._classes]
        return Overlay(box.scatter(narrowed(self._clusters.codes)), Truths(truths, box.spacing))

    def _measured(self, name: str) -> Measured:
        if reason := misfit(name, self._shape):
            raise ValueError(f"{reason}, and the labels have the shape {self._shape}.")
        return self._overlay.derived(MAP_METRICS[name].of)

    def _per_class(self, name: str) -> dict[Any, float]:
        if len(self._classes) > 1:
            raise ValueError(
                f"{name}{_SUFFIX} needs a single truth: annotators do not share classes."
            )
        present = self._tables[0].classes[0] > 0
        if name in PER_CLASS:
            scores = PER_CLASS[name](self._tables[0])[0, present].tolist()
        else:
            scores = self._measured(name).details
        return dict(zip(self._classes[0].names[present].tolist(), scores, strict=True))

    def value(self, name: str) -> Any:
        if name in MAP_METRICS:
            return self._measured(name).value
        if name not in METRICS:
            return self._per_class(name.removesuffix(_SUFFIX))
        values = [float(METRICS[name].of(each)[0]) for each in self._tables]
        if METRICS[name].best_truth:
            return float(np.fmax.reduce(values))
        return sum(values) / len(values)


def score(
    labels: ArrayLike,
    truth: ArrayLike | Sequence[ArrayLike],
    metrics: Sequence[str] = DEFAULT_METRICS,
    spacing: ArrayLike | None = None,
    *,
    roi: ArrayLike | None = None,
) -> dict[str, Any]:
    """Compare labels with a truth, as a sweep does.

    Parameters
    ----------
    labels : array
        A label for each sample. `boundary_f` needs an image, and `bde`, `hd95` and `assd` an image
        or a volume.
    truth : array of the same shape, or a list of them
        One for each annotator. Every label is a class, 0 included.
    metrics : sequence of str, default ("nmi", "ri", "ca")
        Any of "ca", "aa", "kappa", "dice", "iou", "nca", "nmi", "nmi_geometric", "ami", "ri",
        "ari", "pri", "voi", "covering", "gce", "boundary_f", "bde", "hd95" and "assd". With a
        single truth, "dice", "iou", "aa", "hd95" and "assd" also take the suffix "_per_class".
    spacing : sequence of float, optional
        The distance between adjacent samples along each axis of the array, and so the unit of
        `hd95` and `assd`. By default 1.
    roi : boolean array of the same shape, optional
        Only the samples inside it are scored.

    Returns
    -------
    dict
        A number for each metric, or a dict by class for one with `_per_class`.

    Raises
    ------
    ValueError
        If the shapes differ, or a metric is unknown or does not suit the labels' shape.

    Examples
    --------
    >>> import fuzzsweep
    >>> fuzzsweep.score([[0, 0, 1, 1]], [[5, 5, 5, 7]], ["ca", "assd_per_class"], spacing=(1, 3))
    {'ca': 0.75, 'assd_per_class': {5: 0.6, 7: 1.0}}
    """
    names = [metrics] if isinstance(metrics, str) else metrics
    known = [*METRICS, *MAP_METRICS, *(name + _SUFFIX for name in BY_CLASS)]
    for name in names:
        if name == "iterations":
            raise ValueError("iterations is a property of a fit, which labels do not tell.")
        if name not in known:
            raise ValueError(unknown("metric", name, known))
    scoring = _Scoring(labels, truth, spacing, roi)
    return {name: scoring.value(name) for name in names}
