"""The answer in words: who leads, by how much, and whether that is significant."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from fuzzsweep.pipeline.report.scoreboard import Part, Scoreboard
from fuzzsweep.pipeline.report.wording import (
    counted,
    decimal,
    in_words,
    probability,
    sentences,
    signed,
)
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.scales import Pooling
from fuzzsweep.pipeline.results.summaries import unit_mean
from fuzzsweep.pipeline.stats.comparison import Comparison, firsts
from fuzzsweep.pipeline.stats.ranking import places
from fuzzsweep.pipeline.stats.significance import Difference, differences
from fuzzsweep.sweeps.measures import Measure


class Verdict(NamedTuple):
    headline: str
    detail: str
    doubts: tuple[str, ...] = ()


def unit_name(results: Results) -> str:
    scenes = results.manifest.scenes
    cases = {(each.dataset, each.case) for each in scenes}
    grouped = results.units.nunique() < len(cases) or any(s.group != s.case for s in scenes)
    return "group" if grouped else "case"


def sample_size(results: Results, n: int) -> str:
    return f"n = {counted(n, unit_name(results))}."


def too_few(results: Results, n: int, needed: int) -> str:
    if n >= needed:
        return ""
    return (
        "That is too few for significance, whatever the scores: "
        f"it takes at least {needed} {unit_name(results)}s."
    )


def p_is(p: float) -> str:
    return f"p = {probability(p)}" if p >= 0.0001 else "p < 0.0001"


def _come_first(names: list[str]) -> str:
    return f"{in_words(names, most=4)} first"


def _dissent(comparison: Comparison, leaders: list[str]) -> str:
    """Whom TOPSIS and the means put first, where that is none of `leaders`."""
    by_topsis, by_mean = firsts(comparison.scores), firsts(comparison.sign * comparison.means)
    topsis_differs, mean_differs = (set(each).isdisjoint(leaders) for each in (by_topsis, by_mean))
    if topsis_differs and by_topsis == by_mean:
        return f"TOPSIS and the means put {_come_first(by_topsis)}"
    clauses = [
        f"TOPSIS puts {_come_first(by_topsis)}" if topsis_differs else "",
        f"the means put {_come_first(by_mean)}" if mean_differs else "",
    ]
    return " and ".join(filter(None, clauses))


def headline(comparison: Comparison, measure: Measure) -> str:
    leaders = comparison.leaders
    if len(comparison.scores) == 1:
        return f"{leaders[0]} has no rival to be ranked against"
    # Without a leader, these are first among the unbeaten by one measure or the other.
    unbeaten, means = comparison.unbeaten, comparison.sign * comparison.means
    either = [*firsts(comparison.scores[unbeaten]), *firsts(means[unbeaten])]
    dissent = _dissent(comparison, leaders or either)
    if not leaders:
        claim = f"There is no clear leader on {measure.title}"
        if not dissent:
            return f"{claim}: {_dissent(comparison, [])}"
        claim += f" among {in_words(either, most=4)}" if either else ""
    elif len(leaders) > 1:
        claim = f"{in_words(leaders, most=4)} tie on {measure.title}"
    elif comparison.winner:
        claim = f"{comparison.winner} wins on {measure.title}, significantly"
    elif comparison.worse_than(leaders[0]):
        claim = f"{leaders[0]} leads on {measure.title}, but not significantly over every rival"
    else:
        claim = f"{leaders[0]} leads on {measure.title}, but not significantly"
    return f"{claim}, although {dissent}" if dissent else claim


def restated(opening: str, comparison: Comparison, measure: Measure) -> str:
    """The headline after some opening words. An algorithm's name keeps its capital."""
    text = headline(comparison, measure)
    return f"{opening} {text if comparison.leaders else text[0].lower() + text[1:]}"


def _evidence(pair: Difference) -> str:
    return f"win/tie/loss {pair.wins}/{pair.ties}/{pair.losses}, corrected {p_is(pair.corrected)}"


