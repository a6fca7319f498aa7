import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fuzzsweep import topsis
from fuzzsweep.pipeline.report.verdict import headline
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.pipeline.stats.significance import (
    differences,
    friedman,
    holm,
    median_interval,
    signed_rank,
    units_needed,
)
from fuzzsweep.sweeps.measures import BUILT_IN

seeds = st.integers(0, 10_000)


def random_table(seed, n, k):
    values = np.random.default_rng(seed).normal(np.linspace(0, 1, k), 1, (n, k))
    return pd.DataFrame(values, columns=list("abcdefgh"[:k]))


def comparison_of(table, copies=1, sign=1):
    return Comparison(table, pd.Series(np.arange(len(table)) // copies), sign)


@given(seeds, st.integers(1, 120))
def test_signed_ranks_agree_with_scipy(seed, n):
    moved = np.random.default_rng(seed).normal(0.3, 1, n)
    assert signed_rank(moved)[0] == pytest.approx(stats.wilcoxon(moved).pvalue)


@pytest.mark.parametrize(("seed", "n"), [(0, 6), (1, 8), (2, 9), (3, 90), (4, 200)])
def test_signed_ranks_agree_with_scipy_on_ties_and_zeros(seed, n):
    moved = np.random.default_rng(seed).integers(-2, 5, n)
    assert signed_rank(moved) == (pytest.approx(stats.wilcoxon(moved).pvalue), 1)


def test_rounding_error_is_no_win():
    assert signed_rank(np.full(30, 0.1 + 0.2 - 0.3)) == (1, 0)


@given(seeds, st.integers(2, 40), st.integers(3, 8))
def test_friedman_agrees_with_scipy(seed, n, k):
    table = random_table(seed, n, k).round(1)
    ours, theirs = friedman(table, 1), stats.friedmanchisquare(*table.to_numpy().T)
    assert ours[:2] == pytest.approx(tuple(theirs), abs=1e-9)
    ranks = stats.rankdata(-table, axis=1).mean(axis=0)
    np.testing.assert_allclose(ours.mean_ranks[table.columns], ranks)


@pytest.mark.parametrize(("seed", "n", "k"), [(0, 12, 3), (1, 30, 6), (2, 80, 5)])
def test_pairs_agree_with_scikit_posthocs_and_scipy(seed, n, k):
    table = random_table(seed, n, k)
    theirs = scikit_posthocs.posthoc_wilcoxon(table.melt(), "value", "variable", p_adjust="holm")
    pairs = comparison_of(table).pairs
    assert len(pairs) == k * (k - 1) / 2
    for each in pairs:
        first, second = table[each.first], table[each.second]
        assert each.corrected == pytest.approx(theirs.loc[each.first, each.second])
        interval = stats.quantile_test(first - second).confidence_interval(1 - 0.05 / len(pairs))
        assert (each.low, each.high) == pytest.approx(tuple(interval))
        assert (each.wins, each.losses) == ((first > second).sum(), (first < second).sum())


def test_each_pair_is_tested_on_the_cases_that_both_have():
    table = random_table(0, 10, 3)
    table.loc[:3, "c"] = np.nan
    whole, part = differences(table, pd.Series(range(10)), [("a", "b"), ("a", "c")], -1)
    assert (whole.wins + whole.losses, part.wins + part.losses) == (10, 6)
    assert part.mean == pytest.approx((table.a - table.c).mean())
    assert part.wins == (table.a < table.c).sum()


@pytest.mark.parametrize("tests", [1, 3, 10, 21, 378])
def test_the_units_needed_are_the_fewest_that_can_be_significant(tests):
    def best(n):
        return holm([signed_rank(np.arange(1, n + 1))[0]] * tests)[0]

    assert best(units_needed(tests)) < 0.05 <= best(units_needed(tests) - 1)


def test_identical_algorithms_rarely_have_a_winner_and_intervals_cover():
    simulate = runpy.run_path(Path(__file__).parents[2] / "benchmarks/calibration.py")["simulate"]
    found = simulate(8, units=(3, 6, 20), algorithms=(2, 4))
    assert found["winner"].mean() <= 0.05
    assert found[["ranks", "closeness", "differences"]].mean().min() >= 0.92
    assert not found["contradicts"].any()
    assert found.loc[3, ["closeness", "differences"]].isna().all(axis=None)


@pytest.mark.parametrize(("sign", "winner"), [(1, "c"), (-1, "a")])
def test_a_clear_lead_wins(sign, winner):
    table = random_table(0, 20, 3) + np.array([0, 3, 6])
    assert comparison_of(table, sign=sign).winner == winner
    assert comparison_of(table, copies=4, sign=sign).winner is None  # five units


@pytest.mark.parametrize("n", [6, 10, 30])
def test_the_interval_of_a_difference_holds_where_one_case_in_ten_fails(n):
    gaps = stats.Mixture([stats.Normal(sigma=0.02), stats.Normal(mu=-0.7)], weights=[0.9, 0.1])
    samples = gaps.sample((2000, n), rng=np.random.default_rng(0))
    low, high = np.transpose([median_interval(sample, 1) for sample in samples])
    assert 0.945 < np.mean((low <= gaps.median()) & (gaps.median() <= high)) < 0.99
    assert np.isnan(median_interval(samples[0, :5], 1)).all()


def test_intervals_of_closeness_that_rule_nothing_out_are_not_shown():
    table = random_table(0, 6, 4)
    table.iloc[0] *= 100  # one case outweighs the rest
    assert comparison_of(table).ranking[["low", "high"]].isna().all(axis=None)


def test_the_ends_of_a_closeness_interval_are_where_a_t_test_turns():
    table = random_table(3, 60, 3)
    ranking = comparison_of(table).ranking
    for row in ranking.itertuples():
        best = (table.max(axis=1) - table[row.Index]) ** 2
        worst = (table.min(axis=1) - table[row.Index]) ** 2
        usual = (best + worst).mean()
        assert row.low < row.closeness < row.high < row.low + 0.4
        for c in (row.low, row.high):
            values = [*((1 - c) ** 2 * worst - c**2 * best), (1 - c) ** 2 * usual, -(c**2) * usual]
            t = stats.ttest_1samp(values, 0).statistic
            assert abs(t) == pytest.approx(stats.t.isf(0.025 / 3, 59), abs=0.01)


def test_the_ranks_left_open_are_those_that_no_test_rules_out():
    table = random_table(1, 30, 5) - np.linspace(0, 1, 5) + np.array([9, 9, 5, 0, 0])
    ranks = comparison_of(table).ranking.loc[table.columns, ["rank_low", "rank_high"]]
    assert ranks.to_numpy().tolist() == [[1, 2], [1, 2], [3, 3], [4, 5], [4, 5]]


@given(seeds)
def test_closeness_is_plain_topsis_if_balanced_and_ignores_repeated_rows(seed):
    table = random_table(seed, 6, 3)
    pd.testing.assert_series_equal(comparison_of(table, copies=2).scores, topsis(table.T, "none"))
    rows = [0, 0, 0, 1, 2, 2, 3, 4, 5]
    uneven = Comparison(table.iloc[rows].reset_index(drop=True), pd.Series(rows), 1)
    pd.testing.assert_series_equal(uneven.scores, topsis(table.T, "none"))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.04] * 28 + [-0.2] * 2, "A wins on NMI, significantly, although TOPSIS puts B first"),
        (
            [0.01] * 28 + [-0.2] * 2,
            "A wins on NMI, significantly, although TOPSIS and the means put B first",
        ),
        (
            [0.1] * 4 + [-0.3],
            "There is no clear leader on NMI: TOPSIS puts B first and the means put A first",
        ),
        ([0.1] * 4, "A leads on NMI, but not significantly"),
    ],
)
def test_the_tests_decide_and_the_headline_names_what_disagrees(gains, expected, sign):
    table = sign * pd.DataFrame({"A": np.add(0.5, gains), "B": 0.5})
    assert headline(comparison_of(table, sign=sign), BUILT_IN["nmi"]) == expected


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        (
            [0.05, -0.055, 0.03, -0.035, 0.01, -0.01],
            "There is no clear leader on NMI among C and A",
        ),
        (
            [0.011, 0.021, 0.031, -0.01, -0.02, -0.08],
            "A leads on NMI, but not significantly over every rival",
        ),
    ],
)
def test_an_algorithm_that_loses_a_test_never_leads(gaps, expected):
    a = np.add(0.5, [0.04] * 28 + [-0.2] * 2)
    table = pd.DataFrame({"A": a, "B": 0.5, "C": a + np.tile(gaps, 5)})
    found = headline(comparison_of(table), BUILT_IN["nmi"])
    assert found == f"{expected}, although TOPSIS puts B first"


def test_tests_that_go_round_in_a_circle_name_no_leader():
    cyclic = pd.DataFrame(np.add.outer(range(150), range(5)) % 5, columns=list("ABCDE"))
    assert headline(comparison_of(cyclic), BUILT_IN["nmi"]).startswith("There is no clear leader")


def test_bars_join_those_that_no_test_tells_apart():
    table = random_table(1, 30, 5) - np.linspace(0, 1, 5) + np.array([9, 9, 5, 0, 0])
    assert comparison_of(table).cliques() == [(0, 1), (3, 4)]
