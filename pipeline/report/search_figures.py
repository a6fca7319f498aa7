"""Figures of parameter searches: heat maps and curves for grids, and histories for Optuna."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fuzzsweep.pipeline.report.canvas import FAINT, Sheet, clipped, look, panels
from fuzzsweep.pipeline.report.document import Plot, sentences, spread
from fuzzsweep.pipeline.report.score_tables import as_setting
from fuzzsweep.pipeline.results.manifest import StudyRecord
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.units import unit_weights

_MOST_PANELS = 12
_MOST_STUDIES = 30
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "lam": "λ"}  # noqa: RUF001


class Surface(NamedTuple):
    algorithm: int
    scores: pd.Series  # indexed by one parameter or by two


def _grid_means(results: Results, algorithm: int) -> pd.Series:
    """By `params`, over the cases on which the most candidates have finished."""
    rows, values = results.rows, results.rows.values(results.manifest.measure().name)
    cells = [rows.cells[scene, algorithm] for scene in range(len(results.manifest.scenes))]
    first = np.concatenate([np.arange(c.start, c.stop, results.manifest.trials) for c in cells])
    codes, texts = pd.factorize(pd.Series([each.params for each in rows.listed]))
    means = np.full((len(cells), len(texts)), np.nan)
    trials = values[first[:, None] + np.arange(results.manifest.trials)]
    trials[~np.isfinite(trials)] = np.nan
    means[rows.scene[first], codes[rows.candidate[first]]] = trials.mean(axis=1)
    means = np.array([means[draws].mean(axis=0) for draws in rows.draws])
    finished = np.isfinite(means).sum(axis=1)
    fullest = finished == finished.max()
    overall = np.average(means[fullest], axis=0, weights=unit_weights(results.units[fullest]))
    return pd.Series(overall, texts).iloc[pd.unique(codes[rows.candidate[first]])]


def _axis(values: list[Any]) -> pd.Categorical:
    """Numbers in rising order, and anything else as the sweep listed it."""
    numeric = all(type(value) in (int, float) for value in values)
    names = [str(v) if numeric and len(str(v)) < 8 else as_setting(v) for v in values]
    order = np.argsort(values, kind="stable") if numeric else range(len(values))
    return pd.Categorical(names, list(dict.fromkeys(names[i] for i in order)))


def _surfaces(results: Results, algorithm: int) -> Iterator[Surface]:
    means, names = _grid_means(results, algorithm), results.manifest.varied(algorithm)
    points = [json.loads(text) for text in means.index]
    axes = {name: _axis([point.get(name, "default") for point in points]) for name in names}
    for shown in [names] if len(names) == 2 else [[name] for name in names]:
        groups = means.groupby([axes[name] for name in shown], observed=False)
        best = groups.min() if results.manifest.measure().lower_is_better else groups.max()
        if best.notna().any():
            yield Surface(algorithm, best.rename_axis([_SYMBOLS.get(n, n) for n in shown]))


def _label(axis: Any, settings: pd.Index) -> None:
    positions = spread(range(len(settings)), 12)
    labels = [clipped(settings[i], 14) for i in positions]
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 30
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(positions, labels, **slanted)
    axis.set_label_text(clipped(settings.name))


def _heat_map(figure: Sheet, axes: Axes, scores: pd.Series, results: Results) -> None:
    table, measure = scores.unstack(), results.manifest.measure()
    colours = "viridis_r" if measure.lower_is_better else "viridis"
    edges = (np.arange(size + 1) - 0.5 for size in table.shape[::-1])
    mesh = axes.pcolormesh(*edges, table.to_numpy(), cmap=colours, rasterized=table.size > 2000)
    row, column = np.unravel_index(np.nanargmax(measure.sign * table.to_numpy()), table.shape)
    axes.plot(column, row, "*", ms=9, color="white", mec="black", mew=0.6)
    _label(axes.xaxis, table.columns)
    _label(axes.yaxis, table.index)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    bar = figure.colorbar(mesh, ax=axes, label=clipped(measure.title), pad=0.03, format="{x:.4g}")
    bar.ax.spines[:].set_visible(False)
    bar.ax.locator_params(nbins=5)


def _grids(results: Results, surfaces: Sequence[Surface]) -> Sheet:
    figure, every = panels(len(surfaces), 2.6, across=2)
    for axes, (algorithm, scores) in zip(every, surfaces, strict=True):
        axes.set_title(clipped(results.algorithms[algorithm]))
        if scores.index.nlevels == 2:
            _heat_map(figure, axes, scores, results)
        else:
            axes.plot(scores.to_numpy(), markevery=math.ceil(len(scores) / 25), **look(algorithm))
            _label(axes.xaxis, scores.index)
            axes.set_ylabel(clipped(results.manifest.measure().title))
            axes.grid(axis="y")
    return figure


def grids(results: Results) -> Iterator[Plot]:
    if surfaces := [
        each for algorithm in results.manifest.grids for each in _surfaces(results, algorithm)
    ]:
        kinds = {each.scores.index.nlevels for each in surfaces}
        legend = sentences(
            "The mean over trials, cases and noise levels at each setting.",
            "A star marks the best; a blank setting lacks some fits." if 2 in kinds else "",
            "A curve takes the best of any other parameters." if 1 in kinds else "",
            f"These are {_MOST_PANELS} of {len(surfaces)}." if surfaces[_MOST_PANELS:] else "",
        )
        draw = partial(_grids, results, surfaces[:_MOST_PANELS])
        yield Plot("grids", "Score against parameters", legend, draw)


def _histories(results: Results, alike: dict[tuple[int, bool], list[StudyRecord]]) -> Sheet:
    figure, every = panels(len(alike), 2.5, across=2)
    for axes, ((algorithm, label_free), studies) in zip(every, alike.items(), strict=True):
        measure = results.manifest.index if label_free else results.manifest.measure()
        values = pd.DataFrame(
            [
                [each.value if each.state == "complete" else None for each in study.evaluations]
                for study in studies
            ],
            dtype=float,
        ).T
        values.index += 1
        best = measure.sign * (measure.sign * values).cummax().ffill()
        if len(studies) == 1:
            axes.plot(values.index, values, "o", color=FAINT, ms=3)
        else:
            some = best[spread(list(best.columns), _MOST_STUDIES)]
            axes.plot(some.index, some, color=FAINT, lw=0.6, drawstyle="steps-post")
        mean = best.mean(axis="columns", skipna=False)
        axes.plot(mean.index, mean, color=look(algorithm)["color"], lw=2, drawstyle="steps-post")
        axes.set(xlabel="Evaluation", ylabel=f"Best {clipped(measure.title)} so far")
        axes.set_title(clipped(results.algorithms[algorithm]))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def histories(results: Results) -> Iterator[Plot]:
    alike = defaultdict(list)
    for study in results.manifest.studies:
        if any(each.state == "complete" for each in study.evaluations):
            alike[study.algorithm, study.split.selection == "label-free"].append(study)
    if alike:
        yield Plot(
            "searches",
            "Search histories",
            "The best value so far, on the cases that judge the search. The mean of the searches "
            "is in colour; single searches, or a lone search's evaluations, are in grey.",
            partial(_histories, results, dict(list(alike.items())[:_MOST_PANELS])),
        )
