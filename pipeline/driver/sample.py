"""Estimates a run's time and disk from a short sample of its fits, made in a temporary store."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzzsweep.datasets.stored_case import entry_name
from fuzzsweep.pipeline.driver.backlog import Work
from fuzzsweep.pipeline.driver.batches import Batches
from fuzzsweep.pipeline.driver.driver import Driver
from fuzzsweep.pipeline.driver.placement import Unmet
from fuzzsweep.pipeline.plan.forecast import Estimate, Todo
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.score_index import ScoreIndex
from fuzzsweep.pipeline.results.folder import CASES
from fuzzsweep.pipeline.results.journal import Fit
from fuzzsweep.pipeline.worker.messages import WORTH_KEEPING, Reply, Stage

LONGEST_STEP = 10  # seconds, after which a fit or an extractor of the sample is stopped
_SCENES, _SECONDS = 3, 0.2  # for each algorithm, and for its fits on each of those scenes
_SLOW = 2  # seconds. One fit that takes longer is sample enough.
_FIXED_SECONDS, _FIXED_BYTES = 4, 2e6  # starting the workers, and the report
_BLOCK = 4096  # bytes; a file takes whole blocks


class Sampler:
    def __init__(self, plan: Plan, driver: Driver, index: ScoreIndex) -> None:
        self._plan, self._driver, self._index = plan, driver, index
        self._batches = Batches(plan, driver)
        self._batches.lacking.update(plan.recipes)
        self._built: dict[tuple[int, Stage], tuple[float, float]] = {}  # seconds and bytes
        self._stopped = False

    def _perform(self, scene: int, stage: Stage, items: list[Fit] | list[None]) -> Reply:
        executor, work = self._driver.executor, Work(stage, {scene: items})
        batch = replace(self._batches.make(work, _SECONDS), label_maps="all")
        try:
            future = executor.submit(batch, executor.slots()[0], [])
        except Unmet:  # the run may be meant for a cluster
            self._stopped = True
            return Reply()
        while not future.done():
            executor.wait([future])
        reply = executor.reply(future) or Reply()
        self._batches.learn(work, reply)
        return reply

    def _file_bytes(self, names: set[str]) -> int:
        sizes = (Path(self._driver.store.location, name).stat().st_size for name in names)
        return sum(math.ceil(size / _BLOCK) * _BLOCK for size in sizes)

    def _build(self, scene: int, stage: Stage) -> tuple[float, float]:
        """The seconds and bytes of a prerequisite. Other scenes share a case and its sources."""
        if (scene, stage) not in self._built:
            store, where = self._driver.store, self._plan.scenes[scene]
            before = store.names() | set(map(entry_name, (where.facts, *where.facts.sources)))
            reply = self._perform(scene, stage, [None])
            stopped = any(cause.startswith("Timed out") for cause in reply.failures.values())
            self._stopped |= stopped
            seconds = LONGEST_STEP if stopped else sum(wall for _, wall in reply.done)
            self._built[scene, stage] = seconds, self._file_bytes(store.names() - before)
        return self._built[scene, stage]

    def _from_journal(self, label: str) -> float:
        """The seconds for each fit and sample that the run has measured itself; 0 if none."""
        plan, index = self._plan, self._index
        samples = {scene.digest: scene.facts.n_samples for scene in plan.scenes}
        known = [(s, c) for s, c in index.counts if s in samples and c in plan.candidates]
        own = [(s, c) for s, c in known if plan.candidates[c].label == label]
        work = sum(index.counts[key] * samples[key[0]] for key in own)
        return sum(index.walls[key] for key in own) / work if work else 0.0

    def _fit(self, scene: int, fits: list[Fit], cell: float) -> tuple[float, float]:
        """The seconds and bytes of each fit, of which this scene has `cell`."""
        plan, stage = self._plan, self._batches.stage_of(fits[0][0])
        for prerequisite in self._batches.prerequisites(scene, stage):
            self._build(scene, prerequisite)
        reply = self._perform(
            scene, stage, [f for f in fits if self._batches.stage_of(f[0]) == stage]
        )
        if not reply.records:
            return 0, 0
        (record,), count = reply.records, reply.done[0][0]
        seconds = record.wall / count
        if any(note.startswith("Timed out") for note in record.notes.values()):
            measured = self._from_journal(stage.name) * plan.scenes[scene].facts.n_samples
            self._stopped |= not measured
            seconds = measured or LONGEST_STEP
        is_built_in = plan.candidates[fits[0][0]].is_built_in
        keeps_all = seconds >= WORTH_KEEPING or not is_built_in or self._batches.is_small(scene)
        share = {"all": 1, "none": 0, "selected": 1 if keeps_all else 1 / cell}
        maps = sum(map(len, reply.packs.values())) * share[plan.sweep.label_maps]
        return seconds, (1.2 * len(record.model_dump_json()) + maps) / count  # with the cache

    def _spread(self, weights: Mapping[int, float]) -> Iterator[int]:
        """Scenes at even steps through the work, from small to large."""
        scenes = sorted(weights, key=lambda scene: self._plan.scenes[scene].facts.n_samples)
        ends = np.cumsum([weights[scene] for scene in scenes])
        middles = (np.arange(_SCENES) + 0.5) / _SCENES * ends[-1]
        return (scenes[position] for position in np.searchsorted(ends, middles))

    def _algorithm(self, todo: Mapping[int, Todo]) -> Sequence[float]:
        """The seconds and bytes of one algorithm's fits. Costs are taken to grow with samples."""
        samples = {scene: self._plan.scenes[scene].facts.n_samples for scene in todo}
        weights = {scene: todo[scene].fits * samples[scene] for scene in todo}
        rates: list[Sequence[float]] = []
        for scene in self._spread(weights):
            count, some = todo[scene]
            some = sorted(random.Random(scene).sample(some, len(some)), key=lambda fit: fit[1])
            if not rates:  # the first fit also imports and warms up
                costs = self._fit(scene, some[:1], count)
            if rates or costs[0] < _SLOW:
                costs = self._fit(scene, some, count)
            rates.append([cost / samples[scene] for cost in costs])
            if costs[0] >= _SLOW:
                break
        return list(np.mean(rates, axis=0) * sum(weights.values()))

    def _prerequisites(self, todo: Mapping[int, Mapping[int, Todo]]) -> Sequence[float]:
        """The seconds and bytes of all noise and stored features, at the rate of their kind."""
        plan, needed = self._plan, set()
        for scene, (_, some) in (cell for cells in todo.values() for cell in cells.items()):
            for stage in {self._batches.stage_of(digest) for digest, _ in some}:
                needed |= {(scene, each) for each in self._batches.prerequisites(scene, stage)}
        by_kind = defaultdict(list)
        for scene, stage in needed:
            name = stage.name if stage.features else bool(plan.scenes[scene].noise.steps)
            by_kind[stage.kind, name].append((scene, stage))
        total = np.zeros(2)
        for members in by_kind.values():
            sample = [each for each in members if each in self._built] or members[:1]
            size = [
                sum(plan.scenes[s].facts.n_samples for s, _ in each) for each in (members, sample)
            ]
            total += np.sum([self._build(*each) for each in sample], axis=0) * size[0] / size[1]
        return list(total)

    def _cases(self) -> float:
        """The bytes of the cases that the run has not stored, at the rate of those sampled."""
        plan, store = self._plan, self._driver.store
        infos = (each for scene in plan.scenes for each in (scene.facts, *scene.facts.sources))
        values = {entry_name(each): each.n_samples * each.bands for each in infos}
        sampled = values.keys() & store.names()
        rate = self._file_bytes(sampled) / max(1, sum(values[name] for name in sampled))
        return rate * sum(n for name, n in values.items() if not (plan.out / CASES / name).exists())

    def estimate(self, todo: Mapping[int, Mapping[int, Todo]]) -> Estimate:
        """`todo` is by algorithm and scene."""
        parts = [self._algorithm(cells) for cells in todo.values()]
        seconds, disk = np.sum([*parts, self._prerequisites(todo)], axis=0).tolist()
        return Estimate(
            seconds + self._driver.reading_seconds + _FIXED_SECONDS,
            self._stopped,
            round(disk + self._cases() + _FIXED_BYTES),
        )
