"""The figure of how the objective of the selected fits fell, iteration by iteration."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.ticker import MaxNLocator

from fuzzsweep.algorithms.scoring.tables import Scores
from fuzzsweep.pipeline.report.canvas import Sheet, look, panels
from fuzzsweep.pipeline.report.document import Plot
from fuzzsweep.pipeline.report.wording import evenly, sentences, short_names
from fuzzsweep.pipeline.results.results import Results

_MOST_PANELS = 12
_MOST_CASES = 6


def _objectives(results: Results, histories: dict[int, list[Scores]]) -> Sheet:
    figure, every = panels(len(histories), 2.0)
    names = list(short_names(results.algorithms, 40).values())
    for axes, (algorithm, some) in zip(every, histories.items(), strict=True):
        for history in some:
            left = history - history[-1]
            share = left / (np.abs(left).max() or 1)
            axes.plot(np.arange(1, len(share) + 1), share, color=look(algorithm)["color"], lw=0.9)
        axes.set(title=names[algorithm], xlabel="Iteration", ylabel="Gap to the last objective")
        axes.set_yscale("symlog", linthresh=1e-4, linscale=0.5)
        axes.set_ylim(top=1.5)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y")
    return figure


def objectives(results: Results) -> Iterator[Plot]:
    """If the sweep measures `iterations`, and so asks how its methods converge."""
    if all(each.name != "iterations" for each in results.manifest.metrics):
        return
    scenes, histories = set(evenly(range(len(results.scenes)), _MOST_CASES)), defaultdict(list)
    for (scene, algorithm), row in results.choices.shown.items():
        history = results.rows.kept_history(row) if scene in scenes else None
        if history is not None and len(history) > 1 and np.isfinite(history).all():
            histories[algorithm].append(history)
    if histories:
        legend = sentences(
            "A line for the selected candidate's median trial on each case, as a share of its",
            "largest gap. Methods minimise different objectives, so compare only their pace.",
            f"These are {len(scenes)} of {len(results.scenes):,} cases."
            if len(scenes) < len(results.scenes)
            else "",
            f"These are {_MOST_PANELS} of {len(histories)} algorithms."
            if len(histories) > _MOST_PANELS
            else "",
        )
        shown = dict(sorted(histories.items())[:_MOST_PANELS])
        yield Plot("objectives", "Convergence", legend, partial(_objectives, results, shown))
