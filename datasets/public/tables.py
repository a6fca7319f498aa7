"""The ten synthetic and UCI tables on which MKT-RFCCA was published."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.algorithms.transforms import Scale
from fuzzsweep.datasets.case import Recipe
from fuzzsweep.datasets.public.archive import Public, find
from fuzzsweep.datasets.table import from_file, table_case


class Copy(NamedTuple):
    file: str  # under the data folder; the class is its last column
    drop: tuple[int, ...] = ()  # columns, from 1


TABLES = {
    "Data43": Copy("synthetic/spherical_4_3.arff"),
    "Sizes5": Copy("synthetic/Sizes5.mat"),  # MVMC's copy; sizes5.arff has other points
    "TwoDiamonds": Copy("synthetic/twodiamonds.arff"),
    "Square1": Copy("synthetic/square1.arff"),
    "Data92": Copy("synthetic/st900.arff"),
    "Iris": Copy("uci/iris.data"),  # UCI's copy; scikit-learn's differs in two rows
    "Glass": Copy("uci/glass.data", (1,)),  # a row number, which gives the class away
    "Haberman": Copy("uci/haberman.data"),
    "German": Copy("uci/german.data-numeric"),
    "Zoo": Copy("uci/zoo.data", (1,)),  # the animal's name
}


class PublicTables(Public):
    summary = "Five synthetic and five UCI tables: " + ", ".join(TABLES)
    default_features = "none"

    scale: Scale = "minmax"

    def _find(self, copy: Copy) -> list[Path]:
        # MVMC's repository has another Sizes5.mat, of results, nearer to its top.
        return find(self.root(""), copy.file) or find(self.root(""), Path(copy.file).name)

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        names = [name for name, copy in TABLES.items() if self.cases or self._find(copy)]
        if not names:
            raise self.missing("public table, such as iris.data,", self.root(""), "tables")
        return {name: partial(self._recipe, TABLES[name]) for name in names}

    def _recipe(self, copy: Copy, case: Any) -> Recipe:
        if not (found := self._find(copy)):
            raise self.missing(Path(copy.file).name, self.root(""), "tables")
        read = partial(from_file, found[0], -1, copy.drop, header=False)
        return partial(table_case, read, self.scale)
