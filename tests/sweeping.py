"""Small sweeps, and ways to run them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from textwrap import dedent
from unittest import mock

import numpy as np
import pandas as pd
from equations import blobs

import fuzzsweep
from fuzzsweep.datasets.stored_case import describe
from fuzzsweep.pipeline.plan.forecast import Estimate, forecast_of
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.request import Request
from fuzzsweep.pipeline.plan.searches import Rounds
from fuzzsweep.sweeps.code.reads import current

MOSAICS = {
    "kind": "mosaic",
    "textures": ["brick", "grass", "gravel"],
    "size": 32,
    "clusters": [2, 3, 3],
}


def run_here(sweep, out, **options):
    """In this process, without a report."""
    return fuzzsweep.run(sweep, out, **{"workers": 0, "report": False, "progress": False} | options)


def _described(recipe):
    try:
        return describe(recipe())
    except ValueError as error:
        return str(error)


def planned(sweep, out):
    """A plan whose cases are read in this process."""
    return Plan(
        Request.of(sweep, out), lambda cases: {k: _described(c.recipe) for k, c in cases.items()}
    )


def forecast(sweep, out):
    """What `plan` says, without its sample of fits."""
    plan, folder = planned(sweep, out), Request.of(sweep, out).document.folder
    rounds = Rounds(plan, lambda names: current(names, folder))
    return forecast_of(plan, rounds, lambda todo: Estimate())


def command(*arguments, cwd, **options):
    line = [sys.executable, "-m", "fuzzsweep", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=300, **options)


def start(*arguments, cwd, **options):
    line = [sys.executable, "-m", "fuzzsweep", *map(str, arguments)]
    return subprocess.Popen(
        line, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def moments(folder, action):
    """Copies of the folder in each state in which a kill could leave it while `action` runs.

    One is made before every call that changes a name or ends a write, and one with the end of a
    journal's last line torn off. The heartbeat is left out, since a dead process has none.
    """
    copies, states, is_copying = Path(tempfile.mkdtemp(dir=folder.parent)), {}, False

    def copy(is_writing):
        files = (each for each in folder.rglob("*") if ".lock" not in each.name)
        state = frozenset((each, each.is_file() and each.stat().st_size) for each in files)
        if state in states:
            return
        before = next(reversed(states), state)
        ignore = shutil.ignore_patterns("*.lock-*")
        for file, size in state - before:
            if file.suffix == ".jsonl" and is_writing:
                torn = shutil.copytree(folder, copies / f"torn-{len(states)}", ignore=ignore)
                os.truncate(torn / file.relative_to(folder), size - 9)
        states[state] = shutil.copytree(folder, copies / str(len(states)), ignore=ignore)

    def watched(call, *arguments, **options):
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            copy(is_writing=call.__name__ == "fsync")
            is_copying = False
        return call(*arguments, **options)

    with ExitStack() as patches:
        for name in ("replace", "unlink", "link", "mkdir", "rmdir", "fsync"):
            patches.enter_context(mock.patch.object(os, name, partial(watched, getattr(os, name))))
        action()
    return [*states.values(), *copies.glob("torn-*")]


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return file


def write_sweep(folder, **keys):
    return write(folder / "sweep.yaml", json.dumps(keys))


def write_table(file, seed=0, n=90, k=3, gap=3.0):
    X, labels, _ = blobs(n, 2, k, seed, gap)
    pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": np.array(list("abcdefgh"))[labels]}).to_csv(
        file, index=False
    )
    return {"name": file.stem, "kind": "table", "path": str(file), "label": "kind"}


def assert_same_rows(first, second):
    """Everything but the time."""
    pd.testing.assert_frame_equal(
        first.drop(columns="seconds"), second.drop(columns="seconds"), check_exact=True
    )
