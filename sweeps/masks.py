"""Results that were made elsewhere and saved as masks or labels, entered as one more algorithm."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.datasets.case import CaseInfo, Recipe
from fuzzsweep.datasets.images import result_recipe
from fuzzsweep.datasets.io.alignment import misplacement
from fuzzsweep.datasets.io.formats import is_single
from fuzzsweep.datasets.labels import read_result
from fuzzsweep.datasets.settings import SettingError
from fuzzsweep.sweeps.candidates import Algorithm, Candidate
from fuzzsweep.sweeps.catalogue import Catalogue, Wanted
from fuzzsweep.sweeps.code.naming import digest
from fuzzsweep.sweeps.file_names import portable, scene_path
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.sweep import Entry


def given_labels(*, labels: Any = None) -> NDArray[Any]:
    return np.asarray(labels)


def _recipe(file: Path, case: CaseInfo) -> Recipe:
    if case.form == "table":
        return partial(read_result, file, case.n_samples)
    return result_recipe(file, case.shape)


class Masks(Algorithm):
    """An algorithm whose labels are read from files.

    `masks` is a path with the fields {dataset}, {case}, {noise}, {level} and {draw}.
    """

    def __init__(self, entry: Entry, folder: Path, catalogue: Catalogue, *, sees_all: bool) -> None:
        """Unless it `sees_all` of the sweep's cases, it may find no mask at all."""
        super().__init__(entry.model_copy(update={"name": given_labels}), folder)
        self._catalogue, self._sees_all = catalogue, sees_all
        self.name, self.label = "masks", entry.label or "masks"

    def _file(self, scene: Scene) -> Path:
        """The file of a scene's mask, with the names as they are or as `export` encodes them."""
        plain, encoded = (
            self._folder / Path(scene_path(str(self.entry.masks), scene.name, spelt)).expanduser()
            for spelt in (str, portable)
        )
        return encoded if is_single(encoded) else plain

    def _candidate(
        self, scene: Scene, masks: tuple[str, CaseInfo] | None, absent: str
    ) -> Candidate:
        features = scene.features  # for the indices
        name = digest(["masks", masks and masks[1].key, features and features.digest])
        needs = Needs(random="never")
        return Candidate(
            self.label,
            "{}",
            name,
            self.plugin,
            {},
            features,
            needs,
            absent,
            is_built_in=True,
            masks=masks,
        )

    def candidates(self, scenes: Sequence[Scene]) -> Iterator[list[Candidate]]:
        files = [self._file(scene) for scene in scenes]
        if self._sees_all and not any(map(is_single, files)):
            raise SettingError(f"No mask was found: the first would be {files[0]}.", "masks")
        if len({(s.dataset, s.case) for s in scenes}) > 1 and "{case}" not in str(self.entry.masks):
            raise SettingError("Each case needs its own mask: put {case} in the path.", "masks")
        fields = "{noise}, {level} and {draw}" if scenes[-1].draw else "{noise} and {level}"
        uses = Counter(files)
        names_noise = bool(re.search("{(noise|level|draw)}", str(self.entry.masks)))
        # A mask is read and stored like a case, so that workers need not see the file.
        wanted = {
            file: Wanted(scene.dataset, _recipe(file, scene.facts), ("masks",))
            for scene, file in zip(scenes, files, strict=True)
            if is_single(file)
        }
        found = dict(zip(wanted, self._catalogue.describe([*wanted.values()]), strict=True))
        for scene, file in zip(scenes, files, strict=True):
            masks, absent, counts = found.get(file), "", scene.facts.cluster_counts
            if scene.noise.steps and (uses[file] > 1 or not names_noise):
                masks, absent = None, f"has no masks for this noise: put {fields} in their path"
            elif masks is None:
                absent = "has no mask for this case"
            elif (shape := masks[1].shape) != scene.facts.shape:
                message = f"{file} has the size {shape}, its case {scene.facts.shape}."
                raise SettingError(message, "masks")
            elif scene.facts.form == "table" and masks[1].bands not in (1, len(counts)):
                message = f"{file} has {masks[1].bands} columns of labels. Its table takes one"
                if len(counts) > 1:
                    message += f", or one for each of its numbers of clusters, {counts}"
                raise SettingError(f"{message}.", "masks")
            elif problem := misplacement(scene.facts.placement, masks[1].placement):
                raise SettingError(f"{file} is on another grid than its case: {problem}.", "masks")
            yield [self._candidate(scene, masks, absent)]
