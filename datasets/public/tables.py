"""The ten synthetic and UCI tables on which MKT-RFCCA was published."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fuzzsweep.datasets.case import Case, Recipe, Truth
from fuzzsweep.datasets.public.archive import Public, find


class Copy(NamedTuple):
    file: str  # the class is its last column
    drop: tuple[int, ...] = ()  # columns, from 1


TABLES = {
    "Data43": Copy("spherical_4_3.arff"),
    "Sizes5": Copy("Sizes5.mat"),  # MVMC's copy; sizes5.arff has other points
    "TwoDiamonds": Copy("twodiamonds.arff"),
    "Square1": Copy("square1.arff"),
    "Data92": Copy("st900.arff"),
    "Iris": Copy("iris.data"),  # UCI's copy; scikit-learn's differs in two rows
    "Glass": Copy("glass.data", (1,)),  # a row number, which gives the class away
    "Haberman": Copy("haberman.data"),
    "German": Copy("german.data-numeric"),
    "Zoo": Copy("zoo.data", (1,)),  # the animal's name
}


def read_table(path: Any, drop: tuple[int, ...], scale: str) -> Case:
    import pandas as pd
    from scipy.io import arff, loadmat

    if path.suffix == ".mat":
        frame = pd.DataFrame(loadmat(path)["data"])
    elif path.suffix == ".arff":
        frame = pd.DataFrame(arff.loadarff(path)[0]).astype(float)
    else:
        frame = pd.read_csv(path, header=None, sep="," if path.suffix == ".data" else r"\s+")
    values = frame.iloc[:, len(drop) : -1].to_numpy(float)
    if scale == "minmax":
        values = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    return Case("table", values, (Truth.of(frame.iloc[:, -1].to_numpy()),))


class PublicTables(Public):
    summary = "Five synthetic and five UCI tables: " + ", ".join(TABLES)

    scale: str = "minmax"

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        root = self.root("")
        names = [name for name, copy in TABLES.items() if self.cases or find(root, copy.file)]
        if not names:
            raise self.missing("public table, such as iris.data,", root, "tables")
        return {name: partial(self._recipe, TABLES[name]) for name in names}

    def _recipe(self, copy: Copy, case: Any) -> Recipe:
        if not (found := find(self.root(""), copy.file)):
            raise self.missing(copy.file, self.root(""), "tables")
        return partial(read_table, found[0], copy.drop, case.scale)
