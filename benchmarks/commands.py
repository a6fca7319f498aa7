"""Wall time of the commands, from the shell.

python benchmarks/commands.py [quickstart] [small] [segment] [large] [released]

`released` needs RELEASED_PYTHON, the Python of an environment with version 0.1.0.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data
from timing import run_sections, timed_command, timed_python

FLOOR = """
import numba, sklearn.cluster

@numba.njit(cache=True)
def twice(x):
    return 2 * x

twice(1)
"""


def least(timed, *arguments, cwd=None):
    return min(timed(*arguments, cwd=cwd).seconds for _ in range(4))


def noisy_photograph(file, size):
    image, rng = np.array(Image.fromarray(data.astronaut()).resize(size)), np.random.default_rng(0)
    for row in image:
        row[:] = (row + rng.normal(0, 25, row.shape)).clip(0, 255)
    Image.fromarray(image).save(file, compress_level=1)


def quickstart():
    """`quickstart`"""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        for what, out in [("with compilation", "a"), ("compiled", "b")]:
            run = timed_command("run", "quickstart", "--out", out, cwd=folder)
            print(f"{what}: {run.seconds:.1f} s")
        drawn = Path(folder, "b/report.html").stat().st_mtime_ns
        again = least(timed_command, "run", "quickstart", "--out", "b", cwd=folder)
        redrawn = drawn != Path(folder, "b/report.html").stat().st_mtime_ns
        print(f"nothing to compute: {again:.2f} s; redrawn: {redrawn}")
        for line in ("plan quickstart --out b", "status b", "rank b"):
            print(f"{line}: {least(timed_command, *line.split(), cwd=folder):.2f} s")
        for line in ("report b", "export b"):
            print(f"{line}: {timed_command(*line.split(), cwd=folder).seconds:.2f} s")
        del os.environ["NUMBA_CACHE_DIR"]


def released():
    """`run quickstart`, compiled, in turns with version 0.1.0"""
    if "RELEASED_PYTHON" not in os.environ:
        print("RELEASED_PYTHON is not set.")
        return

    def seconds(python):
        with tempfile.TemporaryDirectory() as folder:
            line = ["-m", "fuzzsweep", "run", "quickstart"]
            return timed_python(*line, cwd=folder, python=python).seconds

    turns = [(seconds(os.environ["RELEASED_PYTHON"]), seconds(sys.executable)) for _ in range(4)]
    old, new = np.median(turns[1:], axis=0)  # the first turn may compile
    print(f"{old:.1f} s then, {new:.1f} s now: {old / new:.1f}x")


def small():
    """Commands that read no data"""
    for line in ("--help", "list", "fetch"):
        print(f"{line}: {least(timed_command, line):.2f} s")


def segment():
    """`segment` on 481 × 321, beside a script that imports scikit-learn and calls cached numba"""
    with tempfile.TemporaryDirectory() as folder:
        noisy_photograph(Path(folder, "in.png"), (481, 321))
        Path(folder, "floor.py").write_text(FLOOR)
        print(f"the script: {least(timed_python, 'floor.py', cwd=folder):.2f} s")
        for algorithm in ("fcm", "mkt-rfcca", "region-merging"):
            line = f"segment in.png -k 3 -o out.png -a {algorithm}".split()
            print(f"{algorithm}: {least(timed_command, *line, cwd=folder):.2f} s")


def large():
    """`segment` on 25 megapixels of noisy RGB, K = 3"""
    with tempfile.TemporaryDirectory() as folder:
        noisy_photograph(Path(folder, "in.png"), (6124, 4083))
        for algorithm in ("fcm", "mkt-rfcca", "region-merging"):
            run = timed_command(
                *f"segment in.png -k 3 -o out.png -a {algorithm}".split(), cwd=folder
            )
            print(f"{algorithm}: {run.seconds:.1f} s, {run.own_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    run_sections(quickstart, small, segment, large, released)
