"""Stage III of knowledge-leveraged transfer, which a sweep repeats for every point of its grid."""

import numpy as np

from fuzzsweep.algorithms.engine.loop import (
    Centres,
    FitResult,
    ObjectiveSettled,
    WeightedSums,
    alternate,
)
from fuzzsweep.algorithms.engine.threads import is_worth_threads
from fuzzsweep.algorithms.engine.tiles import STARVED, Tiles
from fuzzsweep.algorithms.kernels.cmeans import pulled_descent
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.sharing import shared

_MOST_COMPILED = 10_000  # updates; Ctrl-C must wait for a kernel to return


def refine(
    tiles: Tiles,
    weighting: Weighting,
    start: Centres,
    references: Centres,
    lam: float,
    max_iter: int,
    converged: ObjectiveSettled,
) -> FitResult:
    """Descend while each reference counts as `lam` samples of its cluster (eqs. 12-13).

    If a pass is too short for threads, Python between the passes would take a fifth of the time,
    so the whole descent is one kernel. It leaves a nearly empty cluster, and centres that have not
    parted, to the general loop.
    """
    first = shared(Tiles.weighted_sums, tiles, weighting, start)  # for any `lam` and references
    if not is_worth_threads(tiles.work(len(start))) and max_iter <= _MOST_COMPILED:
        centres, objectives = start.copy(), np.full(max_iter, first.objective)
        model = tiles.values, tiles.mass, weighting, np.array(references), float(lam)
        stop = float(converged.tol), float(converged.scale), STARVED
        n_iter = pulled_descent(*model, *stop, first.table.copy(), centres, objectives)
        if n_iter and converged.have_parted(centres):
            return FitResult(centres, objectives[:n_iter])

    pull = WeightedSums.of(lam * references, lam, 0).table

    def step(centres: Centres) -> WeightedSums:
        sums = first if centres is start else tiles.weighted_sums(weighting, centres)
        penalty = lam * float(np.square(centres - references).sum())
        return WeightedSums(sums.table + pull, sums.objective + penalty)

    return alternate(step, start, max_iter, converged)
