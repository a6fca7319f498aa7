"""What a run would do, without doing any of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.score_index import ScoreIndex
from fuzzsweep.pipeline.plan.searches import Rounds, fits_to_come
from fuzzsweep.pipeline.results.journal import Fit
from fuzzsweep.pipeline.results.manifest import FORMAT
from fuzzsweep.sweeps.code.reads import describe

_SAMPLED_TRIALS = 3


class Todo(NamedTuple):
    """The fits of one algorithm that are left on one scene."""

    fits: float  # with a share of those that searches have yet to ask for
    some: list[Fit]


class Estimate(NamedTuple):
    seconds: float = 0  # on one worker
    is_lower_bound: bool = False  # since something in the sample had to be stopped
    disk_bytes: int = 0


@dataclass(frozen=True)
class Forecast:
    name: str
    folder: str
    fits: int  # rows; with searches under way, about this many
    is_exact: bool
    done: int
    failed: int  # among those done
    unscored: int  # among those done, the fits that lack a metric
    skipped: int
    todo: int
    seconds: float  # on one worker
    is_lower_bound: bool
    disk_bytes: int
    datasets: dict[str, str]  # by name, what was read, for the user to check
    skips: dict[str, int]  # "algorithm: reason"
    changes: list[str]  # why fits that were done are not any more
    notes: list[str]  # settings that some of the data does not get


def _datasets(plan: Plan) -> dict[str, str]:
    def span(values: Iterable[int | None]) -> str:
        known = sorted(filter(None, values))
        return " to ".join(dict.fromkeys(f"{each:,}" for each in known[:1] + known[-1:])) or "none"

    cases: dict[str, dict[str, CaseInfo]] = defaultdict(dict)
    for scene in plan.scenes:
        cases[scene.dataset][scene.case] = scene.facts
    return {
        name: f"cases {len(facts):,}, samples {span(f.n_samples for f in facts.values())}, "
        f"columns or bands {span(f.bands for f in facts.values())}, "
        f"clusters {span(k for f in facts.values() for k in f.cluster_counts)}"
        for name, facts in cases.items()
    }


def _changes(plan: Plan) -> list[str]:
    if plan.previous is None:
        return []
    if plan.previous.format < FORMAT:
        return ["The run is of an earlier release, whose fits have other keys"]
    changes = []
    code = {each.label: each.code for each in plan.previous.algorithms}
    for each in plan.algorithms:
        now = plan.code[each.label]
        before = code.get(each.label, now)
        if edited := sorted(m for m in before.keys() | now.keys() if before.get(m) != now.get(m)):
            changes.append(f"{each.label}: its code changed in {', '.join(edited)}")
    digests = {s.name: s.digest for s in plan.previous.scenes}
    cases = dict.fromkeys(
        f"{s.dataset}/{s.case}: its files, its settings or its noise changed"
        for s in plan.scenes
        if digests.get(s.name, s.digest) != s.digest
    )
    return [*changes, *cases]


def _changed_reads(plan: Plan, index: ScoreIndex) -> list[str]:
    """The files and environment variables whose change makes fits or scores void."""
    causes: dict[str, set[str]] = defaultdict(set)
    lacking = {
        key for scene in index.unscored.values() for each in scene.values() for key in each.lacking
    }
    for scorer in plan.scorers:
        if scorer.key in lacking:
            causes[scorer.name] |= index.voided.get(scorer.key, set())
    for (position, algorithm), listed in plan.listed.items():
        scene = plan.scenes[position]
        voided = [each for each in listed if each.digest in index.voided]
        for digest, seed in plan.fits_of(position, voided):
            if (digest, seed) not in index.ok[scene.digest]:
                causes[plan.algorithms[algorithm].label] |= index.voided[digest]
    return [
        f"{whose}: {describe(name)} changed"
        for whose, names in causes.items()
        for name in sorted(names)
    ]


def forecast_of(
    plan: Plan, rounds: Rounds, estimate: Callable[[Mapping[int, Mapping[int, Todo]]], Estimate]
) -> Forecast:
    """Count the plan's fits by their state, and estimate the cost of those that are left.

    `estimate` is given what is left to fit, by algorithm and scene.
    """
    if plan.studies:
        list(rounds.advance())  # replays each search as far as the journal goes
    trials, index = plan.sweep.trials, rounds.index
    counts, skips = Counter[str](), Counter[str]()
    todo: dict[int, dict[int, Todo]] = defaultdict(dict)
    for (position, algorithm), listed in plan.listed.items():
        scene, label = plan.scenes[position], plan.algorithms[algorithm].label
        known, unscored = index.ok[scene.digest], index.unscored[scene.digest]
        lacking, some = 0, list[Fit]()
        for each in listed:
            if each.skip:
                skips[f"{label}: {each.skip}"] += trials
                continue
            fits = [(each.digest, scene.seed + i) for i in range(1 if each.once else trials)]
            left = [fit for fit in fits if fit not in known]
            new = [fit for fit in left if fit not in unscored]
            lacking, rows = lacking + len(new), trials // len(fits)
            some += new[:_SAMPLED_TRIALS]
            counts["todo"] += rows * len(new)
            counts["unscored"] += rows * (len(left) - len(new))
            counts["failed"] += rows * list(map(known.get, fits)).count(False)
        counts["fits"] += len(listed) * trials
        if lacking:
            todo[algorithm][position] = Todo(lacking, some)
    for algorithm, cells in todo.items():
        growth = 1 + fits_to_come(plan, algorithm) / sum(each.fits for each in cells.values())
        todo[algorithm] = {s: each._replace(fits=each.fits * growth) for s, each in cells.items()}
    more, skipped = fits_to_come(plan), skips.total()
    return Forecast(
        name=plan.sweep.name,
        folder=str(plan.out),
        fits=counts["fits"] + more,
        is_exact=not more,
        done=counts["fits"] - counts["todo"] - skipped,
        failed=counts["failed"],
        unscored=counts["unscored"],
        skipped=skipped,
        todo=counts["todo"] + more,
        **(estimate(todo) if todo else Estimate())._asdict(),
        datasets=_datasets(plan),
        skips=dict(skips),
        changes=_changes(plan) + _changed_reads(plan, index),
        notes=plan.notes,
    )
