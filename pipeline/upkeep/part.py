"""One of the runs to be merged: what it has run, and what identifies its algorithms."""

from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from fuzzsweep.pipeline.results.manifest import FORMAT, Listed, Manifest, StudyRecord
from fuzzsweep.sweeps.units import SceneName

Cell: TypeAlias = tuple[SceneName, str]  # a scene, and an algorithm's label in the merged run

NOT_RUN = "was not run on this case in any of the merged runs"


class Part:
    """One of the runs to be merged."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, Manifest.read(folder)
        if self.manifest.format < FORMAT:
            raise ValueError(
                f"{folder} has the keys of an earlier release. Run its sweep again, then merge it."
            )
        self.labels = [each.label for each in self.manifest.algorithms]  # as they will be merged
        self.scenes = [each.name for each in self.manifest.scenes]

    def renamed(self, label: str) -> str:
        """An algorithm's label in the merged run."""
        own = [each.label for each in self.manifest.algorithms]
        return self.labels[own.index(label)] if label in own else label

    @cached_property
    def cells(self) -> dict[Cell, tuple[Listed, ...]]:
        """The candidates of each algorithm that it ran. To be read once `labels` are settled."""
        return {
            (self.scenes[scene], self.labels[block.algorithm]): tuple(block.candidates)
            for block in self.manifest.blocks
            if any(each.skip != NOT_RUN for each in block.candidates)
            for scene in block.scenes
        }

    @cached_property
    def studies(self) -> dict[Cell, StudyRecord]:
        """The search that chooses for each cell, by the first draw."""
        return {
            (self.scenes[scene], self.labels[study.algorithm]): study
            for study in self.manifest.studies
            for scene in study.split.test
        }

    def traits(self, position: int) -> dict[Hashable, Any]:
        """What identifies an algorithm. Two are the same if they agree in the traits of both."""
        manifest = self.manifest
        record, entry = manifest.algorithms[position], manifest.sweep["algorithms"][position]
        # Where a file lies, and what a fit may use of the machine, do not change a result.
        incidental = ("name", "masks", "label", "threads", "gpus")
        traits: dict[Hashable, Any] = {
            "entry": {key: value for key, value in entry.items() if key not in incidental},
            "code": {*record.code.values()},
        }
        for block in (each for each in manifest.blocks if each.algorithm == position):
            scenes = (self.scenes[scene] for scene in block.scenes)
            for place in {scene if entry["masks"] else scene.dataset for scene in scenes}:
                for each in block.candidates:
                    if not each.skip:
                        traits.setdefault((place, each.params), set()).add(each.digest)
        return traits


def is_same(first: dict[Hashable, Any], second: dict[Hashable, Any]) -> bool:
    """A part that has fewer cases may have met less of the code, and fewer kinds of feature."""
    pairs = ((first[key], second[key]) for key in first.keys() & second.keys())
    return all(a <= b or b <= a if isinstance(a, set) else a == b for a, b in pairs)
