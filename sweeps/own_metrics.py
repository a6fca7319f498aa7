"""Calls a user's metric, or one of scikit-learn's, with whatever its signature names."""

import inspect
import math
import re
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.arguments import REQUIRED, Arguments
from fuzzsweep.algorithms.scoring.contingency import Coded, contingency, encode, renumbered
from fuzzsweep.algorithms.scoring.tables import Tables
from fuzzsweep.algorithms.sharing import read_only
from fuzzsweep.datasets.case import GRID_INPUTS, IGNORED, Case
from fuzzsweep.sweeps.code.plugins import Plugin
from fuzzsweep.sweeps.tools import BoundFunction

OFFERED = ("truth", "X", "image", "estimator", *GRID_INPUTS)  # by name, after the labels
# scikit-learn's signatures, by their first two arguments. Its metrics of classifiers compare the
# labels' values, so they are given each sample's "class": the one that its cluster is matched to.
_CONVENTIONS = {
    ("labels_true", "labels_pred"): ("truth", "labels"),
    ("X", "labels"): ("X", "labels"),
    ("y_true", "y_pred"): ("truth", "classes"),
    ("y1", "y2"): ("truth", "classes"),
}


def _matched_classes(labels: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.intp]:
    """Clusters that no class is left for are numbered after the classes."""
    clusters, classes = renumbered(encode(labels).codes), int(truth.max()) + 1
    count = int(clusters.max()) + 1
    table = contingency(Coded(clusters, np.arange(count)), Coded(truth, np.arange(classes)))
    matching = Tables(table[None]).matching[0]
    names = np.full(count, -1)
    names[matching[matching >= 0]] = np.flatnonzero(matching >= 0)
    names[names < 0] = np.arange(classes, count)
    return np.asarray(names[clusters])


@dataclass(frozen=True)
class OwnMetric:
    """A function of the labels and then of anything `OFFERED`, or in scikit-learn's order."""

    function: BoundFunction
    first: str  # the input that its first argument takes
    named: tuple[tuple[str, str], ...]  # its other arguments that we supply, with their inputs

    @classmethod
    def of(cls, plugin: Plugin, params: dict[str, Any]) -> "OwnMetric":
        defaults = Arguments(plugin.load(), skip=1).defaults
        leading: Any = (*inspect.signature(plugin.load()).parameters,)[:2]
        named = {name: name for name in OFFERED if name in defaults and name not in params}
        first, second = _CONVENTIONS.get(leading, ("labels", None))
        if second:
            named[leading[1]] = second
        unset = [
            a for a in defaults.keys() - params.keys() - named.keys() if defaults[a] is REQUIRED
        ]
        if "truth" not in named and re.search("label|pred|true|^y_", " ".join(unset)):
            raise ValueError(
                "A metric is f(labels, truth), or has the first two arguments of one of "
                f"scikit-learn's: {' or '.join(f'({a}, {b})' for a, b in _CONVENTIONS)}."
            )
        return cls(BoundFunction.of(plugin, params, (*OFFERED, *named)), first, (*named.items(),))

    @property
    def inputs(self) -> set[str]:
        return {self.first, *(name for _, name in self.named)}

    @property
    def follows_sklearn(self) -> bool:
        return self.first != "labels"

    def __call__(self, case: Case, fitted: Fitted, X: Any) -> float:
        """The mean over truths; NaN without a truth or an estimator, if it needs one.

        It gets the scored samples alone: in the case's shape if those are all, and else flat. One
        that asks for `roi` or `spacing` gets whole maps, with IGNORED where there is no label.
        """
        wanted, labels = self.inputs, fitted.labels
        if "estimator" in wanted and fitted.model is None:
            return math.nan
        if case.roi is None:
            whole = labels.reshape(case.shape)
        else:
            whole = case.grid.scatter(encode(labels).codes.astype(np.int32), IGNORED)

        def value(truth: NDArray[Any] | None) -> float:
            scored: Any = ... if truth is None else case.gather(truth) != IGNORED
            is_complete = case.roi is None and (truth is None or scored.all())
            if not self.follows_sklearn and (is_complete or wanted & {"roi", "spacing"}):
                given, scored = whole, ...
            else:
                given = labels[scored]
                truth = None if truth is None else case.gather(truth)[scored]
            inputs: dict[str, Any] = case.grid_inputs | {
                "labels": given,
                "truth": truth,
                "X": X[scored] if "X" in wanted else None,
                "image": read_only(case.data) if case.form == "image" else None,
            }
            if "classes" in wanted:
                inputs["classes"] = _matched_classes(given, inputs["truth"])
            inputs = {name: deepcopy(each) for name, each in inputs.items() if name in wanted}
            inputs["estimator"] = fitted.model
            named = {argument: inputs[name] for argument, name in self.named}
            return float(self.function(inputs[self.first], **named))

        if "truth" not in wanted:
            return value(None)
        values = [value(truth.codes) for truth in case.truths]
        return float(np.mean(values)) if values else math.nan
