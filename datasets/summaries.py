"""Finds the lines of a table that sum up its other lines. A line is a row, or a column.

A line *fits* if its numbers are a statistic of the others, within the printed rounding. A small
table can fit by accident, so each fit comes with an estimate of that chance. Slow to import.
"""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

_SURE = 1e-3  # the chance of an accident below which a line is a summary
_DOUBTFUL = 0.02  # and below which it may be one
_MOST_TOGETHER = 5  # summaries side by side
_FEW_LINES = 60  # up to which a summary is looked for at every position
_MOST_SORTED = 1000  # lines, for a median or a deviation
_CENTRAL = ("mean", "geometric mean", "median")
_MOST_DECIMALS = 9
# A name never makes a summary. It only confirms a fit that has too few numbers to prove itself.
_CONFIRMING = {
    "sum": "sum|totals?",
    "mean": "mean|average|avg",
    "geometric mean": "(geo|g)?mean",
    "median": "median",
    "standard deviation": "std",
    "rank": "ranks?",
    "wins": "wins?",
}


class Summary(NamedTuple):
    line: int
    statistic: str
    sure: bool
    chance: float
    lowest_first: bool = False  # it ranks the others against their stated directions


class _Statistic(NamedTuple):
    """A statistic of some lines. With ties, a rank or a count of wins spans `low` to `high`."""

    name: str
    low: Numbers
    high: Numbers
    slack: Numbers | float  # how far the rounding of the other lines can have moved it
    span: Numbers | float  # the range over which a line that is no summary would fall
    lowest_first: bool = False


def _steps(values: Numbers) -> Numbers:
    """The unit of each number's last printed digit.

    0.90 arrives as 0.9, so a number is taken to have the digits that both its row and its column
    show elsewhere.
    """
    decimals = np.zeros(values.shape, np.int8)
    for digits in range(_MOST_DECIMALS):
        decimals += np.abs(values - values.round(digits)) > 1e-13 * np.abs(values)
    in_row = decimals.max(axis=(1, 2), keepdims=True)
    return np.asarray(10.0 ** -np.minimum(in_row, decimals.max(axis=0)))


def _totals(body: Numbers, steps: Numbers) -> Iterator[_Statistic]:
    present = ~np.isnan(body)
    count, span = present.sum(axis=0), np.nanmax(body, axis=0) - np.nanmin(body, axis=0)
    total = np.where(count > 0, np.nansum(body, axis=0), np.nan)
    slack = count * np.median(steps, axis=0) / 2  # a row of round numbers is no less exact
    yield _Statistic("sum", total, total, slack, np.maximum(np.abs(total), span))
    mean, slack = total / count, slack / count
    yield _Statistic("mean", mean, mean, slack, span)
    if 2 < len(body) <= _MOST_SORTED:
        median = np.nanmedian(body, axis=0)
        # A middling line lies between its neighbours, not anywhere in the range.
        yield _Statistic("median", median, median, slack, span / np.sqrt(count))
        if (body[present] > 0).all():
            geometric = np.exp(np.nanmean(np.log(body), axis=0))
            yield _Statistic("geometric mean", geometric, geometric, slack, span / np.sqrt(count))
        for ddof in (0, 1):
            deviation = np.nanstd(body, axis=0, ddof=ddof)
            yield _Statistic("standard deviation", deviation, deviation, 1.5 * slack, span)


def _places(scores: Numbers, method: Any) -> Numbers:
    rows = pd.DataFrame(scores.reshape(-1, scores.shape[-1]).round(12))
    return np.asarray(rows.rank(axis=1, method=method, ascending=False)).reshape(scores.shape)


