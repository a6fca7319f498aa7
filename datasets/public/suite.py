"""Gagolewski's benchmark suite for clustering algorithms (SoftwareX 20:101270, 2022)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.transforms import Scale
from fuzzsweep.datasets.case import Recipe
from fuzzsweep.datasets.public.archive import Public, find
from fuzzsweep.datasets.settings import OneOrMore, SettingError
from fuzzsweep.datasets.table import from_file, table_case

FOLDER = "clustering-suite"
_DATA = ".data.gz"


class ClusteringSuite(Public):
    summary = "Gagolewski's suite of tables, each with one or more reference labellings"
    default_features = "none"

    # The others have tens of thousands of rows in hundreds of columns, or are generated in series.
    batteries: OneOrMore[str] = ["fcps", "graves", "other", "sipu", "uci", "wut"]
    scale: Scale = "isotropic"

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        root = self.root(FOLDER)
        files: list[Path] = []
        for battery in self.batteries:
            found = find(root, f"{battery}/*{_DATA}")
            if not found and "batteries" in self.model_fields_set:
                raise self.missing(f"battery {battery!r}", root, FOLDER)
            files += found
        if not files:
            raise self.missing(f"battery of tables, such as wut/x2{_DATA},", root, FOLDER)
        return {
            f"{file.parent.name}-{file.name.removesuffix(_DATA)}": partial(self._recipe, file)
            for file in files
        }

    def _recipe(self, file: Path, case: Any) -> Recipe:
        truths = sorted(file.parent.glob(file.name.replace(_DATA, ".labels[0-9].gz")))
        if not truths:
            raise SettingError(f"{file} has no labels beside it.", "path")
        read = partial(from_file, file, None, (), header=False)
        return partial(table_case, read, self.scale, tuple(truths), ("0",))
