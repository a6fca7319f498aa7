"""Performs batches. A step that fails is recorded with its cause, and its neighbours go on."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.scoring.indices import Clustering
from fuzzsweep.datasets.store import Entry, Store
from fuzzsweep.pipeline.results.journal import FITS, Fit
from fuzzsweep.pipeline.results.label_maps import Packer
from fuzzsweep.pipeline.worker.environment import check_plugins, library_versions
from fuzzsweep.pipeline.worker.loaded_case import BUDGET, LoadedCase, Observation
from fuzzsweep.pipeline.worker.messages import WORTH_KEEPING, Batch, Part, Reply
from fuzzsweep.pipeline.worker.output import Capture, Output, Streams
from fuzzsweep.pipeline.worker.recipes import Unseen
from fuzzsweep.pipeline.worker.recorder import Recorder
from fuzzsweep.pipeline.worker.stages import Stages
from fuzzsweep.pipeline.worker.steps import Failed, Steps
from fuzzsweep.sweeps.candidates import Candidate
from fuzzsweep.sweeps.code.reads import current, merged
from fuzzsweep.sweeps.measures import STRUCTURE
from fuzzsweep.sweeps.scenes import Scene

_LARGEST_REPLY = 16 << 20  # labels, or bytes of one record's tables, before they are compressed
_MOST_LOADED = 256


class Worker:
    """Holds one group of scenes at a time, so its memory does not grow with the number of cases."""

    def __init__(
        self,
        announce: Callable[[str, bool], None] = lambda step, timed: None,
        capture: Capture | None = None,
    ) -> None:
        self.steps = Steps(announce)
        self.output = Output(capture or Streams())
        self.stages = Stages(self.steps)
        self._loaded: dict[str, LoadedCase] = {}  # by scene, the latest used last

    def load(self, scene: Scene) -> LoadedCase:
        loaded = self._loaded.pop(scene.digest, None)
        sizes = [each.nbytes for each in self._loaded.values()]
        while sum(sizes) > BUDGET or len(sizes) > _MOST_LOADED:
            del self._loaded[next(iter(self._loaded))], sizes[0]
        loaded = self._loaded[scene.digest] = loaded or LoadedCase(scene, self.stages, self.steps)
        return loaded

    def perform(self, batch: Batch, *failures: dict[str, str]) -> Reply:
        """`failures` are steps that are known to fail, beside those that the batch lists."""
        self.steps.failures = batch.failures | {k: v for each in failures for k, v in each.items()}
        self.stages.begin(batch)
        if not any(part.scene.digest in self._loaded for part in batch.parts):
            self._loaded.clear()
        reply = Reply(failures=self.steps.failures)
        with self.output.collecting_warnings() as warnings:
            try:
                self._perform(batch, reply)
            except Unseen as unseen:
                reply.unseen = str(unseen)
        reply.warnings = list(warnings)
        return reply

    def _perform(self, batch: Batch, reply: Reply) -> None:
        check_plugins(batch, self.steps)
        if batch.stage.kind == "check":
            reply.hashes = current(batch.names, Path(batch.folder))
            reply.done.append((1, 0))
        elif batch.stage.kind in ("read", "inspect"):
            self._read(batch, reply)
        elif batch.stage.is_prerequisite:
            self._prepare(batch, reply)
        elif batch.stage.kind == "fit":
            with self.output.capturing():
                _Fitting(self, batch, reply).perform()
        else:
            _Fitting(self, batch, reply).perform()

    def _read(self, batch: Batch, reply: Reply) -> None:
        clock = self.steps.clock
        deadline = clock() + batch.seconds
        for recipe in batch.names:
            start = clock()
            try:
                reply.cases[recipe] = self.stages.read(recipe, keep=batch.stage.kind == "read")
            except Failed as failure:
                reply.cases[recipe] = str(failure)
            reply.done.append((1, clock() - start))
            if clock() > deadline:
                break

    def _prepare(self, batch: Batch, reply: Reply) -> None:
        for part in batch.parts:
            start = self.steps.clock()
            with suppress(Failed):  # each fit that needs it will fail with the cause
                loaded = self.load(part.scene)
                loaded.find_structure()
                if batch.stage.features:
                    loaded.features(batch.stage.features)
            reply.done.append((1, self.steps.clock() - start))


class _Fitting:
    """One batch of the stage `fit`, `refit` or `score`."""

    def __init__(self, worker: Worker, batch: Batch, reply: Reply) -> None:
        self._worker, self._steps, self._batch, self._reply = worker, worker.steps, batch, reply
        self._packer = Packer()
        self._packs: dict[str, Entry] = {}  # that `score` has read
        self._uses_features = any(scorer.uses_features for scorer in batch.stage.scorers)
        if any(scorer.on_maps for scorer in batch.stage.scorers):
            import_module("numba")  # now, so that compiling their kernels is outside any timeout
        self._deadline = self._steps.clock() + batch.seconds

    def perform(self) -> None:
        try:
            for part in self._batch.parts:
                if not self._perform_part(part):
                    break
        finally:
            if self._packer.size:
                self._reply.packs[self._packer.name] = self._packer.to_zip()

    def _perform_part(self, part: Part) -> bool:
        """Return whether there is time and room for more."""
        batch, loaded, wall, goes_on = self._batch, None, 0.0, True
        recorder = Recorder(part.scene, batch.stage.scorers, is_new=batch.stage.kind == "fit")
        for fit in part.fits:
            began = self._steps.clock()
            try:
                loaded = loaded or self._worker.load(part.scene)
                wall += self._perform_fit(loaded, part, fit, recorder)
            except Failed as failure:
                recorder.add_failure(fit, str(failure))
                wall += self._steps.clock() - began
            if batch.stage.kind == "fit":
                recorder.add_output(self._worker.output.end_fit())
            is_large = max(self._packer.size, recorder.nbytes) > _LARGEST_REPLY
            if is_large or self._steps.clock() > self._deadline:
                goes_on = False
                break
        record = recorder.finish(wall, self._packer.name)
        candidates = [batch.candidates[name] for name in set(record.candidate)]
        plugins = {each.plugin for each in candidates}
        plugins |= {each.features.plugin for each in candidates if each.features}
        plugins |= {step.plugin for step in part.scene.noise.steps}
        reads = {s.key: s.function.plugin.reads() for s in batch.stage.scorers if s.function}
        if batch.stage.kind == "fit":
            record.versions = library_versions(plugins)
            stored = loaded.reads(batch.stage.features) if loaded else {}
            reads[FITS] = merged([stored, *(plugin.reads() for plugin in plugins)])
        record.reads = {key: each for key, each in reads.items() if each}
        self._reply.records.append(record)
        self._reply.done.append((len(record.seed), wall))
        return goes_on

    def _stored_labels(self, loaded: LoadedCase, part: Part, fit: Fit) -> tuple[Fitted, float]:
        name, start = part.maps[fit]
        return loaded.unpack(self._packs[name], start), 0

    def _labelling(self, loaded: LoadedCase, part: Part, fit: Fit) -> Callable[[], Any]:
        """Load what the fit needs, outside its timeout; return the call that gives its labels."""
        if self._batch.stage.kind == "score":
            if (name := part.maps[fit].pack) not in self._packs:
                with self._batch.recipes[name].unpacked(Store(self._batch.store)) as read:
                    self._packs = {name: read()}
            return partial(self._stored_labels, loaded, part, fit)
        candidate = self._batch.candidates[fit[0]]
        self._steps.load(candidate.plugin)
        inputs = loaded.inputs(candidate) | {"random_state": fit[1]}
        return partial(loaded.fit, candidate, loaded.params(candidate), inputs)

    def _keeps(self, candidate: Candidate, part: Part, fit: Fit, seconds: float) -> bool:
        """A user's method may not repeat itself, so its map is never left to a second fit."""
        if fit in part.keep and self._batch.stage.kind != "score":
            return True
        if self._batch.stage.kind != "fit" or self._batch.label_maps == "none":
            return False
        is_cheap = candidate.is_built_in and seconds < WORTH_KEEPING
        return self._batch.label_maps == "all" or not is_cheap

    def _perform_fit(self, loaded: LoadedCase, part: Part, fit: Fit, recorder: Recorder) -> float:
        """Return the seconds that it took."""
        steps, candidate = self._steps, self._batch.candidates[fit[0]]
        labelling = self._labelling(loaded, part, fit)
        X: Any = loaded.inputs(candidate)["X"] if self._uses_features else None
        loaded.find_structure()
        step, began = f"{part.scene.digest} {fit[0]} {fit[1]}", steps.clock()

        def observed() -> tuple[Fitted, float, Observation]:
            fitted, seconds = labelling()
            return fitted, seconds, loaded.observe(fitted)

        if self._batch.stage.kind == "fit":
            self._worker.output.begin_fit()
        fitted, seconds, seen = steps.run(step, observed)
        start = -1
        if self._keeps(candidate, part, fit, seconds):
            start = loaded.pack(self._packer, seen.labels, fitted.labels.dtype)
            if (history := fitted.attribute("objective_history_")) is not None:
                self._packer.add_history(start, history)
        recorder.add(fit, fitted, seconds, seen, start)
        score = loaded.scoring(Clustering(X, fitted), seen.clusters)
        for scorer in self._batch.stage.scorers:
            if scorer.name == STRUCTURE:
                recorder.add_value(scorer.key, seen.label_sample.structure)
                continue
            try:
                measured = steps.run(f"{step} {scorer.key}", partial(score, scorer))
                recorder.add_value(scorer.key, *measured)
            except Failed as failure:
                recorder.add_error(scorer.key, str(failure))
        return steps.clock() - began
