import os
import subprocess
import sys

import pytest

from fuzzsweep.algorithms.kernels.compiler import CPU_FEATURES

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


STEP = """
import numpy as np

from fuzzsweep.algorithms import FCM
from fuzzsweep.algorithms.kernels.lanes import REGISTER_BYTES

print(REGISTER_BYTES)
rng = np.random.default_rng(0)
for features, clusters in [(1, 2), (3, 3), (32, 4), (70, 7)]:
    X, start = rng.normal(size=(300, features)), rng.normal(size=(clusters, features))
    u = 1 / np.square(X[:, None] - start).sum(axis=2)
    weights = (u / u.sum(axis=1, keepdims=True)).T ** 2
    found = FCM(clusters, m=2, init=start, max_iter=1).fit(X).cluster_centers_
    np.testing.assert_allclose(found, weights @ X / weights.sum(axis=1)[:, None], atol=1e-12)
"""


@pytest.mark.parametrize(("features", "width"), [("", 16), ("+avx2", 32)])
def test_a_step_is_right_in_narrower_registers(features, width):
    if features not in CPU_FEATURES:
        pytest.skip("this CPU has no AVX2")
    cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    assert int(subprocess.check_output([sys.executable, "-c", STEP], env=os.environ | cpu)) == width
