import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from sweeping import command

import fuzzsweep
from fuzzsweep import algorithms

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


@pytest.mark.parametrize("package", [fuzzsweep, algorithms])
def test_every_lazy_name_is_found(package):
    assert all(getattr(package, name) for name in package.__all__)


def test_the_wheel_leaves_out_no_folder():
    listed = PYPROJECT["tool"]["setuptools"]["packages"]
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


def test_the_command_prints_the_installed_version():
    result = command("--version", cwd=ROOT)
    assert (result.returncode, result.stdout) == (0, f"fuzzsweep {version('fuzzsweep')}\n")


def test_the_citation_agrees_with_the_package():
    citation = YAML(typ="safe").load(ROOT / "CITATION.cff")
    for key in ("version", "license", "authors"):
        assert citation[key] == PYPROJECT["project"][key]
