"""The stored stages before a fit. Each follows one rule: load it, or build it and store it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from fuzzsweep.datasets.case import Case, CaseInfo
from fuzzsweep.datasets.store import Entry, Store, Unreadable
from fuzzsweep.datasets.stored_case import describe, entry_name, to_entry
from fuzzsweep.pipeline.worker.messages import Batch
from fuzzsweep.pipeline.worker.recipes import Unseen
from fuzzsweep.pipeline.worker.steps import Failed, Steps
from fuzzsweep.sweeps.code.naming import digest
from fuzzsweep.sweeps.code.reads import Reads, current, merged
from fuzzsweep.sweeps.inputs import features_of
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.tools import BoundFunction


class Stages:
    """Entries that are still in use in this process are not loaded a second time."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._in_use: WeakValueDictionary[str, Entry] = WeakValueDictionary()

    def begin(self, batch: Batch) -> None:
        self._batch, self._store = batch, Store(batch.store)

    def _load(self, name: str) -> Entry | None:
        """None if it is missing or damaged, or if what its code read has changed."""
        with suppress(Unreadable):
            entry = self._store.load(name)
            reads = entry.attributes.get("reads", {})
            if current(reads, Path(self._batch.folder)) == reads:
                return entry
        return None

    def _get(self, name: str, build: Callable[[], Entry], *, stored: bool = True) -> Entry:
        entry = self._in_use.get(name) or (self._load(name) if stored else None)
        if entry is None:
            entry = build()
            if stored:
                self._store.write(name, entry.to_zip())
        self._in_use[name] = entry
        return entry

    def _decode(self, recipe: str) -> list[Case]:
        """The case, and then its sources."""
        if recipe not in self._batch.recipes:
            raise Unseen("")
        with self._batch.recipes[recipe].unpacked(self._store) as read:
            case = self._steps.run(f"read {recipe}", read, timed=False)
        return [case, *case.sources]

    def read(self, recipe: str, *, keep: bool) -> CaseInfo:
        """Decode and check a case whose content is not known yet, and with `keep` store it."""
        cases = self._decode(recipe)
        info = describe(cases[0])
        for case, name in zip(cases, map(entry_name, (info, *info.sources)), strict=True):
            if keep and not self._store.has(name):
                self._store.write(name, to_entry(case).to_zip())
        return info

    def case(self, recipe: str, info: CaseInfo) -> list[Entry]:
        """The clean case, and then its sources."""
        decoded: list[Case] = []

        def entry(position: int, name: str) -> Entry:
            def build() -> Entry:
                decoded[:] = decoded or self._decode(recipe)
                return to_entry(decoded[position])

            return self._get(name, build)

        return [entry(i, entry_name(each)) for i, each in enumerate((info, *info.sources))]

    def noisy(self, scene: Scene, clean: Case) -> Entry:
        plugins = [step.plugin for step in scene.noise.steps]

        def build() -> Entry:
            for plugin in plugins:
                self._steps.load(plugin)
            is_users = not all(plugin.is_ours for plugin in plugins)
            step = f"{scene.digest} noise"
            arrays = self._steps.run_once(step, lambda: scene.noisy(clean), timed=is_users)
            return Entry(arrays, {"reads": merged(plugin.reads() for plugin in plugins)})

        return self._get(scene.noisy_entry, build)

    def features(
        self, scene: Scene, extractor: BoundFunction, image: Case, key: str, reads: Reads
    ) -> Entry:
        """The samples of an image, which has this key and was made by code with these reads."""
        name = f"features-{digest([key, extractor.digest])}.zip"

        def build() -> Entry:
            step, timed = f"{scene.digest} {name}", extractor.is_stored
            if step in self._steps.failures:
                raise Failed(self._steps.failures[step])
            if not self._batch.stage.can_run(extractor):
                raise Unseen("")  # the driver sends the batch again, with what the extractor needs
            self._steps.load(extractor.plugin)
            data = self._steps.run_once(step, lambda: features_of(image, extractor), timed=timed)
            return Entry({"data": data}, {"reads": merged([reads, extractor.plugin.reads()])})

        return self._get(name, build, stored=extractor.is_stored)
