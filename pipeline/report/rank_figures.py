"""Figures that compare algorithms: the ranking, critical differences, noise and time."""

import json
import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from fuzzsweep.pipeline.report.canvas import (
    INK,
    LINE,
    Margins,
    Sheet,
    axis_name,
    look,
    panels,
    set_calm_scale,
    sheet,
)
from fuzzsweep.pipeline.report.document import Plot
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.verdict import overruled
from fuzzsweep.pipeline.report.wording import clipped, counted, sentences, short_names
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import unit_mean
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.significance import ALPHA

_MOST_PANELS = 9
_MOST_DATASETS = 4  # that get their own noise curves
_LETTER = 0.066  # inches


def _ranking(board: Scoreboard, comparison: Comparison) -> Sheet:
    table, algorithms = comparison.ranking, board.results.algorithms
    names = short_names(table.index, 26)
    figure = sheet([0.6 + 0.23 * len(table)])
    left = 0.2 + _LETTER * max(map(len, names.values()))
    axes = figure.axes_in(figure.cells[0], Margins(left=left, top=0.05))
    for y, row in enumerate(table.itertuples()):
        own = look(algorithms.get_loc(row.Index))
        axes.plot([row.low, row.high], [y, y], color=own["color"], lw=3, alpha=0.35)
        axes.plot(row.closeness, y, markersize=5.5, **own)
    axes.set_yticks(range(len(table)), names.values())
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set(xlim=(-0.04, 1.04), ylim=(len(table) - 0.4, -0.6), xlabel="TOPSIS closeness")
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


def ranking(board: Scoreboard) -> Iterator[Plot]:
    if (comparison := board.comparison) and comparison.pairs:
        legend = sentences(
            f"Closeness to the best {board.measure.title} on every case.",
            "Bars are 95% intervals." if comparison.ranking["low"].notna().any() else "",
            *overruled(comparison),
        )
        yield Plot("ranking", "TOPSIS ranking", legend, partial(_ranking, board, comparison))


def _critical_difference(comparison: Comparison) -> Sheet:
    """Demšar's diagram: x is the mean rank, and y runs down in lines of text."""
    ranks, cliques = comparison.friedman.mean_ranks, comparison.cliques()
    names = short_names(ranks.index, 26)
    texts = (f"{names[name]} ({rank:.2f})" for name, rank in ranks.items())
    labels = [textwrap.fill(text.replace("…", "… "), 15) for text in texts]
    k, half = len(ranks), math.ceil(len(ranks) / 2)
    top, step = 1.3 + 0.4 * len(cliques), 1.15 + 0.85 * max(each.count("\n") for each in labels)
    depth = top + (half - 0.4) * step
    figure = sheet([LINE * (depth + 2.4)])
    room = 0.22 + 0.06 * max(len(line) for each in labels for line in each.splitlines())
    axes = figure.axes_in(figure.cells[0], Margins(room, room, 0, 0))
    axes.set(xlim=(1, k), ylim=(depth, -2.4))
    axes.set_axis_off()
    draw = partial(axes.plot, color=INK, lw=0.7, clip_on=False, solid_capstyle="round")
    draw([1, k], [0, 0])
    axes.text((1 + k) / 2, -1.5, "Mean rank", ha="center")
    for tick in range(1, k + 1, math.ceil(k / 6)):
        draw([tick, tick], [0, -0.25])
        axes.text(tick, -0.5, str(tick), ha="center")
    for i, (label, rank) in enumerate(zip(labels, ranks, strict=True)):
        side, edge, line = (-1, 1, i) if i < half else (1, k, k - 1 - i)
        y, end = top + step * line, edge + side * 0.06 * (k - 1)
        draw([rank, rank, end], [0, y, y], color="#777777")
        align = "right" if side < 0 else "left"
        axes.text(end + side * 0.04 * (k - 1), y, label, ha=align, va="center", linespacing=1)
    for i, (first, last) in enumerate(cliques):
        ends = ranks.iloc[[first, last]] + np.array([-0.01, 0.01]) * (k - 1)
        draw(ends, [0.5 + 0.4 * i] * 2, lw=2.5)
    return figure


def critical_difference(board: Scoreboard) -> Iterator[Plot]:
    if (comparison := board.comparison) and comparison.pairs:
        yield Plot(
            "critical-difference",
            "Critical-difference diagram",
            f"Lower ranks are better (n = {comparison.n:,}). A bar joins algorithms that "
            f"Wilcoxon's test with Holm's correction does not tell apart at the level {ALPHA}.",
            partial(_critical_difference, comparison),
        )


