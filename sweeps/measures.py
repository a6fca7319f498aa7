"""Resolves a sweep's `metrics` and `index`: which to show, and which the workers must compute."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.indices import INDICES, Clustering, iterations
from fuzzsweep.algorithms.scoring.label_sample import LabelSampler
from fuzzsweep.algorithms.scoring.metrics import MAP_METRICS, METRICS, misfit
from fuzzsweep.algorithms.scoring.overlay import Overlay, Truths
from fuzzsweep.datasets.case import IGNORED, Case, CaseInfo
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.code.naming import digest, display_name
from fuzzsweep.sweeps.code.plugins import find
from fuzzsweep.sweeps.own_metrics import OwnMetric
from fuzzsweep.sweeps.sweep import DEFAULT_INDEX, MetricEntry, Sweep
from fuzzsweep.sweeps.tools import BoundFunction, refuse_needs

STRUCTURE = "structure"  # the index that every fit gets
ITERATIONS = "iterations"
COLUMNS = "dataset case noise level algorithm params trial seed status seconds".split()  # noqa: SIM905
REMARKS = ["clusters", "collapsed", "note", "versions", "output", "draw"]
_WITHOUT_TRUTH = ("calinski_harabasz", "davies_bouldin", DEFAULT_INDEX)


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    origin: Literal["table", "worker", "trials"]  # a contingency table, the fit, or all trials
    lower_is_better: bool = False
    needs_truth: bool = True
    digest: str = ""  # of the code that computes it, if a worker does
    on_maps: bool = False  # it is one of MAP_METRICS, and the journal may hold its details
    is_deferred: bool = False  # until after selection, and then computed for the selected fits

    @property
    def key(self) -> str:
        """Its name in the journal."""
        return self.digest or self.name

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1


BUILT_IN = {
    **{n: Measure(n, m.title, "table", m.lower_is_better) for n, m in METRICS.items()},
    **{
        n: Measure(n, m.title, "worker", m.lower_is_better, on_maps=True)
        for n, m in MAP_METRICS.items()
    },
    ITERATIONS: Measure(ITERATIONS, "Iterations", "worker", True, False),
    **{n: Measure(n, i.title, "worker", i.lower_is_better, False) for n, i in INDICES.items()},
    STRUCTURE: Measure(STRUCTURE, "Agreement with the case's structure", "worker", False, False),
    "stability": Measure("stability", "Stability across trials", "trials", False, False),
}


@dataclass(frozen=True)
class Scorer:
    """A measure that a worker computes of a fit: ours of this name, or a user's `own`."""

    key: str  # covers its code and parameters, and not its name
    name: str = field(compare=False)
    own: OwnMetric | None = field(default=None, compare=False)
    uses_features: bool = field(default=False, compare=False)
    uses_model: bool = field(default=False, compare=False)

    @property
    def function(self) -> BoundFunction | None:
        return self.own.function if self.own else None

    @property
    def on_maps(self) -> bool:
        return self.own is None and self.name in MAP_METRICS


class Measures(NamedTuple):
    metrics: list[Measure]
    selection_index: Measure  # for label-free selection
    scorers: tuple[Scorer, ...]  # the workers' share of both, for every fit
    deferred: tuple[Scorer, ...]  # and for the selected fits


@cache
def _our_scorer(name: str) -> Scorer:
    if name == STRUCTURE:
        return Scorer(digest(LabelSampler), name)
    if name == ITERATIONS:
        return Scorer(digest(iterations), name, uses_model=True)
    if name in MAP_METRICS:
        return Scorer(digest([MAP_METRICS[name].of, Overlay, Truths]), name)
    index = INDICES[name]
    return Scorer(digest([index.of, Clustering]), name, None, True, index.uses_model)


def model_scorers(*, repeatable: bool) -> tuple[Scorer, ...]:
    """The measures that are recorded for every estimator, since they need the fitted model.

    The indices take time, and are left out for a fit that can be repeated exactly.
    """
    indices = [] if repeatable else [name for name, each in INDICES.items() if each.uses_model]
    return tuple(map(_our_scorer, [ITERATIONS, *indices]))


def _built_in(name: str) -> Measure:
    measure = BUILT_IN[name]
    return replace(measure, digest=_our_scorer(name).key) if measure.origin == "worker" else measure


def is_current(measure: Measure) -> bool:
    """Whether a stored measure is a built-in one, with the code that it has now."""
    return measure.name in BUILT_IN and _built_in(measure.name).key == measure.key


def true_maps(case: Case) -> Truths:
    """A case's truths as the metrics of outlines take them: ignored outside its region."""
    inside = (case.grid.scatter(case.gather(each.codes), IGNORED) for each in case.truths)
    return Truths(list(inside), case.spacing)


def _is_named_as_cost(name: str) -> bool:
    """Whether a metric's name says that lower is better.

    That follows scikit-learn's rule for its names, or our own metric or index of that name.
    """
    ours = BUILT_IN.get(name.removesuffix("_score"))
    return ours.lower_is_better if ours else name.endswith(("_loss", "_error"))


