"""Decides which stages a plan's fits need, and describes each batch to its worker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, partial

from fuzzsweep.algorithms.needs import Resources
from fuzzsweep.datasets.store import is_intact
from fuzzsweep.pipeline.driver.backlog import Backlog, Work
from fuzzsweep.pipeline.driver.driver import Driver
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.score_index import Unscored
from fuzzsweep.pipeline.results.journal import Fit
from fuzzsweep.pipeline.results.label_maps import LabelMaps, MapAddress, read_pack
from fuzzsweep.pipeline.worker.messages import Batch, Part, Reply, Stage
from fuzzsweep.pipeline.worker.recipes import PackedRecipe
from fuzzsweep.sweeps.candidates import method_of
from fuzzsweep.sweeps.measures import Scorer, model_scorers

_FEW_LABELS = 500_000  # of all the fits of a scene together


class Batches:
    def __init__(self, plan: Plan, driver: Driver) -> None:
        self._plan, self._driver, self._maps = plan, driver, LabelMaps(plan.out)
        self.backlog = Backlog([scene.facts.n_samples for scene in plan.scenes].__getitem__)
        self.lacking: set[str] = set()  # recipes whose cases the store may not hold
        self._featureless: set[tuple[int, Stage]] = set()  # by scene, stages that missed an input
        self._wanted: dict[int, set[Fit]] = defaultdict(set)  # label maps, by scene
        self._addresses: dict[tuple[int, Fit], MapAddress] = {}  # of the maps to score
        self._failures: dict[str, dict[str, str]] = defaultdict(dict)  # by scene and step
        self._is_intact = cache(lambda pack: is_intact(self._maps.folder / pack))
        self.stage_of = cache(self._stage_of)
        self._unrivalled = {listed[0].digest for listed in plan.listed.values() if len(listed) == 1}
        if plan.sweep.label_maps != "none":
            self._want_sure_maps()

    def _want_sure_maps(self) -> None:
        """An algorithm's only fit of a scene will be shown, so its map is kept at once."""
        plan = self._plan
        for (scene, _), listed in plan.listed.items():
            if len(listed) == 1 and (listed[0].once or plan.sweep.trials == 1):
                self.want_map(scene, (listed[0].digest, plan.scenes[scene].seed))

    def _stage_of(
        self, digest: str, lacking: frozenset[str] | None = None, has_map: bool = False
    ) -> Stage:
        """The stage for a new fit of a candidate, or for a finished one that lacks something."""
        plan, candidate = self._plan, self._plan.candidates[digest]
        features = (
            candidate.features if candidate.features and candidate.features.is_stored else None
        )
        resources = candidate.needs.resources
        is_estimator = method_of(candidate.plugin).is_estimator
        if lacking is not None:
            scorers = tuple(each for each in plan.scorers + plan.deferred if each.key in lacking)
            if has_map and not (is_estimator and any(each.uses_model for each in scorers)):
                features = features if any(each.uses_features for each in scorers) else None
                return Stage("score", "+".join(each.name for each in scorers), features, scorers)
            if candidate.is_built_in:
                return Stage("refit", candidate.label, features, scorers, resources)
        unasked = model_scorers(repeatable=candidate.is_built_in) if is_estimator else ()
        early = (
            s for s in plan.deferred if s.key in (lacking or ()) or not self._can_wait(s, digest)
        )
        scorers = tuple(dict.fromkeys((*plan.scorers, *early, *unasked)))
        return Stage("fit", candidate.label, features, scorers, resources)

    def _can_wait(self, scorer: Scorer, digest: str) -> bool:
        """Whether a deferred scorer is left until after selection, for this candidate's fits.

        Not if they are sure to be selected, nor if it would take a second fit of a user's method,
        which may not repeat itself.
        """
        has_all_it_needs = self._plan.sweep.label_maps != "none" and not scorer.uses_model
        is_built_in = self._plan.candidates[digest].is_built_in
        return digest not in self._unrivalled and (is_built_in or has_all_it_needs)

    def prerequisites(self, scene: int, stage: Stage) -> list[Stage]:
        stages = [Stage("prepare", self._plan.scenes[scene].dataset)]
        if extractor := stage.features:
            name = extractor.plugin.attribute
            stages.append(Stage("features", name, extractor, resources=extractor.resources))
        return stages

    def _queue(self, scene: int, by_stage: Mapping[Stage, list[Fit]]) -> None:
        """A case without noise was stored when it was read, so it needs no task to prepare it."""
        has_noise = bool(self._plan.scenes[scene].noise.steps)
        for stage, fits in by_stage.items():
            for each in self.prerequisites(scene, stage):
                if has_noise or each.kind != "prepare":
                    self.backlog.add_prerequisite(scene, each)
            self.backlog.add(scene, stage, fits)

    def add(self, scene: int, fits: Iterable[Fit], unscored: Mapping[Fit, Unscored]) -> None:
        """Queue these fits. Of those in `unscored`, only what they lack is computed."""
        by_stage: dict[Stage, list[Fit]] = defaultdict(list)
        new: dict[str, list[Fit]] = {}  # by candidate, since a stage is slow to hash
        for fit in fits:
            if fit in unscored:
                lacking, _, address = unscored[fit]
                has_map = address is not None and self._is_intact(address.pack)
                by_stage[self.stage_of(fit[0], lacking, has_map)].append(fit)
                if address:
                    self._addresses[scene, fit] = address
            else:
                if fit[0] not in new:
                    new[fit[0]] = by_stage[self.stage_of(fit[0])]
                new[fit[0]].append(fit)
        self._queue(scene, by_stage)

    def want_map(self, scene: int, fit: Fit) -> None:
        """Keep its label map, when the fit is next made."""
        self._wanted[scene].add(fit)

    def is_small(self, scene: int) -> bool:
        """Whether keeping all its label maps costs less than loading it again for a second fit."""
        plan = self._plan
        candidates = sum(len(plan.listed.get((scene, i), ())) for i in range(len(plan.algorithms)))
        return candidates * plan.sweep.trials * plan.scenes[scene].facts.n_samples <= _FEW_LABELS

    def _kept(self, scene: int, fits: list[Fit]) -> frozenset[Fit]:
        if self._plan.sweep.label_maps != "none" and self.is_small(scene):
            return frozenset(fits)
        return frozenset(self._wanted[scene].intersection(fits))

    def _recipes_of(self, work: Work) -> set[str]:
        plan = self._plan
        digests = {fit[0] for fits in work.items.values() for fit in fits if fit}
        masks = (plan.candidates[digest].masks for digest in digests)
        return {plan.scenes[scene].recipe for scene in work.items} | {m[0] for m in masks if m}

    def _equipped(self, work: Work) -> Stage:
        """A stage that has missed its stored features must have the means to extract them."""
        stage = work.stage
        if stage.features and any((scene, stage) in self._featureless for scene in work.items):
            both = map(max, stage.resources, stage.features.resources)
            return stage._replace(resources=Resources(*both))
        return stage

    def make(self, work: Work, seconds: float) -> Batch:
        plan, courier = self._plan, self._driver.courier
        parts, failures = [], dict[str, str]()
        for index, items in work.items.items():
            scene, fits = plan.scenes[index], [] if work.stage.is_prerequisite else items
            maps = (
                {f: self._addresses[index, f] for f in fits} if work.stage.kind == "score" else {}
            )
            parts.append(Part(scene, fits, self._kept(index, fits), maps))
            failures |= self._failures.get(scene.digest, {})
        recipes: dict[str, PackedRecipe] = {}
        if self.lacking:
            for key in self._recipes_of(work) & self.lacking:
                recipes[key] = courier.pack(plan.recipes[key], key)
        for pack in {address.pack for part in parts for address in part.maps.values()}:
            recipes[pack] = courier.pack(partial(read_pack, self._maps.folder / pack))
        return self._driver.batch(
            self._equipped(work),
            seconds,
            recipes=recipes,
            parts=parts,
            candidates={name: plan.candidates[name] for part in parts for name, _ in part.fits},
            label_maps=plan.sweep.label_maps,
            failures=failures,
        )

    def learn(self, work: Work, reply: Reply) -> None:
        """Note what later batches must know: the steps that fail, and the inputs to send."""
        for step, cause in reply.failures.items():
            self._failures[step.partition(" ")[0]][step] = cause
        if reply.unseen is not None:
            self.lacking |= self._recipes_of(work)
            self._featureless.update((scene, work.stage) for scene in work.items)
            self._driver.courier.note_unseen(reply.unseen)
