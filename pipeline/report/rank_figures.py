"""Figures that compare algorithms: the ranking, critical differences, noise and time."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from fuzzsweep.pipeline.report.canvas import (
    FAINT,
    INK,
    WIDTH,
    Sheet,
    add_legend,
    clipped,
    look,
    panels,
)
from fuzzsweep.pipeline.report.document import Plot, counted, sentences
from fuzzsweep.pipeline.report.verdict import overruled
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import unit_mean
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.significance import ALPHA

_MOST_PANELS = 6


def _ranking(results: Results, comparison: Comparison) -> Sheet:
    table = comparison.ranking
    figure, (axes,) = panels(1, 0.65 + 0.23 * len(table))
    for y, row in enumerate(table.itertuples()):
        own = look(results.algorithms.get_loc(row.Index))
        axes.plot([row.low, row.high], [y, y], color=own["color"], lw=3, alpha=0.35)
        axes.plot(row.closeness, y, markersize=5.5, **own)
    axes.set_yticks(range(len(table)), map(clipped, table.index))
    axes.set(xlim=(-0.02, 1.02), ylim=(len(table) - 0.4, -0.6))
    axes.set_xlabel(f"TOPSIS closeness on {clipped(results.manifest.measure().title)}")
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


def ranking(results: Results, comparison: Comparison) -> Plot:
    legend = sentences(
        "Closeness to the best score on every case.",
        "Bars are 95% intervals." if comparison.ranking["low"].notna().any() else "",
        *overruled(comparison),
    )
    return Plot("ranking", "TOPSIS ranking", legend, partial(_ranking, results, comparison))


def _critical_difference(comparison: Comparison) -> Sheet:
    """Demšar's diagram: x is the mean rank, and y runs down in lines of text."""
    ranks, cliques = comparison.friedman.mean_ranks, comparison.cliques()
    k, half = len(ranks), math.ceil(len(ranks) / 2)
    top = 1.1 + 0.45 * len(cliques)
    depth = top + half
    figure = Sheet((WIDTH, 0.2 * (depth + 2.2)))
    axes = figure.add_axes((0.28, 0, 0.44, 1), xlim=(1, k), ylim=(depth - 0.2, -2.4))
    axes.set_axis_off()
    draw = partial(axes.plot, color=INK, lw=0.7, clip_on=False, solid_capstyle="round")
    draw([1, k], [0, 0])
    axes.text((1 + k) / 2, -1.55, "Mean rank", ha="center")
    for tick in range(1, k + 1, math.ceil(k / 14)):
        draw([tick, tick], [0, -0.25])
        axes.text(tick, -0.5, str(tick), ha="center")
    for i, (name, rank) in enumerate(ranks.items()):
        left = i < half
        y, edge = top + (i if left else k - 1 - i), 1 - 0.04 * (k - 1) if left else 1.04 * k - 0.04
        draw([rank, rank, edge], [0, y, y], color="#777777")
        label = f" {clipped(str(name), 20)} ({rank:.2f}) "
        axes.text(edge, y, label, ha="right" if left else "left", va="center")
    for i, (first, last) in enumerate(cliques):
        ends = ranks.iloc[[first, last]] + np.array([-0.01, 0.01]) * (k - 1)
        draw(ends, [0.6 + 0.45 * i] * 2, lw=3)
    return figure


def critical_difference(comparison: Comparison) -> Plot:
    return Plot(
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


def _noise_curves(results: Results, table: pd.DataFrame) -> list[tuple[str, int, pd.DataFrame]]:
    """A kind of noise, a number of cases, and their means (levels, algorithms).

    A curve keeps to the same cases at every level, or it would show the cases' differences.
    """
    rows: dict[tuple[Any, ...], dict[float, int]] = defaultdict(dict)
    for row, (dataset, case, noise, level) in enumerate(table.index):
        rows[dataset, case, noise][level] = row
    alike, starting_clean = defaultdict(list), _starting_clean(results.manifest)
    for (dataset, case, noise), of_case in rows.items():
        clean = rows.get((dataset, case, "none"), {})
        levels = clean | of_case if (dataset, case, noise) in starting_clean else of_case
        if len(levels) > 1:
            alike[noise, tuple(sorted(levels))].append([levels[key] for key in sorted(levels)])
    curves = []
    for (noise, steps), cases in sorted(alike.items(), key=lambda item: -len(item[1])):
        means = [unit_mean(results, table.iloc[list(at)]) for at in zip(*cases, strict=True)]
        curves.append((noise, len(cases), pd.DataFrame(means, list(steps))))
    return curves[:_MOST_PANELS]


def _against_noise(results: Results, curves: list[tuple[str, int, pd.DataFrame]]) -> Sheet:
    figure, every = panels(len(curves), 2.6, across=2, sharey=True)
    for axes, (noise, cases, means) in zip(every, curves, strict=True):
        for name, column in means.items():
            axes.plot(column.index, column, gid=name, **look(results.algorithms.get_loc(name)))
        axes.set_xlabel(f"Level of {clipped(noise)} noise")
        axes.set_title(counted(cases, "case"))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y")
    for axes in every[::2]:
        axes.set_ylabel(clipped(results.manifest.measure().title))
    add_legend(figure, every[0])
    return figure


def against_noise(results: Results, table: pd.DataFrame) -> Iterator[Plot]:
    if curves := _noise_curves(results, table):
        legend = (
            "Means over the cases that have every level shown. A curve starts from the clean image "
            "only if its noise is known to vanish at level 0."
        )
        yield Plot("noise", "Score against noise", legend, partial(_against_noise, results, curves))


def _against_time(results: Results, seconds: pd.Series, scores: pd.Series) -> Sheet:
    figure, (axes,) = panels(1, 2.7)
    for name in scores.index:
        own = look(results.algorithms.get_loc(name))
        axes.plot(seconds[name], scores[name], gid=name, ls="", ms=6.5, mec="white", mew=0.5, **own)
    axes.set(xscale="log", xlabel="Time per fit", ylabel=clipped(results.manifest.measure().title))
    low, high = seconds.min() / 2, seconds.max() * 2
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", color=FAINT)
    axes.margins(y=0.15)
    axes.grid()
    add_legend(figure, axes)
    return figure


def against_time(results: Results, table: pd.DataFrame) -> Plot:
    seconds = unit_mean(results, results.table("seconds").loc[table.index, table.columns])
    return Plot(
        "time",
        "Score against time",
        "Means for the chosen parameters. A fit's time includes the work that it shared with "
        "other fits, but not the search for its parameters.",
        partial(_against_time, results, seconds.clip(lower=1e-6), unit_mean(results, table)),
    )
