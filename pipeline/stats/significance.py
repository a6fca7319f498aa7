"""Paired tests over independent units (Demšar 2006; Benavoli, Corani and Mangili 2016).

`scipy.stats` has these too, and the tests hold ours to it. But it takes longer to import than a
report may take, and with ties it enumerates every sign pattern, for every pair of algorithms.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, chdtrc, ndtr, stdtrit

from fuzzsweep.sweeps.units import unit_means

ALPHA = 0.05
FEWEST_FOR_INTERVALS = 6  # units: with fewer, coverage depends too much on how scores are spread
_EXACT_UP_TO = 50
_DIGITS = 12  # scores that differ by less are tied: the rest is rounding


def _midranks(values: NDArray[Any]) -> NDArray[np.float64]:
    """From 1 for the smallest, within each row."""
    return np.asarray(pd.DataFrame(values).rank(axis="columns"))


def signed_rank(differences: ArrayLike) -> tuple[float, int]:
    """Wilcoxon's two-sided p, without the zeros, and the sign that the ranks favour.

    Exact up to 50 differences, with or without ties; beyond that, the normal approximation.
    """
    moved = np.round(np.asarray(differences, np.float64), _DIGITS)
    moved = moved[moved != 0]
    _, tie, sizes = np.unique(np.abs(moved), return_inverse=True, return_counts=True)
    doubled = (2 * np.cumsum(sizes) - sizes + 1)[tie]  # twice a midrank is whole
    up, down = int(doubled[moved > 0].sum()), int(doubled[moved < 0].sum())
    if len(moved) > _EXACT_UP_TO:
        tail = ndtr(-abs(up - down) / np.linalg.norm(doubled))
    else:
        chances = np.zeros(up + down + 1)  # of each sum of the ranks with a plus sign
        chances[0] = 1
        for rank in doubled:
            chances[rank:] += chances[:-rank].copy()
        tail = chances[: min(up, down) + 1].sum() / chances.sum()
    return min(1.0, 2 * float(tail)), int(np.sign(up - down))


def holm(p: ArrayLike) -> NDArray[np.float64]:
    """Corrected for the number of tests (Holm 1979)."""
    p = np.asarray(p, np.float64)
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def units_needed(tests: int) -> int:
    """The fewest units with which one of so many corrected tests can be significant."""
    return math.floor(math.log2(2 * tests / ALPHA)) + 1


class Friedman(NamedTuple):
    statistic: float
    p: float
    mean_ranks: pd.Series  # 1 is best; best first


def friedman(scores: pd.DataFrame, sign: int) -> Friedman:
    """On (units, algorithms), corrected for ties. `sign` is -1 where lower is better."""
    ranks = _midranks(np.round(-sign * scores.to_numpy(), _DIGITS))
    k = ranks.shape[1]
    centred = ranks - (k + 1) / 2
    total = float((centred**2).sum())
    statistic = (k - 1) * float((centred.sum(axis=0) ** 2).sum()) / total if total else 0.0
    mean_ranks = pd.Series(ranks.mean(axis=0), scores.columns).sort_values(kind="stable")
    return Friedman(statistic, float(chdtrc(k - 1, statistic)) if total else 1.0, mean_ranks)


class Difference(NamedTuple):
    """`first` minus `second`. Wins and losses are those of `first`."""

    first: str
    second: str
    mean: float
    median: float
    low: float  # the median's 95% interval, which holds for its whole family; NaN if it has none
    high: float
    wins: int
    ties: int
    losses: int
    favours: int  # by the signed ranks: 1 for `first`, -1 for `second`
    p: float
    corrected: float = math.nan

    @property
    def n(self) -> int:
        return self.wins + self.ties + self.losses

    def reversed(self) -> "Difference":
        """`second` minus `first`."""
        return self._replace(
            first=self.second,
            second=self.first,
            mean=-self.mean,
            median=-self.median,
            low=-self.high,
            high=-self.low,
            wins=self.losses,
            losses=self.wins,
            favours=-self.favours,
        )

    @property
    def significant(self) -> bool:
        return self.corrected < ALPHA


def student(n: int, intervals: int) -> float:
    """Standard errors on either side, so that so many intervals all cover at once (Bonferroni)."""
    if n < FEWEST_FOR_INTERVALS:
        return math.nan
    return float(stdtrit(n - 1, 1 - ALPHA / 2 / intervals))


def median_interval(values: NDArray[np.float64], intervals: int) -> tuple[float, float]:
    """The sign test's, so that so many all cover at once; NaN if the values are too few.

    It holds however the values are distributed. No interval for their mean does: a failure that
    is too rare to be in the sample can move the mean by any amount.
    """
    n = len(values)
    outside = np.count_nonzero(bdtr(np.arange(n), n, 0.5) <= ALPHA / 2 / intervals)
    if not outside:
        return math.nan, math.nan
    ordered = np.sort(values)
    return float(ordered[outside - 1]), float(ordered[-outside])


def difference(first: str, second: str, by_unit: ArrayLike, sign: int, family: int) -> Difference:
    """From the difference in each unit, as one of a family of so many."""
    values = np.asarray(by_unit, np.float64)
    mean, median = float(values.mean()), float(np.median(values))
    low, high = median_interval(values, family)
    gains = np.round(sign * values, _DIGITS)
    wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
    ties, (p, favours) = len(values) - wins - losses, signed_rank(gains)
    return Difference(first, second, mean, median, low, high, wins, ties, losses, favours, p)


def differences(
    table: pd.DataFrame, units: pd.Series, pairs: Iterable[tuple[str, str]], sign: int
) -> list[Difference]:
    """A family of tests on (cases, algorithms), each on the cases that both of its pair have."""
    unit_of = units[table.index].to_numpy()
    columns = {name: column.to_numpy() for name, column in table.items()}
    means = {(a, b): unit_means(columns[a] - columns[b], unit_of) for a, b in pairs}
    by_unit = {pair: values for pair, values in means.items() if len(values)}
    found = [difference(*pair, values, sign, len(by_unit)) for pair, values in by_unit.items()]
    corrected = holm([each.p for each in found]).tolist()
    return [each._replace(corrected=p) for each, p in zip(found, corrected, strict=True)]