def _margin(results: Results, comparison: Comparison) -> str:
    means, leader = comparison.means, comparison.foremost
    own = f"The mean score of {leader} is {decimal(means[leader])}"
    if not comparison.pairs:
        return f"{own}."
    rival = str((comparison.sign * means).drop(leader).idxmax())
    pair, beaten = comparison.pair(leader, rival), comparison.worse_than(leader)
    whom = "every rival" if 1 < len(beaten) == len(means) - 1 else in_words(beaten)
    best = ", the best of its rivals" if len(means) > 2 else ""
    return sentences(
        f"{own}, against {decimal(means[rival])} for {rival}{best}.",
        f"The mean difference per {unit_name(results)} is {signed(pair.mean)}",
        f"({_evidence(pair)}).",
        f"{leader} is significantly better than {whom}." if beaten else "",
        sample_size(results, comparison.n),
        too_few(results, comparison.n, comparison.units_needed),
    )


def overruled(comparison: Comparison) -> list[str]:
    """A sentence for each algorithm that is first by TOPSIS or by its mean, yet loses a test."""
    favoured = [*firsts(comparison.scores), *firsts(comparison.sign * comparison.means)]
    losers = filter(comparison.better_than, dict.fromkeys(favoured))
    pairs = (comparison.pair(comparison.better_than(name)[0], name) for name in losers)
    return [
        f"The tests find {each.first} significantly better than {each.second} ({_evidence(each)})."
        for each in pairs
    ]


def _disagreements(comparison: Comparison) -> Iterator[str]:
    if findings := overruled(comparison):
        yield from findings
        yield (
            "The tests decide who wins. They follow what happens in most cases, while a few "
            "large differences can sway a mean, and TOPSIS still more."
        )
    if comparison.pairs:
        by_rank = firsts(-comparison.friedman.mean_ranks)
        if set(by_rank).isdisjoint(comparison.leaders):
            yield f"The mean ranks over the cases put {_come_first(by_rank)}."


def reference_tests(board: Scoreboard, table: pd.DataFrame, *, ablations: bool) -> list[Difference]:
    """The reference's rivals and its ablations are two families of tests."""
    results, reference = board.results, board.results.manifest.reference
    if reference is None:
        return []
    others = [each.label for each in results.manifest.algorithms if each.ablation == ablations]
    wanted = [(reference, other) for other in others if other != reference]
    return differences(table, results.units, wanted, board.measure.sign)


def _as_reference(board: Scoreboard, comparison: Comparison) -> Iterator[str]:
    """The reference's own table corrects for fewer tests, and may have more cases."""
    family = reference_tests(board, board.table, ablations=False)
    for favours, how in ((1, "better"), (-1, "worse")):
        found = [each for each in family if each.significant and each.favours == favours]
        known = comparison.worse_than if favours > 0 else comparison.better_than
        if more := [each.second for each in found if each.second not in known(each.first)]:
            yield (
                f"Tested only against each rival, the reference {found[0].first} is significantly "
                f"{how} than {in_words(more)}. The headline is stricter: it allows for every pair, "
                "on the cases that all have."
            )


def copies(results: Results) -> Iterator[str]:
    """The cases that have the same data as another, or as their own source."""
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    own_source: dict[str, None] = {}
    several = len({scene.dataset for scene in results.manifest.scenes}) > 1
    for scene in results.manifest.scenes:
        facts = results.manifest.facts[scene.recipe]
        name = f"{scene.dataset}/{scene.case}" if several else scene.case
        if facts.digest:
            alike[facts.digest][name] = None
            if any(source.digest == facts.digest for source in facts.sources):
                own_source[name] = None
    if sets := [list(names) for names in alike.values() if len(names) > 1]:
        others = f", and so do those of {counted(len(sets) - 1, 'other set')}" if sets[1:] else ""
        yield f"The cases {in_words(sets[0], most=4)} have identical data and count as one{others}."
    if own_source:
        yield (
            f"A source has the same data as {in_words(own_source, most=4)}, "
            "so there no method got that source's labels."
        )


def _by_dataset(board: Scoreboard, leader: str) -> Iterator[str]:
    """Pooling can hide that another method leads on some dataset."""
    leads = defaultdict(list)
    for part in board.by_dataset:
        first = leader if leader in part.comparison.leaders else part.comparison.foremost
        which = "" if board.is_complete(part) else " (on the cases that all have)"
        leads[first].append(part.dataset + which)
    if set(leads) - {leader}:
        claims = (f"{name} on {in_words(datasets, most=4)}" for name, datasets in leads.items())
        yield f"The first place depends on the dataset: {'; '.join(claims)}."


