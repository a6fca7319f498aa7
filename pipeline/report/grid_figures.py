"""The figure of a grid's scores: a heat map for two parameters, and otherwise a curve for each."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fuzzsweep.pipeline.report.canvas import (
    INK,
    Sheet,
    axis_name,
    calm_range,
    look,
    panels,
    set_calm_scale,
)
from fuzzsweep.pipeline.report.document import Plot
from fuzzsweep.pipeline.report.parameter_tables import as_setting
from fuzzsweep.pipeline.report.wording import clipped, evenly, sentences, short_names
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.units import unit_weights

_MOST_PANELS = 12
_MOST_ACROSS, _MOST_DOWN = 11, 16  # the cells of a heat map that have room for their numbers
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "lam": "λ"}  # noqa: RUF001


def symbol(parameter: str) -> str:
    return _SYMBOLS.get(parameter, parameter)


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
            yield Surface(algorithm, best.rename_axis([symbol(n) for n in shown]))


def label_settings(axis: Any, settings: Sequence[str], most: int = 16) -> None:
    """Name the positions 0, 1, 2 and so on of an axis."""
    is_across, positions = axis.axis_name == "x", evenly(range(len(settings)), most)
    room = max(7, 42 // len(positions)) if is_across else 7
    labels = list(short_names((settings[i] for i in positions), room).values())
    crowded = is_across and len(labels) * max(map(len, labels)) > 42
    slanted = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(positions, labels, size=8.5, **slanted)


def _short_score(value: float, digits: int) -> str:
    """Without the 0 before the point."""
    return f"{value:z.{digits}f}".replace("0.", ".", 1) if abs(value) < 1 else f"{value:.3g}"


def _heat_map(figure: Sheet, axes: Axes, scores: pd.Series, measure: Measure) -> None:
    table = scores.unstack()
    table = table.T if table.shape[1] > table.shape[0] else table
    values, (down, across) = table.to_numpy(), table.shape
    low, high = calm_range(np.nanmin(values), np.nanmax(values))
    edges = (np.arange(size + 1) - 0.5 for size in (across, down))
    colours = "Blues_r" if measure.lower_is_better else "Blues"
    mesh = axes.pcolormesh(
        *edges, values, cmap=colours, vmin=low, vmax=high, rasterized=table.size > 2000
    )
    row, column = np.unravel_index(np.nanargmax(measure.sign * values), table.shape)
    corners = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2
    axes.fill(
        column + corners[0], row + corners[1], fill=False, ec="#e69f00", lw=1.6, clip_on=False
    )
    if across <= _MOST_ACROSS and down <= _MOST_DOWN:
        digits, size = (4, 9) if across <= 5 else (3, 8 if across <= 9 else 7)
        darkness = 0.5 + measure.sign * ((values - low) / (high - low) - 0.5)
        for y, x in np.argwhere(np.isfinite(values)):
            text, ink = _short_score(values[y, x], digits), "white" if darkness[y, x] > 0.6 else INK
            axes.text(x, y, text, color=ink, size=size, ha="center", va="center_baseline")
    else:
        box = axes.get_position()
        axes.set_position((box.x0, box.y0, 0.82 * box.width, box.height))
        bar = figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.05, 1)), format="{x:.3g}")
        bar.ax.locator_params(nbins=5)
    label_settings(axes.xaxis, list(table.columns), _MOST_ACROSS)
    label_settings(axes.yaxis, list(table.index))
    axes.set(xlabel=clipped(str(table.columns.name)), ylabel=clipped(str(table.index.name), 30))
    axes.set(xlim=(-0.5, across - 0.5), ylim=(-0.5, down - 0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _grids(results: Results, surfaces: Sequence[Surface]) -> Sheet:
    is_tall = any(len(each.scores) > 30 and each.scores.index.nlevels == 2 for each in surfaces)
    figure, every = panels(len(surfaces), 3.0 if is_tall else 2.4)
    names, measure = list(short_names(results.algorithms, 40).values()), results.manifest.measure()
    for axes, (algorithm, scores) in zip(every, surfaces, strict=True):
        axes.set_title(names[algorithm])
        if scores.index.nlevels == 2:
            _heat_map(figure, axes, scores, measure)
        else:
            axes.plot(scores.to_numpy(), markevery=math.ceil(len(scores) / 25), **look(algorithm))
            label_settings(axes.xaxis, list(scores.index), _MOST_ACROSS)
            axes.set(xlabel=clipped(str(scores.index.name)), ylabel=axis_name(measure))
            set_calm_scale(axes)
    return figure


def grids(results: Results) -> Iterator[Plot]:
    manifest = results.manifest
    if surfaces := [each for grid in manifest.grids for each in _surfaces(results, grid)]:
        kinds = {each.scores.index.nlevels for each in surfaces}
        legend = sentences(
            f"The mean {manifest.measure().title} over all cases and noise levels at each setting.",
            "Darker is better, the best is framed, and a blank lacks some fits."
            if 2 in kinds
            else "",
            "A curve takes the best of any other parameters." if 1 in kinds else "",
            "Every scale spans at least 0.1, so that a small difference looks small.",
            f"These are {_MOST_PANELS} of {len(surfaces)}." if surfaces[_MOST_PANELS:] else "",
        )
        draw = partial(_grids, results, surfaces[:_MOST_PANELS])
        yield Plot("grids", "Score against parameters", legend, draw)