def _standings(body: Numbers, signs: Numbers) -> Iterator[_Statistic]:
    items = body.shape[-1]
    # Small whole numbers are a sign of ranks only in a table that has other numbers too.
    counts_only = not (np.nan_to_num(body) % 1).any() and np.nanmax(np.abs(body)) <= 10
    rarity = 1 if counts_only else 4
    for lowest_first in (False, True):
        scores = body * (-signs if lowest_first else signs)
        best, worst = _places(scores, "dense"), _places(scores, "max")
        bounds = [("mean rank", np.nanmean(best, axis=0), np.nanmean(worst, axis=0))]
        bounds += [("sum of ranks", np.nansum(best, axis=0), np.nansum(worst, axis=0))]
        for overall in (
            np.nanmean(scores, axis=0),
            -np.nanmean(_places(scores, "average"), axis=0),
        ):
            bounds += [("rank", _places(overall, "dense"), _places(overall, "max"))]
        for name, low, high in bounds:
            yield _Statistic(name, low, high, 0.0, rarity * items, lowest_first)
        outright, shared = (worst == 1).sum(axis=0), (best == 1).sum(axis=0)
        yield _Statistic("wins", outright, shared, 0.0, rarity * (len(body) + 1), lowest_first)


def _chance(line: Numbers, steps: Numbers, body: Numbers, statistic: _Statistic) -> float | None:
    """The chance that an ordinary line fits as well as this one. None if it does not fit."""
    miss = np.maximum(statistic.low - line, line - statistic.high) - 1e-12 * np.abs(line)
    compared = ~np.isnan(miss)
    if 2 * compared.sum() <= (~np.isnan(line)).sum():
        return None
    if (miss > steps / 2 + statistic.slack).any():
        return None
    window = steps + statistic.high - statistic.low
    if (miss > steps / 2).any():
        window = window + 2 * statistic.slack
    if statistic.name in ("sum", *_CENTRAL):
        # Round numbers, such as 70, 80 and 90, coincide more often than their digits suggest.
        units = np.nan_to_num(np.concatenate([body, [line]]) / steps).clip(-1e18, 1e18)
        window = np.maximum(window, steps * np.gcd.reduce(units.round().astype(np.int64), axis=0))
    return float(np.prod(np.minimum(window / statistic.span, 1)[compared]))


def _blocks(values: Numbers) -> Iterator[list[int]]:
    """Runs of positions at which summaries may stand together. The last is next to the first."""
    count = len(values)
    lengths = range(1, min(_MOST_TOGETHER, count - 2) + 1)
    if count <= _FEW_LINES:
        yield from ([i % count for i in range(s, s + n)] for n in lengths for s in range(count))
        return
    for length in lengths:
        yield list(range(count - length, count))
        yield list(range(length))
    # With a summary among them, the mean of all lines is still the mean, and their sum is doubled.
    for centre in (np.nanmean(values, axis=0), np.nansum(values, axis=0) / 2):
        distances = np.nanmean(np.abs(values - centre), axis=(1, 2))
        yield [int(np.nan_to_num(distances, nan=np.inf).argmin())]