def _own(entry: MetricEntry, folder: Path) -> tuple[Measure, Scorer]:
    plugin = find(entry.name, "metric", BUILT_IN, folder)
    refuse_needs(plugin, "a metric")
    called = display_name(entry.name).replace(":", ".").rpartition(".")[2]
    name = entry.label or called
    # The label-free measures may serve a sweep that does not list them.
    if name in (*COLUMNS, *REMARKS) or (name in BUILT_IN and not BUILT_IN[name].needs_truth):
        raise ValueError(f"The name {name!r} is taken: give this metric a label.")
    own, is_cost = OwnMetric.of(plugin, entry.params), entry.lower_is_better
    if "lower_is_better" not in entry.model_fields_set:
        is_cost = _is_named_as_cost(called)
    key, inputs = own.function.digest, own.inputs
    measure = Measure(name, name, "worker", is_cost, "truth" in inputs, key)
    return measure, Scorer(key, name, own, "X" in inputs, "estimator" in inputs)


def _is_deferred(entry: MetricEntry, measure: Measure, sweep: Sweep, *, selects: bool) -> bool:
    """Whether a metric is computed only after selection, for the selected fits.

    By default a metric of outlines is deferred, unless selection or the table of ODS needs it.
    """
    if entry.fits == "selected" and selects:
        raise ValueError(f"Parameters are selected by {measure.name}, so it needs all fits.")
    if entry.fits == "selected" and measure.origin != "worker":
        raise ValueError(f"{measure.name} follows from what every fit keeps: leave out `fits`.")
    if entry.fits:
        return entry.fits == "selected"
    if selects or not measure.on_maps:
        return False
    has_scales = any(each.grid_size > 1 for each in sweep.algorithms)
    return not (MAP_METRICS[measure.name].by_scale and has_scales)


def _misfit(measure: Measure, cases: Sequence[tuple[str, CaseInfo]]) -> str:
    """Why the measure cannot score one of the labelled cases; empty if it can score all."""
    if not measure.on_maps:
        return ""
    for name, info in cases:
        if info.classes and (reason := misfit(measure.name, info.shape)):
            kind = "volume" if info.dimensions else "table"
            return f"{reason}, and the case {name!r} is a {kind}. Give it a sweep of its own."
    return ""


def measures_of(
    sweep: Sweep, folder: Path, cases: Sequence[tuple[str, CaseInfo]] | None = None
) -> Measures:
    """Resolve the sweep's metrics and its index.

    `cases` has the name and the facts of each. Without it, the checks that need them are left out.
    """
    metrics: dict[str, Measure] = {}
    own: dict[str, Scorer] = {}
    for position, entry in enumerate(sweep.metrics):
        with at("metrics", position):
            if isinstance(entry.name, str) and entry.name in BUILT_IN:
                if entry.model_fields_set - {"name", "fits"}:
                    raise ValueError(f"The built-in metric {entry.name!r} takes only `fits`.")
                measure = _built_in(entry.name)
            else:
                measure, scorer = _own(entry, folder)
                own[measure.name] = scorer
            if measure.name in metrics:
                raise ValueError(f"The metric {measure.name!r} is listed twice.")
            if reason := _misfit(measure, cases or ()):
                if position and sweep.may_idle("metrics"):
                    continue
                raise ValueError(reason)
            selects = not position or measure.name == sweep.index
            is_deferred = _is_deferred(entry, measure, sweep, selects=selects)
            metrics[measure.name] = replace(measure, is_deferred=is_deferred)
    label_free = {n: m for n, m in (BUILT_IN | metrics).items() if not m.needs_truth}
    del label_free[ITERATIONS]
    if sweep.index not in label_free:
        raise SettingError(unknown("label-free index", sweep.index, label_free), "index")
    if sweep.index == "stability" and sweep.trials < 2:
        raise SettingError(
            "The index 'stability' compares trials: set trials to 2 or more.", "index"
        )
    any_truth = cases is None or any(info.classes for _, info in cases)
    if not any_truth and all(each.needs_truth for each in metrics.values()):
        written = metrics if "metrics" in sweep.model_fields_set else {}
        metrics = {name: _built_in(name) for name in _WITHOUT_TRUTH} | written
    index = metrics.get(sweep.index) or _built_in(sweep.index)
    computed = [each for each in (*metrics.values(), index) if each.origin == "worker"]
    by_measure = {each: own.get(each.name) or _our_scorer(each.name) for each in computed}
    at_once = [_our_scorer(STRUCTURE), *(s for m, s in by_measure.items() if not m.is_deferred)]
    later = [scorer for scorer in by_measure.values() if scorer not in at_once]
    return Measures(
        [*metrics.values()], index, (*dict.fromkeys(at_once),), (*dict.fromkeys(later),)
    )
