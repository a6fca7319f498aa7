"""The hyperspectral scenes that are published as a cube and a truth, such as Indian Pines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fuzzsweep.datasets.case import Recipe
from fuzzsweep.datasets.images import case_recipe
from fuzzsweep.datasets.public.archive import Public, find

FOLDER = "remote"


class Hyperspectral(Public):
    summary = "Indian Pines, Salinas, Pavia and other cubes with a truth"

    roi: Literal["truth"] | None = None

    def _recipe(self, cube: Path, truth: Path, settings: Any) -> Recipe:
        return case_recipe(cube, [truth], ignore=[0], axes="yxc", roi=self.roi)

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        root = self.root(FOLDER)
        cases: dict[str, Callable[[Any], Recipe]] = {}
        for truth in find(root, "*_gt.[mn][ap][ty]"):  # .mat or .npy
            name = truth.stem.removesuffix("_gt")
            # A corrected cube lacks the bands that water absorbs, and is the one that papers use.
            cubes = [truth.with_stem(f"{name}_corrected"), truth.with_stem(name)]
            if cube := next(filter(Path.is_file, cubes), None):
                cases.setdefault(name, partial(self._recipe, cube, truth))
        if not cases:
            what = "cube with its truth (Indian_pines_corrected.mat, Indian_pines_gt.mat)"
            raise self.missing(what, root, "indian-pines")
        return cases
