"""Which cases choose the parameters for which.

Every selection is a list of splits. The candidate with the best mean over a split's train scenes
is used on its test scenes. Only under `held-out` do the two differ, and then share no unit.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.sweep import Selection
from fuzzsweep.sweeps.units import SceneInfo, unit_weights, units_of


class Split(NamedTuple):
    selection: Selection
    train: tuple[int, ...]  # positions of scenes
    test: tuple[int, ...]
    weights: tuple[float, ...] = ()  # of the train scenes; none means equal ones

    def measure(self, metrics: Sequence[Measure], index: Measure) -> Measure:
        return index if self.selection == "label-free" else metrics[0]


def _held_out(scenes: dict[int, SceneInfo], units: Sequence[int], folds: int) -> list[Split]:
    """One split per fold and noise level. If no other fold has that level, all levels train."""
    by_name = sorted((scene.group, units[i]) for i, scene in scenes.items() if scene.labelled)
    dealt = dict.fromkeys(unit for _, unit in by_name)
    fold_of = {unit: i % folds for i, unit in enumerate(dealt)}
    tests = defaultdict(list)
    for position, scene in scenes.items():
        tests[fold_of.get(units[position]), scene.noise].append(position)
    splits = []
    for (fold, noise), test in tests.items():
        others = [i for i, s in scenes.items() if s.labelled and fold_of[units[i]] != fold]
        train = [i for i in others if scenes[i].noise == noise] or others
        weights = unit_weights([units[i] for i in train])
        uneven = tuple(weights.tolist()) if weights.max() > 1 else ()
        splits.append(Split("held-out", tuple(train), tuple(test), uneven))
    return splits


def splits_of(scenes: Sequence[SceneInfo], select: Selection | None, folds: int) -> list[Split]:
    """Split the scenes for a selection.

    The default is `held-out` for a dataset with three labelled units, and `label-free` otherwise.
    Where the labels that a selection needs are lacking, it is `label-free` too.
    """
    units, splits = units_of(scenes), []
    datasets: dict[str, dict[int, SceneInfo]] = defaultdict(dict)
    for i, scene in enumerate(scenes):
        datasets[scene.dataset][i] = scene
    for members in datasets.values():
        labelled = {units[i] for i, scene in members.items() if scene.labelled}
        if select in (None, "held-out") and len(labelled) >= (2 if select else 3):
            splits += _held_out(members, units, folds)
            continue
        for i, scene in members.items():
            oracle = select == "oracle" and scene.labelled
            splits.append(Split("oracle" if oracle else "label-free", (i,), (i,)))
    return splits


def winner(scores: NDArray[np.float64], barred: NDArray[np.bool_] | None = None) -> int:
    """The best row of (candidates, train scenes), where higher is better and NaN is no result.

    The fewest gaps win first, so that failing on a hard case is no advantage. Ties go to the
    first, and a `barred` candidate wins only if all are.
    """
    gaps = np.isnan(scores).sum(axis=1)
    last = np.zeros(len(scores)) if barred is None else barred
    return int(np.lexsort((-np.nansum(scores, axis=1), gaps, last))[0])
