import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import fuzzsweep
from fuzzsweep import algorithms

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("package", [fuzzsweep, algorithms])
def test_every_lazy_name_is_found(package):
    assert all(getattr(package, name) for name in package.__all__)


def test_the_wheel_leaves_out_no_folder():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"][
        "packages"
    ]
    files = (
        f
        for top in ("algorithms", "datasets", "sweeps", "pipeline")
        for f in (ROOT / top).rglob("*.py")
    )
    assert {".".join(["fuzzsweep", *f.parent.relative_to(ROOT).parts]) for f in files} == set(
        listed
    ) - {"fuzzsweep"}


def test_a_checkout_without_links_can_be_imported(tmp_path):
    (package := tmp_path / "src/fuzzsweep").mkdir(parents=True)
    shutil.copy(fuzzsweep.__file__, package)
    (package / "datasets").write_text("../../datasets")
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    line = [sys.executable, "-ES", "-c", "import fuzzsweep.datasets.seeds"]
    subprocess.run(line, cwd=package.parent, check=True)
