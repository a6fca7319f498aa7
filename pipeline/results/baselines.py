"""The scores of answering without looking at the data."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.baselines import BASELINES
from fuzzsweep.datasets.stored_case import describe
from fuzzsweep.pipeline.results.inputs import Prepared, readable
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.scores import Stack, table_scores


def baseline_scores(
    manifest: Manifest, metrics: Sequence[str], prepared: Callable[[int], Prepared]
) -> dict[str, NDArray[np.float64]]:
    """By metric, (scenes, baselines). A table has no layout, and so no score for tiles."""
    infos = dict(manifest.facts)
    if manifest.format == 1:  # which did not keep the tiles' counts
        labelled = {s.recipe: i for i, s in enumerate(manifest.scenes) if infos[s.recipe].classes}
        for scene, found in readable(labelled.values() if metrics else (), prepared):
            infos[manifest.scenes[scene].recipe] = describe(found.case)

    scenes = [scene for scene in manifest.scenes if not scene.draw]

    def stacks() -> Iterator[Stack]:
        for position, scene in enumerate(scenes):
            if (info := infos[scene.recipe]).tiles:
                tiles = np.reshape(info.tiles, (1, -1, sum(info.classes)))
                yield np.array([2 * position]), tiles.sum(axis=1, keepdims=True), info.classes
                if info.form == "image":
                    yield np.array([2 * position + 1]), tiles, info.classes

    scores = table_scores(stacks(), len(BASELINES) * len(scenes), metrics)
    return {name: values.reshape(-1, len(BASELINES)) for name, values in scores.items()}
