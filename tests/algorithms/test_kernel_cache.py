import os
import subprocess
import sys

SCRIPT = """
from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.lanes import fill


class Flat(NamedTuple):
    def weigh(self, costs, memberships):
        return fill(costs, {cost})
"""
CALL = """
from mine import *
print(Tiles.of(np.eye(4)).weighted_sums(Flat(), np.ones((2, 4))).objective)
"""


def test_an_edit_to_a_weighting_outside_the_kernels_takes_effect(tmp_path):
    cached = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for cost in (1, 25):
        (tmp_path / "mine.py").write_text(SCRIPT.format(cost=cost))
        printed = subprocess.check_output([sys.executable, "-c", CALL], cwd=tmp_path, env=cached)
        assert float(printed) == 4 * cost
