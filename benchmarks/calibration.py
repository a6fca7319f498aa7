"""Whether the report's winners, intervals and headlines are what they claim, by simulation.

    python benchmarks/calibration.py [RUNS for each design]

A design is a number of units and of algorithms, a distribution of scores, and balance or the lack
of it. Unbalanced units have 1 to 8 scenes. Scenes of one unit share most of their luck.
"""

import itertools
import sys
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from fuzzsweep.pipeline.report.verdict import headline
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.sweeps.measures import BUILT_IN

UNITS, ALGORITHMS = (2, 4, 6, 10, 30), (2, 3, 6)
DISTRIBUTIONS = {  # from a standard normal luck to a score
    "normal": lambda luck: 0.6 + 0.1 * luck,
    "near the ceiling": lambda luck: expit(3 + 1.5 * luck),
    "heavy tail": np.exp,
    "one in ten fails": lambda luck: np.where(luck < -1.28, 0.2, 0.9) + 0.02 * luck,
    "five values": lambda luck: np.floor(5 * ndtr(luck)) / 4,
}


def draw(rng, n, k, distribution, balanced, spread):
    """Scores (scenes, algorithms) and each scene's unit. The first is luckier by `spread`."""
    units = np.arange(n).repeat(2 if balanced else rng.choice([1, 1, 2, 8], n))
    shared = 0.5 * rng.normal(size=(n, 1)) + 0.75 * rng.normal(size=(n, k))
    luck = shared[units] + 0.43 * rng.normal(size=(len(units), k)) + np.linspace(spread, 0, k)
    return DISTRIBUTIONS[distribution](luck), units


@cache
def true_closeness(k, distribution, spread):
    """That of 200,000 units, from its definition."""
    scores, _ = draw(np.random.default_rng(0), 200_000, k, distribution, True, spread)
    best, worst = (
        np.sqrt(((scores - end(scores, axis=1, keepdims=True)) ** 2).mean(axis=0))
        for end in (np.max, np.min)
    )
    closeness = worst / (best + worst)
    return closeness if spread else np.full(k, closeness.mean())


@cache
def true_medians(k, distribution, balanced, spread):
    """At [i, j], the median of algorithm i minus algorithm j in 50,000 units."""
    if not spread:
        return np.zeros((k, k))
    scores, units = draw(np.random.default_rng(0), 50_000, k, distribution, balanced, spread)
    means = pd.DataFrame(scores).groupby(units).mean().to_numpy()
    return np.median(means[:, :, None] - means[:, None], axis=0)


def contradicts(text, comparison):
    """Whether the headline claims what the ranking or the table of pairs denies, or hides it."""
    ranking, means = comparison.ranking, comparison.means
    sole_first = ranking.index[ranking["rank_high"] == 1].tolist()
    claimed = [name for name in ranking.index if text.startswith(name)]
    losers = {p.second if p.favours > 0 else p.first for p in comparison.pairs if p.significant}
    tops = (ranking.index[ranking["rank"] == 1], means.index[means > means.max() - 1e-9])
    return bool(
        (claimed if " wins " in text else []) != sole_first
        or losers & set(claimed)
        or not all(any(name in text for name in top) for top in tops)
    )


def one_run(rng, n, k, distribution, balanced, spread):
    """For each kind of interval, whether all of the page's cover; NaN if none is shown."""
    scores, units = draw(rng, n, k, distribution, balanced, spread)
    names = [f"method-{i}" for i in range(k)]
    comparison = Comparison(pd.DataFrame(scores, columns=names), pd.Series(units), 1)
    closeness = dict(zip(names, true_closeness(k, distribution, spread), strict=True))
    medians = pd.DataFrame(true_medians(k, distribution, balanced, spread), names, names)
    rows = list(comparison.ranking.itertuples())
    pairs = [each for each in comparison.pairs if not np.isnan(each.low)]
    # Identical algorithms have an equal claim to every rank.
    ranks = {name: (i + 1, i + 1) if spread else (1, k) for i, name in enumerate(names)}
    close = all(row.low <= closeness[row.Index] <= row.high for row in rows)
    apart = all(p.low - 1e-12 <= medians.loc[p.first, p.second] <= p.high + 1e-12 for p in pairs)
    return {
        "winner": comparison.winner is not None,
        "ranks": all(
            row.rank_low <= ranks[row.Index][0] and ranks[row.Index][1] <= row.rank_high
            for row in rows
        ),
        "closeness": np.nan if np.isnan(rows[0].low) else close,
        "differences": apart if pairs else np.nan,
        "contradicts": contradicts(headline(comparison, BUILT_IN["nmi"]), comparison),
    }


def simulate(runs, spread=0, units=UNITS, algorithms=ALGORITHMS):
    """A row for each run, indexed by its design."""
    rng = np.random.default_rng(0)
    designs = list(itertools.product(units, algorithms, DISTRIBUTIONS, (True, False))) * runs
    index = pd.MultiIndex.from_tuples(
        designs, names=["units", "algorithms", "distribution", "balanced"]
    )
    return pd.DataFrame([one_run(rng, *design, spread) for design in designs], index, dtype=float)


def main(runs):
    for title, spread, count in (("Identical", 0, runs), ("Unequal", 1, runs // 2)):
        found = 100 * simulate(count, spread)
        print(f"\n{title} algorithms, in percent of {len(found):,} runs")
        for level in found.index.names:
            print(found.groupby(level, sort=False).mean().round(1).to_string())
        print("all", found.mean().round(1).to_dict(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
