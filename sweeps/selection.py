"""Which cases choose the parameters for which.

Every selection is a list of contests. The candidate with the best mean over a contest's judges is
used on its targets. Only `held-out` has other judges than targets.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.sweep import Selection


class Contestant(NamedTuple):
    """What selection may know of a scene."""

    dataset: str
    group: str
    noise: tuple[str, float]
    labelled: bool


class Contest(NamedTuple):
    selection: Selection
    judges: tuple[int, ...]  # positions of scenes
    targets: tuple[int, ...]

    def judged_by(self, metrics: Sequence[Measure], index: Measure) -> Measure:
        return index if self.selection == "label-free" else metrics[0]


def _labelled_groups(scenes: Sequence[Contestant]) -> dict[str, set[str]]:
    """By dataset."""
    groups: dict[str, set[str]] = {scene.dataset: set() for scene in scenes}
    for scene in scenes:
        if scene.labelled:
            groups[scene.dataset].add(scene.group)
    return groups


def _held_out(scenes: dict[int, Contestant], groups: set[str], folds: int) -> list[Contest]:
    """One contest per fold and noise level. Without judges at that level, all levels judge."""
    fold_of = {group: i % folds for i, group in enumerate(sorted(groups))}
    targets = defaultdict(list)
    for position, scene in scenes.items():
        targets[fold_of.get(scene.group), scene.noise].append(position)
    contests = []
    for (fold, noise), positions in targets.items():
        others = [i for i, s in scenes.items() if s.labelled and fold_of[s.group] != fold]
        alike = [i for i in others if scenes[i].noise == noise]
        contests.append(Contest("held-out", tuple(alike or others), tuple(positions)))
    return contests


def contests_of(
    scenes: Sequence[Contestant], select: Selection | None, folds: int
) -> list[Contest]:
    """By default `held-out` for a dataset with three labelled groups, and `label-free` otherwise.

    Where the labels that a selection needs are lacking, it is `label-free` too.
    """
    contests = []
    for dataset, groups in _labelled_groups(scenes).items():
        members = {i: scene for i, scene in enumerate(scenes) if scene.dataset == dataset}
        if select in (None, "held-out") and len(groups) >= (2 if select else 3):
            contests += _held_out(members, groups, folds)
            continue
        for i, scene in members.items():
            oracle = select == "oracle" and scene.labelled
            contests.append(Contest("oracle" if oracle else "label-free", (i,), (i,)))
    return contests


def winner(merits: NDArray[np.float64], barred: NDArray[np.bool_] | None = None) -> int:
    """The best row of (candidates, judges), where higher is better and NaN is no result.

    The fewest gaps win first, so that failing on a hard case is no advantage. Ties go to the
    first, and a `barred` candidate wins only if all are.
    """
    gaps = np.isnan(merits).sum(axis=1)
    last = np.zeros(len(merits)) if barred is None else barred
    return int(np.lexsort((-np.nansum(merits, axis=1), gaps, last))[0])
