"""Who leads on one metric, how firmly, and whether the lead is significant.

TOPSIS, the means and the tests all count every unit once, but can still disagree. The tests decide.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.pipeline.stats.ranking import places, squared_gaps, topsis
from fuzzsweep.pipeline.stats.significance import (
    Difference,
    Friedman,
    differences,
    friedman,
    student,
    units_needed,
)
from fuzzsweep.sweeps.units import unit_means, unit_weights

_CLOSENESS = np.linspace(0, 1, 10_001)  # every value that can be printed
_TIED = 1e-12


def closeness_interval(
    to_best: NDArray[np.float64], to_worst: NDArray[np.float64], reach: float
) -> tuple[float, float]:
    """Fieller's (1954) interval, from an algorithm's mean squared gaps in each unit.

    At the true closeness c, (1 - c)² to_worst - c² to_best has the mean 0. The interval spans every
    c at which the observed mean is within `reach` standard errors of 0.
    """
    # As in Agresti and Coull's interval, a made-up unit won and one lost keep a short winning
    # streak from looking certain.
    usual = np.mean(to_best + to_worst)
    gaps = np.array([[*to_worst, usual, 0], [*to_best, 0, usual]])
    factors = np.array([(1 - _CLOSENESS) ** 2, -(_CLOSENESS**2)])
    variances = (np.cov(gaps) @ factors * factors).sum(axis=0) / gaps.shape[1]
    held = _CLOSENESS[(gaps.mean(axis=1) @ factors) ** 2 <= reach**2 * variances]
    return float(held.min(initial=1)), float(held.max(initial=0))


def firsts(scores: pd.Series) -> list[str]:
    """The names with the highest score, in their order."""
    return list(scores.index[scores >= scores.max() - _TIED])


@dataclass(frozen=True, eq=False)
class Comparison:
    table: pd.DataFrame  # (cases, algorithms), without gaps
    units: pd.Series  # for each case, the number of its independent unit
    sign: int  # -1 where lower is better

    @cached_property
    def _unit_of(self) -> NDArray[np.intp]:
        return np.asarray(self.units[self.table.index])

    @cached_property
    def _scores(self) -> pd.DataFrame:
        """(units, algorithms)."""
        return self.table.groupby(self._unit_of).mean()

    @property
    def n(self) -> int:
        return len(self._scores)

    @cached_property
    def means(self) -> pd.Series:
        return self._scores.mean()

    def closeness(self, normalize: str = "none") -> pd.Series:
        """Every unit counts once. TOPSIS squares its weights, hence the root."""
        weights = np.sqrt(unit_weights(self._unit_of)).tolist()
        return topsis(self.sign * self.table.T, normalize, weights)

    @cached_property
    def scores(self) -> pd.Series:
        """The closeness that the report ranks by, best first."""
        return self.closeness()

    def _closeness_intervals(self) -> NDArray[np.float64]:
        """Low and high ends (2, algorithms), in the order of `scores`."""
        k = len(self.scores)
        if np.isnan(reach := student(self.n, k)):
            return np.full((2, k), np.nan)
        gaps = squared_gaps(self.sign * self.table[self.scores.index].to_numpy().T, "none")
        to_best, to_worst = ([unit_means(row, self._unit_of) for row in each] for each in gaps)
        ends = [closeness_interval(to_best[i], to_worst[i], reach) for i in range(k)]
        low, high = np.transpose(ends)
        if (high - low == 1).all():  # they rule nothing out
            return np.full((2, k), np.nan)
        return np.array([np.minimum(low, self.scores), np.maximum(high, self.scores)])

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """By `closeness`, from `low` to `high`, and the `rank` that it gives.

        `rank_low` to `rank_high` are the ranks that the tests leave open.
        Each kind of interval holds for all algorithms at once, and so also for whichever is first.
        """
        names, (low, high) = self.scores.index, self._closeness_intervals()
        columns = {
            "closeness": self.scores,
            "low": low,
            "high": high,
            "rank": places(self.scores.to_numpy()),
            "rank_low": [1 + len(self.better_than(name)) for name in names],
            "rank_high": [len(names) - len(self.worse_than(name)) for name in names],
        }
        return pd.DataFrame(columns, names)

    @cached_property
    def friedman(self) -> Friedman:
        return friedman(self._scores, self.sign)

    @cached_property
    def pairs(self) -> list[Difference]:
        """Every pair, in the order of the ranking, corrected as one family."""
        pairs = itertools.combinations(self.scores.index, 2)
        return differences(self.table, self.units, pairs, self.sign)

    def pair(self, first: str, second: str) -> Difference:
        found = next(each for each in self.pairs if set(each[:2]) == {first, second})
        return found if found.first == first else found.reversed()

    @property
    def units_needed(self) -> int:
        return units_needed(len(self.pairs))

    @cached_property
    def _wins(self) -> list[tuple[str, str]]:
        """The better and the worse of each pair that differs significantly."""
        decided = (e if e.favours > 0 else e.reversed() for e in self.pairs if e.significant)
        return [(each.first, each.second) for each in decided]

    def better_than(self, name: str) -> list[str]:
        """The algorithms that are significantly better than this one."""
        return [better for better, worse in self._wins if worse == name]

    def worse_than(self, name: str) -> list[str]:
        """The algorithms that are significantly worse than this one."""
        return [worse for better, worse in self._wins if better == name]

    @cached_property
    def unbeaten(self) -> list[str]:
        """Those that no test puts behind another, in the order of the ranking; perhaps none."""
        return [name for name in self.scores.index if not self.better_than(name)]

    @cached_property
    def leaders(self) -> list[str]:
        """Those of the unbeaten that are first among them both by TOPSIS and by their mean."""
        by_mean = firsts(self.sign * self.means[self.unbeaten])
        return [name for name in firsts(self.scores[self.unbeaten]) if name in by_mean]

    @property
    def foremost(self) -> str:
        """The leader, or the nearest thing to one."""
        return str([*self.leaders, *self.unbeaten, *self.scores.index][0])

    @property
    def winner(self) -> str | None:
        """The algorithm that is significantly better than every other, if there is one."""
        rivals = self.table.shape[1] - 1
        winners = (name for name in self.unbeaten if len(self.worse_than(name)) == rivals)
        return next(winners, None) if rivals else None

    def cliques(self) -> list[tuple[int, int]]:
        """The longest runs, by mean rank, in which no pair differs significantly: (first, last)."""
        order = list(self.friedman.mean_ranks.index)
        apart = set(map(frozenset, self._wins))
        runs: list[tuple[int, int]] = []
        for first in range(len(order)):
            last = first
            while last + 1 < len(order) and not any(
                frozenset((name, order[last + 1])) in apart for name in order[first : last + 1]
            ):
                last += 1
            if last > first and not (runs and last <= runs[-1][1]):
                runs.append((first, last))
        return runs