def among_fewer(board: Scoreboard, part: Part) -> str:
    """The headline of a part that leaves out some algorithms, so as to have more cases."""
    names = in_words(part.comparison.table.columns, most=4)
    whom = "the complete ones" if board.is_complete(part) else f"{names}, on their own cases"
    return restated(f"Among {whom},", part.comparison, board.measure) + "."


def on_each_dataset(board: Scoreboard) -> Iterator[str]:
    for part, *others in board.dataset_parts:
        opening = f"On {part.dataset}{' so far' if board.results.partial else ''},"
        answer = restated(opening, part.comparison, board.measure)
        more = (among_fewer(board, other) for other in others)
        yield sentences(f"{answer}.", _margin(board.results, part.comparison), part.caveat, *more)


def _doubts(board: Scoreboard, comparison: Comparison) -> Iterator[str]:
    results, measure = board.results, board.measure
    yield from _by_dataset(board, comparison.foremost)
    yield from _disagreements(comparison)
    yield from _as_reference(board, comparison)
    leader = comparison.foremost
    if Pooling(results.rows, measure).is_pooled:
        pooled = firsts(measure.sign * results.overall(measure.name, comparison.table))
        if leader not in pooled:
            yield f"Pooling the pixels of all cases, as BSDS500 does, puts {_come_first(pooled)}."
    guesses = results.baselines(measure.name).loc[comparison.table.index]
    for name, scores in guesses.items():
        if len(scores := scores.dropna()):  # a table has no tiles
            both = comparison.table.loc[scores.index, [leader]].set_axis(["ours"], axis="columns")
            both["guess"] = scores
            (ours, guess), how = unit_mean(results, both), ""
            if (
                Pooling(results.rows, measure).is_pooled
                and measure.sign * guess < measure.sign * ours
            ):
                (ours, guess), how = results.overall(measure.name, both), " if pooled"
            if measure.sign * guess >= measure.sign * ours:
                yield (
                    f"Answering “{name}” without looking at the data scores {decimal(guess)}{how}, "
                    f"which {leader} does not beat ({decimal(ours)})."
                )


def verdict(board: Scoreboard) -> Verdict:
    results, measure, comparison = board.results, board.measure, board.comparison
    if not results.rows.ok.any():
        return Verdict("There are no results", "No fit has succeeded, so nothing is ranked.")
    if not results.manifest.has_truth:
        return Verdict(
            "Without a truth, there is no winner",
            "Label-free indices mislead across methods, so they are shown and not ranked. "
            "The agreement between methods tells how much the choice matters.",
        )
    if comparison is None:
        return Verdict("There is nothing to rank", "No case has a score from every algorithm.")
    return Verdict(
        restated("So far,", comparison, measure)
        if results.partial
        else headline(comparison, measure),
        _margin(results, comparison),
        tuple(_doubts(board, comparison)),
    )


def robustness(comparison: Comparison) -> str:
    """Whether the ranking survives another normalisation."""
    ranks, moved, upset = comparison.ranking["rank"], [], []
    for normalize in ("vector", "minmax"):
        scores = comparison.closeness(normalize)
        other = places(scores[ranks.index].to_numpy())
        if other[0] > 1:
            upset.append(f"With {normalize} normalisation, {scores.index[0]} comes first instead.")
        elif (other != ranks).any():
            moved.append(f"With {normalize} normalisation, the first stays and others move.")
    return sentences(*upset, *moved) or "Vector and minmax normalisation give the same order."


def friedman(results: Results, comparison: Comparison) -> str:
    test, k = comparison.friedman, comparison.table.shape[1]
    unit = unit_name(results)
    return sentences(
        f"The unit of every test is the {unit}: its",
        "cases, trials" if unit == "group" else "trials",
        "and noise levels are not independent, and are averaged first.",
        sample_size(results, comparison.n),
        too_few(results, comparison.n, comparison.units_needed),
        f"Friedman's test of all {k} algorithms gives χ² = {test.statistic:.2f} with {k - 1} "
        f"degrees of freedom, {p_is(test.p)}."
        if k > 2 and comparison.n > 1
        else "",
    )