def _trials(values: Numbers, left: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Pairs of the lines that may be summaries, and the lines that they would sum up."""
    if len(left) == 2 and values.shape[-1] > 2:  # a score and its rank
        yield from ((left[[i]], left[[1 - i]]) for i in (0, 1))
    for block in _blocks(values[left]):
        yield left[block], np.delete(left, block)
    if len(left) <= _FEW_LINES:  # a group's own summary, which ends at the one before it
        for group in np.split(left, np.flatnonzero(np.diff(left) > 1) + 1):
            yield from ((group[[end]], group[:end]) for end in range(2, len(group)))


def _is_evenly_spaced(lines: Numbers) -> bool:
    gaps = np.diff(np.sort(lines, axis=0), axis=0)
    return bool(np.isclose(gaps, gaps[0])[~np.isnan(gaps)].all())


def _is_parallel(lines: Numbers) -> bool:
    """Whether the lines are the same distances apart everywhere, so that one fit implies all."""
    gaps = np.diff(lines, axis=0).reshape(len(lines) - 1, -1)
    return gaps.shape[1] > 1 and np.allclose(np.nanmin(gaps, axis=1), np.nanmax(gaps, axis=1))


def _is_confirmed(name: str, statistic: str) -> bool:
    words = _CONFIRMING.get(statistic, _CONFIRMING["rank"])
    return bool(re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", name))


class _Search:
    """The lines of one table, with what is known of them."""

    def __init__(self, values: Numbers, names: Sequence[Any], signs: Numbers | None) -> None:
        self.values, self.names, self.signs, self.steps = values, names, signs, _steps(values)

    def _statistics(self, lines: NDArray[Any], others: NDArray[Any]) -> Iterator[_Statistic]:
        body = self.values[others]
        if len(body) > 1:
            yield from _totals(body, self.steps[others])
        numbers = np.nan_to_num(self.values[lines])
        halves = (numbers >= 0) & (2 * numbers % 1 == 0)
        within = np.isnan(self.values[lines]) | (numbers >= 1) & (numbers <= body.shape[-1])
        may_count = (halves.all(axis=(1, 2)) | within.all(axis=(1, 2))).any()
        if self.signs is not None and may_count and body.shape[-1] > 1:
            yield from _standings(body, self.signs[others])

    def _judged(
        self, line: int, others: NDArray[Any], statistic: _Statistic, unexplained: int
    ) -> Summary | None:
        numbers, body = self.values[line], self.values[others]
        if (chance := _chance(numbers, self.steps[line], body, statistic)) is None:
            return None
        sure = not statistic.lowest_first
        is_named = _is_confirmed(str(self.names[line]), statistic.name)
        # A name needs a close fit: 0.81 is no mean of 0.9 and 0.7 if they were 0.90 and 0.70.
        miss = np.maximum(statistic.low - numbers, numbers - statistic.high)
        is_close = statistic.name == "sum" or not (miss > 0.99 * self.steps[line]).any()
        if is_named and (chance <= _DOUBTFUL or (is_close and not unexplained)):
            return Summary(line, statistic.name, sure, 0.0, statistic.lowest_first)
        is_between, lines = others.min() < line < others.max(), np.r_[body, [numbers]]
        is_a_step = _is_evenly_spaced(lines) and (is_between or _is_parallel(lines))
        if statistic.name in _CENTRAL and is_a_step:  # as the middle one of 70, 80 and 90 is
            return None
        if is_between:
            chance *= len(others)  # it could have been any of them
        chance *= 10**unexplained
        if (body == numbers).all(axis=(1, 2)).any():  # two methods often give the same results
            sure = False
        # Among all the subsets of a table, and in a single column, something often fits loosely.
        if chance > (_SURE / 10 if unexplained or numbers.size == 1 else _DOUBTFUL):
            return None
        sure = sure and chance <= _SURE
        return Summary(line, statistic.name, sure, chance, statistic.lowest_first)

    def best(self, left: NDArray[Any], keep: Collection[int]) -> Summary | None:
        """The most certain summary among the lines that are `left`."""
        found = []
        for lines, others in _trials(self.values, left):
            statistics = list(self._statistics(lines, others))
            fits = [
                (line, each)
                for line in lines.tolist()
                for each in statistics
                if _chance(self.values[line], self.steps[line], self.values[others], each)
                is not None
            ]
            # Each line that has to be passed over, and is no summary itself, weakens the fit.
            unexplained = min(2, len(left) - len(others) - len({line for line, _ in fits}))
            found += [
                self._judged(i, others, each, unexplained) for i, each in fits if i not in keep
            ]
        # Ranks go first: among scores they widen the range, and so flatter any other fit.
        return min(
            filter(None, found),
            key=lambda each: (not each.sure, each.statistic in _CENTRAL, each.chance),
            default=None,
        )


def find_summaries(
    values: Numbers, names: Sequence[Any], signs: Numbers | None = None, keep: Collection[int] = ()
) -> list[Summary]:
    """Find the lines that are the sum, mean, median, deviation, rank or wins of the others.

    Parameters
    ----------
    values : ndarray of shape (lines, groups, items)
        The table, with NaN for gaps. Ranks and wins are among the items of one group.
    names : sequence
        The name of each line.
    signs : ndarray of shape (lines, groups, 1), optional
        1 where higher is better and -1 where lower is. Without it, no ranks or wins are looked for.
    keep : collection of int
        The lines that are known to be no summaries.

    Returns
    -------
    list of Summary
        The certain ones, followed by at most one that is in doubt.
    """
    found: list[Summary] = []
    left = np.arange(len(values))
    # NumPy warns of lines that are all gaps, and of lines that do not vary.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        search = _Search(values, names, signs)
        while len(left) > 1 and (summary := search.best(left, keep)):
            found.append(summary)
            if not summary.sure:
                break
            left = left[left != summary.line]
    return found
