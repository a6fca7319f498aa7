"""The alternating loop of the c-means family.

A step turns centres into weighted sums, and the weighted means are the next centres. Anything
else that should attract a centre, such as a source's prototype, is simply added to the sums.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Centres: TypeAlias = NDArray[np.float64]  # (K, D)


@dataclass(slots=True)
class WeightedSums:
    """One array, since on a small case each NumPy call is a fair part of an iteration."""

    table: NDArray[np.float64]  # (K, D + 1): the sums of weight × point, and then of weight
    objective: float  # at the centres that gave these weights

    @classmethod
    def of(cls, points: Centres, weights: ArrayLike, objective: float) -> "WeightedSums":
        table = np.empty((len(points), points.shape[1] + 1))
        table[:, :-1], table[:, -1] = points, weights
        return cls(table, objective)

    @property
    def points(self) -> Centres:
        return self.table[:, :-1]

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.table[:, -1]

    def __add__(self, other: "WeightedSums") -> "WeightedSums":
        return WeightedSums(self.table + other.table, self.objective + other.objective)

    def __rmul__(self, factor: float) -> "WeightedSums":
        return WeightedSums(factor * self.table, factor * self.objective)

    def means(self, otherwise: Centres) -> Centres:
        """The weighted means; a cluster without weight takes its row of `otherwise`."""
        points, weights = self.table[:, :-1], self.table[:, -1:]
        if all(self.table[:, -1].tolist()):  # several times as fast as NumPy's test of so few
            return points / weights
        means: Centres = np.divide(points, weights, out=otherwise.copy(), where=weights > 0)
        return means


Step: TypeAlias = Callable[[Centres], WeightedSums]
Converged: TypeAlias = Callable[[list[float], Centres, Centres], bool]  # objectives, before, after


class FitResult(NamedTuple):
    """Where the loop ended."""

    centres: Centres
    objectives: NDArray[np.float64]  # before each update of the centres


def alternate(step: Step, centres: Centres, max_iter: int, converged: Converged) -> FitResult:
    """Update the centres until they have converged, or `max_iter` times."""
    objectives: list[float] = []
    for _ in range(max_iter):
        sums = step(centres)
        objectives.append(sums.objective)
        before, centres = centres, sums.means(centres)
        if converged(objectives, before, centres):
            break
    return FitResult(centres, np.array(objectives))


@dataclass(frozen=True)
class ObjectiveSettled:
    """Converged once the objective changes by at most `tol` of itself; never if `tol` is 0.

    Random memberships put every centre near the grand mean, where the objective is flat although
    far from its minimum. The test waits until the centres' variance has reached `parted`.
    An objective that can cross zero is measured against `scale` in place of itself.
    """

    tol: float
    parted: float = 0.0
    scale: float = 0.0

    def flat(self, objectives: list[float]) -> bool:
        if not self.tol or len(objectives) < 2:
            return False
        before, after = objectives[-2:]
        return abs(after - before) <= self.tol * (self.scale or abs(before))

    def have_parted(self, centres: Centres) -> bool:
        return not self.parted or bool(centres.var(axis=0).sum() >= self.parted)

    def __call__(self, objectives: list[float], before: Centres, after: Centres) -> bool:
        return self.flat(objectives) and self.have_parted(after)


@dataclass(frozen=True)
class CentresSettled:
    """Converged once no coordinate moves by more than `tol` × `spread`; never if `tol` is 0."""

    tol: float
    spread: float

    def __call__(self, objectives: list[float], before: Centres, after: Centres) -> bool:
        return bool(self.tol and np.abs(after - before).max() <= self.tol * self.spread)


def few_moved(moved: float, n_samples: int) -> bool:
    """Whether under one sample in 10,000 moved. Waiting for none takes more passes as N grows."""
    return 10_000 * moved < n_samples
