import os
import subprocess
import sys


def test_tiles_follow_the_cpu_that_numba_compiles_for():
    script = "from fuzzsweep.algorithms.kernels import lanes; print(lanes.REGISTER_BYTES)"
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=generic)) == 16
