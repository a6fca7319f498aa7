"""Searches go in rounds: each asks for fits, and is resumed once the journal has them all."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.score_index import ScoreIndex
from fuzzsweep.pipeline.results.journal import Fit, Record
from fuzzsweep.pipeline.results.manifest import Listed, StudyRecord
from fuzzsweep.sweeps.adaptive import EARLY_STEP, Point, corners, optimise
from fuzzsweep.sweeps.code.naming import digest
from fuzzsweep.sweeps.code.reads import Reads
from fuzzsweep.sweeps.skips import wrong_kind

Round: TypeAlias = dict[int, list[Listed]]  # by scene


def grids(plan: Plan) -> Iterator[Round]:
    """Every grid of the sweep, in one round."""
    everything: Round = defaultdict(list)
    for (scene, _), listed in sorted(plan.listed.items()):
        everything[scene] += listed
    return iter([everything])


def _every_draw(plan: Plan, scenes: Sequence[int]) -> list[int]:
    return [draw for scene in scenes for draw in plan.draws[scene]]


class Study:
    """One Optuna search of one algorithm, for one split.

    It judges on the first draw of the noise, so that adding draws leaves its course as it was.
    """

    def __init__(self, plan: Plan, index: ScoreIndex, record: StudyRecord) -> None:
        self._plan, self._index, self._record = plan, index, record
        self._algorithm = plan.algorithms[record.algorithm]
        self._measure = plan.measure_of(record.split)
        self._listed: dict[tuple[str, int], Listed] = {}
        self._means: dict[tuple[str, int], float] = {}

    def _listing(self, point: Point, scene: int) -> Listed:
        key, plan = (digest(point), scene), self._plan
        if key not in self._listed:
            where = plan.scenes[scene]
            candidate = self._algorithm.candidate(point, where.features, where.dataset)
            listed = self._listed[key] = plan.listing(candidate, where)
            cell = (scene, self._record.algorithm)
            plan.listed[cell] = tuple(sorted({*plan.listed.get(cell, ()), listed}))
        return self._listed[key]

    def _round(self, points: list[Point], scenes: Sequence[int]) -> Round:
        return {scene: [self._listing(point, scene) for point in points] for scene in scenes}

    def _add_ablations(self, best: Point, final: Round) -> None:
        """Add the algorithm's ablations to the final round, at the search's best point."""
        plan = self._plan
        for position in plan.ablations_of(self._record.algorithm):
            for index, listed in final.items():
                scene = plan.scenes[index]
                candidate = plan.algorithms[position].candidate(best, scene.features, scene.dataset)
                listed.append(plan.listing(candidate, scene))
                plan.listed[index, position] = (listed[-1],)

    def _score(self, key: str, scene: int) -> float:
        if (key, scene) not in self._means:
            trials = list(self._plan.fits_of(scene, [self._listed[key, scene]]))
            where = self._plan.scenes[scene]
            self._means[key, scene] = self._index.score(
                self._measure, where.digest, trials, where.facts.n_samples
            )
        return self._means[key, scene]

    def _scores(self, points: list[Point], scenes: Sequence[int]) -> NDArray[np.float64]:
        scores = [[self._score(key, scene) for scene in scenes] for key in map(digest, points)]
        return np.reshape(scores, (len(points), len(scenes)))

    def rounds(self) -> Iterator[Round]:
        plan, record, search = self._plan, self._record, self._algorithm.entry.optuna
        assert search is not None
        first = plan.scenes[record.split.test[0]]
        ends = (self._algorithm.candidate(p, None, first.dataset) for p in corners(search.space))
        train = {plan.scenes[scene].facts for scene in record.split.train}
        if all(wrong_kind(each.needs, facts) for each in ends for facts in train):
            search = search.model_copy(update={"evaluations": 1})  # whose rows give the reason
        seed = derive_seed("search", plan.sweep.seed, first.case, first.noise.setting)
        steps = optimise(
            search,
            record.split.train,
            self._scores,
            self._measure.sign,
            seed,
            record.evaluations,
            record.split.weights,
        )
        try:
            while True:
                yield self._round(*next(steps))
        except StopIteration as end:
            final = self._round([end.value], _every_draw(plan, record.split.test))
            self._add_ablations(end.value, final)
        best = final[record.split.test[0]][0]
        record.best, record.best_digest = best.params, best.digest
        yield final


class Rounds:
    """Advances a plan's searches as far as the journal allows."""

    def __init__(
        self,
        plan: Plan,
        present_hashes: Callable[[list[str]], Reads],
        borrowed: Sequence[Record] = (),
    ) -> None:
        """`present_hashes` gives those of files and environment variables, by their names.

        The records that are `borrowed` count as if they were in the run's journal.
        """
        self._plan = plan
        keys = frozenset(scorer.key for scorer in plan.scorers)
        searched = list({plan.measure_of(study.split) for study in plan.studies})
        self.index = ScoreIndex.of_run(plan.out, keys, searched, present_hashes, borrowed)
        self._asked: dict[str, set[Fit]] = defaultdict(set)  # and not finished, by scene
        self._waiting: deque[tuple[Iterator[Round], list[tuple[str, list[Fit]]]]]
        studies = (Study(plan, self.index, record).rounds() for record in plan.studies)
        self._waiting = deque((search, []) for search in (grids(plan), *studies))

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, record: Record) -> None:
        self.index.add(record)
        self._asked[record.scene].difference_update(record.fits)

    def _is_answered(self, missing: list[tuple[str, list[Fit]]]) -> bool:
        while missing:
            scene, fits = missing[-1]
            while fits and fits[-1] in self.index.ok[scene]:
                fits.pop()
            if fits:
                return False
            missing.pop()
        return True

    def _ask(self, round_: Round, missing: list[tuple[str, list[Fit]]]) -> dict[int, list[Fit]]:
        new = {}
        for index, listed in round_.items():
            scene = self._plan.scenes[index].digest
            done, asked = self.index.ok[scene], self._asked[scene]
            lacking = [
                fit for fit in dict.fromkeys(self._plan.fits_of(index, listed)) if fit not in done
            ]
            missing.append((scene, lacking))
            new[index] = [fit for fit in lacking if fit not in asked]
            asked.update(lacking)
        return new

    def advance(self) -> Iterable[tuple[int, list[Fit]]]:
        """The fits that are newly asked for, by scene."""
        for _ in range(len(self._waiting)):
            search, missing = self._waiting.popleft()
            while self._is_answered(missing):
                if (round_ := next(search, None)) is None:
                    break
                yield from self._ask(round_, missing).items()
            else:
                self._waiting.append((search, missing))


def fits_to_come(plan: Plan, algorithm: int | None = None) -> int:
    """About this many more fits will be asked for by the searches, or by one algorithm's."""
    count = 0
    for study in plan.studies:
        search = plan.algorithms[study.algorithm].entry.optuna
        if search and study.best is None and algorithm in (None, study.algorithm):
            left, train = search.evaluations - len(study.evaluations), len(study.split.train)
            # The open generation has been asked for on the early train scenes, if not yet on all.
            count += left * train - min(left, search.generation) * math.ceil(train / EARLY_STEP)
            test = _every_draw(plan, study.split.test)
            count += len(set(test) - set(study.split.train))
            count += len(test) * len(plan.ablations_of(study.algorithm))
    return count * plan.sweep.trials