def _starting_clean(manifest: Manifest) -> set[tuple[str, str, str]]:
    """The datasets, cases and noises whose level 0 is the clean image."""
    written = json.dumps(manifest.sweep)
    # An older run did not record this. There, a noise is known by its name unless that is a label.
    plain = [
        n
        for n in ("gaussian", "salt-pepper", "speckle", "rician")
        if f'"label": "{n}"' not in written
    ]
    return {
        (scene.dataset, scene.case, scene.noise)
        for scene in manifest.scenes
        if (scene.noise in plain if scene.from_clean is None else scene.from_clean)
    }


class Curves(NamedTuple):
    title: str
    noise: str
    means: pd.DataFrame  # (levels, algorithms)


def _noise_curves(results: Results, table: pd.DataFrame) -> list[Curves]:
    """A curve keeps to the same cases at every level, or it would show the cases' differences."""
    rows: dict[tuple[Any, ...], dict[float, int]] = defaultdict(dict)
    for row, (dataset, case, noise, level) in enumerate(table.index):
        rows[dataset, case, noise][level] = row
    is_apart = 1 < len({dataset for dataset, _, noise in rows if noise != "none"}) <= _MOST_DATASETS
    alike, starting_clean = defaultdict(list), _starting_clean(results.manifest)
    for (dataset, case, noise), of_case in rows.items():
        clean = rows.get((dataset, case, "none"), {})
        levels = clean | of_case if (dataset, case, noise) in starting_clean else of_case
        if len(levels) > 1:
            key = dataset if is_apart else "", noise, tuple(sorted(levels))
            alike[key].append([levels[level] for level in sorted(levels)])
    curves = []
    largest = sorted(alike, key=lambda key: -len(alike[key]))[:_MOST_PANELS]
    for dataset, noise, steps in (key for key in alike if key in largest):
        cases = alike[dataset, noise, steps]
        means = [unit_mean(results, table.iloc[list(at)]) for at in zip(*cases, strict=True)]
        title = ", ".join(filter(None, [clipped(dataset, 30), counted(len(cases), "case")]))
        curves.append(Curves(title, noise, pd.DataFrame(means, list(steps))))
    return curves


def _legend(board: Scoreboard, shown: Iterable[str]) -> list[tuple[int, str]]:
    return [(board.results.algorithms.get_loc(n), n) for n in board.order if n in set(shown)]


def _against_noise(board: Scoreboard, curves: list[Curves]) -> Sheet:
    legend = _legend(board, curves[0].means.columns)
    figure, every = panels(len(curves), legend=legend)
    for axes, (title, noise, means) in zip(every, curves, strict=True):
        if axes is not every[0]:
            axes.sharey(every[0])
        for position, name in legend[::-1]:  # so that the leader is on top
            axes.plot(means.index, means[name], **look(position))
        axes.set(title=title, xlabel=f"Level of {clipped(noise, 28)} noise")
        axes.set_ylabel(axis_name(board.measure))
        axes.locator_params(axis="x", nbins=5)
    for axes in every:
        set_calm_scale(axes)
    return figure


def against_noise(board: Scoreboard) -> Iterator[Plot]:
    table = board.comparison.table if board.comparison else board.table.dropna()
    if curves := _noise_curves(board.results, table):
        legend = (
            "Means over the cases that have every level shown. A curve starts from the clean image "
            "only if its noise is known to vanish at level 0."
        )
        yield Plot("noise", "Score against noise", legend, partial(_against_noise, board, curves))


def _against_time(board: Scoreboard, seconds: pd.Series, scores: pd.Series) -> Sheet:
    legend = _legend(board, scores.index)
    figure, (axes,) = panels(1, legend=legend)
    for position, name in legend[::-1]:
        axes.plot(seconds[name], scores[name], ms=6.5, mec="white", mew=0.5, **look(position))
    axes.set(xscale="log", xlabel="Time per fit", ylabel=axis_name(board.measure))
    low, high = seconds.min() / 2, seconds.max() * 2
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 300 else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.margins(y=0.15)
    axes.grid(axis="x")
    set_calm_scale(axes)
    return figure


def against_time(board: Scoreboard) -> Iterator[Plot]:
    if (comparison := board.comparison) and comparison.pairs:
        results, table = board.results, comparison.table
        seconds = unit_mean(results, results.table("seconds").loc[table.index, table.columns])
        yield Plot(
            "time",
            "Score against time",
            "Means for the chosen parameters. A fit's time includes the work that it shared with "
            "other fits, but not the search for its parameters.",
            partial(_against_time, board, seconds.clip(lower=1e-6), comparison.means),
        )
