"""One small table, and ways to read it."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from fuzzsweep.datasets.kinds import dataset_from

CSV = "long,masse,espèce\n5.1,1400.5,été\n-4.9,1200,été\n7,0.25,hiver\n6.4,45,hiver\n"
BODY = CSV.partition("\n")[2]
FRENCH = CSV.replace(",", ";").replace(".", ",")
X = np.array([[5.1, 1400.5], [-4.9, 1200], [7, 0.25], [6.4, 45]])
CODES = np.array([1, 1, 0, 0])
FRAME = pd.DataFrame(X, columns=["long", "masse"]).assign(espèce=["été", "été", "hiver", "hiver"])


def table(folder=Path(), **written):
    (case,) = dataset_from({"kind": "table"} | written, folder).named_cases(0)
    return case.recipe()


def from_text(folder, text, **written):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return table(folder, path="t.csv", **written)


def check(case):
    assert_array_equal(case.data, X, strict=True)
    assert_array_equal(case.truths[0].codes, CODES)
    assert (case.form, case.n_clusters) == ("table", 2)
