"""Searches go in rounds: each asks for fits, and is resumed once the ledger has them all."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.pipeline.execute.ledger import Ledger
from fuzzsweep.pipeline.execute.plan import Plan
from fuzzsweep.pipeline.results.manifest import Listed, StudyRecord
from fuzzsweep.sweeps.adaptive import EARLY_STEP, Point, corners, optimise
from fuzzsweep.sweeps.naming import as_text
from fuzzsweep.sweeps.skips import wrong_kind

Round: TypeAlias = dict[int, list[Listed]]  # by scene
Search: TypeAlias = Iterator[Round]


def grids(plan: Plan) -> Search:
    """Every grid of the sweep, in one round."""
    everything: Round = defaultdict(list)
    for (scene, _), listed in sorted(plan.listed.items()):
        everything[scene] += listed
    return iter([everything])


class Study:
    """One Optuna search of one algorithm, for one contest."""

    def __init__(self, plan: Plan, ledger: Ledger, record: StudyRecord) -> None:
        self._plan, self._ledger, self._record = plan, ledger, record
        self._algorithm = plan.algorithms[record.algorithm]
        self._measure = plan.judge_of(record.contest)
        self._listed: dict[tuple[str, int], Listed] = {}
        self._means: dict[tuple[str, int], float] = {}

    def _listing(self, point: Point, scene: int) -> Listed:
        key, plan = (as_text(point), scene), self._plan
        if key not in self._listed:
            where = plan.scenes[scene]
            candidate = self._algorithm.candidate(point, where.features, where.dataset)
            listed = self._listed[key] = plan.listing(candidate, where)
            cell = (scene, self._record.algorithm)
            plan.listed[cell] = tuple(sorted({*plan.listed.get(cell, ()), listed}))
        return self._listed[key]

    def _round(self, points: list[Point], scenes: Sequence[int]) -> Round:
        return {scene: [self._listing(point, scene) for point in points] for scene in scenes}

    def _merit(self, text: str, scene: int) -> float:
        if (text, scene) not in self._means:
            trials = list(self._plan.fits_of(scene, [self._listed[text, scene]]))
            digest = self._plan.scenes[scene].digest
            self._means[text, scene] = self._ledger.merit(self._measure, digest, trials)
        return self._means[text, scene]

    def _merits(self, points: list[Point], scenes: Sequence[int]) -> NDArray[np.float64]:
        merits = [[self._merit(text, scene) for scene in scenes] for text in map(as_text, points)]
        return np.reshape(merits, (len(points), len(scenes)))

    def rounds(self) -> Search:
        plan, record, search = self._plan, self._record, self._algorithm.entry.optuna
        assert search is not None
        first = plan.scenes[record.contest.targets[0]]
        ends = (self._algorithm.candidate(p, None, first.dataset) for p in corners(search.space))
        judges = {plan.scenes[scene].facts for scene in record.contest.judges}
        if all(wrong_kind(each.needs, facts) for each in ends for facts in judges):
            search = search.model_copy(update={"evaluations": 1})  # whose rows give the reason
        seed = derive_seed("search", plan.sweep.seed, first.case, first.noise.setting)
        steps = optimise(
            search,
            record.contest.judges,
            self._merits,
            self._measure.sign,
            seed,
            record.evaluations,
        )
        try:
            while True:
                yield self._round(*next(steps))
        except StopIteration as end:
            final = self._round([end.value], record.contest.targets)
        record.best = final[record.contest.targets[0]][0].params
        yield final


def searches_of(plan: Plan, ledger: Ledger) -> list[Search]:
    return [grids(plan), *(Study(plan, ledger, record).rounds() for record in plan.studies)]


def fits_to_come(plan: Plan) -> int:
    """At most this many more fits will be asked for by the searches."""
    count = 0
    for study in plan.studies:
        search = plan.algorithms[study.algorithm].entry.optuna
        if search and study.best is None:
            left, judges = search.evaluations - len(study.evaluations), len(study.contest.judges)
            # The open generation has been asked for on the early judges, if not yet on all.
            count += left * judges - min(left, search.generation) * math.ceil(judges / EARLY_STEP)
            count += len(set(study.contest.targets) - set(study.contest.judges))
    return count * plan.sweep.trials
