"""Figures of Optuna's searches: their histories, and how much each parameter matters."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from fuzzsweep.pipeline.report.canvas import FAINT, Sheet, axis_name, look, panels, set_calm_scale
from fuzzsweep.pipeline.report.cautions import brief_caution
from fuzzsweep.pipeline.report.document import Block, Plot
from fuzzsweep.pipeline.report.grid_figures import label_settings, symbol
from fuzzsweep.pipeline.report.parameter_tables import as_setting
from fuzzsweep.pipeline.report.table import Table, numbers, words
from fuzzsweep.pipeline.report.wording import clipped, evenly, sentences, short_names
from fuzzsweep.pipeline.results.manifest import StudyRecord
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.adaptive import as_study
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.sweep import Search

_MOST_PANELS = 12
_MOST_STUDIES = 30
_MOST_POINTS = 2000
_FEWEST_FOR_IMPORTANCE = 10  # evaluations, of which PED-ANOVA looks at the best tenth


class Searches(NamedTuple):
    """The studies of one algorithm that have the same objective."""

    algorithm: int
    title: str
    search: Search
    measure: Measure
    studies: Sequence[StudyRecord]

    def values(self) -> pd.DataFrame:
        """(evaluations, studies); NaN where one failed or was pruned."""
        values = [
            [each.value if each.state == "complete" else None for each in study.evaluations]
            for study in self.studies
        ]
        return pd.DataFrame(values, dtype=float).T


def _histories(groups: Sequence[Searches]) -> Sheet:
    figure, every = panels(len(groups))
    for axes, group in zip(every, groups, strict=True):
        values, sign = group.values(), group.measure.sign
        values.index += 1
        best = sign * (sign * values).cummax().ffill()
        if len(group.studies) == 1:
            axes.plot(values.index, values, "o", color=FAINT, ms=3)
        else:
            some = best[evenly(list(best.columns), _MOST_STUDIES)]
            axes.plot(some.index, some, color=FAINT, lw=0.6, drawstyle="steps-post")
        mean, colour = best.mean(axis="columns", skipna=False), look(group.algorithm)["color"]
        axes.plot(mean.index, mean, color=colour, lw=2, drawstyle="steps-post")
        axes.set(title=group.title, xlabel="Evaluation")
        axes.set_ylabel(f"Best {axis_name(group.measure, 20)} so far")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        set_calm_scale(axes)
    return figure


def importances(group: Searches) -> pd.Series:
    """By parameter, the most important first: the mean of the studies' PED-ANOVA shares."""
    from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

    shares, values = [], group.values()
    is_telling = (values.count() >= _FEWEST_FOR_IMPORTANCE) & (values.nunique() > 1)
    for position in evenly(np.flatnonzero(is_telling).tolist(), _MOST_STUDIES):
        study = as_study(group.search, group.studies[position].evaluations, group.measure.sign)
        with warnings.catch_warnings(action="ignore"):  # that the evaluator is experimental
            shares.append(get_param_importances(study, evaluator=PedAnovaImportanceEvaluator()))
    return pd.DataFrame(shares).fillna(0).mean().sort_values(ascending=False, kind="stable")


def _slice(axes: Axes, group: Searches, parameter: str) -> None:
    """Each evaluation against one parameter."""
    values, sign, limits = group.values(), group.measure.sign, group.search.space[parameter]
    is_pooled = len(group.studies) > 1  # on cases that differ in difficulty, so from their best
    values -= sign * (sign * values).max() if is_pooled else 0
    points = [
        (each.drawn[parameter], value)
        for study, scores in zip(group.studies, values.T.to_numpy(), strict=True)
        for each, value in zip(study.evaluations, scores, strict=False)
        if parameter in each.drawn and not np.isnan(value)
    ]
    points = evenly(points, _MOST_POINTS)
    settings, scores = [setting for setting, _ in points], [score for _, score in points]
    if limits.choices is not None and points:
        is_numeric = all(type(each) in (int, float) for each in settings)
        names = list(dict.fromkeys(map(as_setting, sorted(settings) if is_numeric else settings)))
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(points))
        settings = list(jitter + [names.index(as_setting(each)) for each in settings])
        label_settings(axes.xaxis, names, 8)
    elif limits.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        if limits.high and limits.low and limits.high >= 100 * limits.low:
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=limits.type == "int"))
    axes.plot(settings, scores, "o", color=look(group.algorithm)["color"], ms=3.2, mew=0, alpha=0.6)
    gap = f"{axis_name(group.measure, 16)} minus the best"
    axes.set_ylabel(gap if is_pooled else axis_name(group.measure))
    set_calm_scale(axes)


def _sensitivity(slices: Sequence[tuple[Searches, str, float]]) -> Sheet:
    figure, every = panels(len(slices), 2.2)
    for axes, (group, parameter, share) in zip(every, slices, strict=True):
        _slice(axes, group, parameter)
        importance = "" if np.isnan(share) else f" (importance {share:.2f})"
        axes.set(title=group.title, xlabel=clipped(symbol(parameter), 30) + importance)
    return figure


def _groups(results: Results) -> list[Searches]:
    manifest, alike = results.manifest, defaultdict(list)
    for study in manifest.studies:
        if any(each.state == "complete" for each in study.evaluations):
            measure = study.split.measure(manifest.metrics, manifest.index)
            alike[study.algorithm, measure].append(study)
    names = list(short_names(results.algorithms, 40).values())
    return [
        Searches(algorithm, names[algorithm], search, measure, studies)
        for (algorithm, measure), studies in alike.items()
        if (search := manifest.algorithms[algorithm].search)
    ]


def searches(results: Results) -> Iterator[Block]:
    if not (groups := _groups(results)):
        return
    slices = []
    for group in groups:
        shares = importances(group)
        parameters = dict.fromkeys([*shares.index, *group.search.space])
        slices += [(group, name, shares.get(name, np.nan)) for name in parameters]
    legend = sentences(
        "A dot for each finished evaluation, on the cases that judge its search.",
        "Those of several searches are measured from their own search's best."
        if any(len(group.studies) > 1 for group in groups)
        else "",
        f"These are {_MOST_PANELS} of {len(slices)}." if slices[_MOST_PANELS:] else "",
    )
    draw = partial(_sensitivity, slices[:_MOST_PANELS])
    yield Plot("sensitivity", "Score against each searched parameter", legend, draw)
    yield Table(
        "importance",
        "Importance of the searched parameters",
        [
            words("algorithm", (results.algorithms[group.algorithm] for group, _, _ in slices)),
            words("parameter", (name for _, name, _ in slices)),
            words("objective", (group.measure.name for group, _, _ in slices)),
            numbers("importance", [share for _, _, share in slices], "{:.2f}".format),
        ],
        names=2,
        legend=(
            "How much a parameter sets the best evaluations apart from the rest, by Optuna's "
            "PED-ANOVA (Watanabe et al. 2023), averaged over the searches. The shares add up to 1 "
            "even where no parameter changes the score much, so read them beside the figure. They "
            f"need {_FEWEST_FOR_IMPORTANCE} finished evaluations."
        ),
        caution=brief_caution(results),
    )
    yield Plot(
        "searches",
        "Search histories",
        "The best value so far, on the cases that judge the search. The mean of the searches "
        "is in colour; single searches, or a lone search's evaluations, are in grey.",
        partial(_histories, groups[:_MOST_PANELS]),
    )
