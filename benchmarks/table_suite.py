"""What a suite of tables costs through Python and through the command line.

    python benchmarks/table_suite.py

Runs three candidates of FCM on clean and perturbed copies of many small tables, and of a few large
ones. Each run is a new process with its own folder, so imports and the report are included.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import make_blobs

SUITES = [(200, 200), (3, 200_000)]  # tables, and rows in each
SWEEP = """
metrics: [ari]
datasets: [{kind: table, path: tables, label: kind}]
noise: [none, {kind: outliers, amount: 0.1}]
algorithms:
  - {name: fcm, grid: {features: [none, standard]}}
  - {name: fcm, label: crisper, params: {m: 1.3}}
"""
PYTHON = "import fuzzsweep; fuzzsweep.run('suite.yaml', 'python', workers=0)"
COMMAND = [Path(sys.executable).with_name("fuzzsweep"), "run", "suite.yaml"]
WAYS = {
    "Python, in one process": [sys.executable, "-c", PYTHON],
    "command, in one process": [*COMMAND, "--out", "command", "--workers", "0"],
    "command, on all cores": [*COMMAND, "--out", "cores"],
    "command, nothing left to do": [*COMMAND, "--out", "cores"],
}


def write_suite(folder, tables, rows):
    (folder / "suite.yaml").write_text(SWEEP)
    (folder / "tables").mkdir()
    for seed in range(tables):
        X, y = make_blobs(rows, 8, centers=4, cluster_std=4, random_state=seed)
        frame = pd.DataFrame(X.round(5)).add_prefix("x").assign(kind=y)
        frame.to_csv(folder / f"tables/{seed}.csv", index=False)


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    for tables, rows in SUITES:
        print(f"{tables} tables of {rows:,} rows")
        with TemporaryDirectory() as folder:
            write_suite(Path(folder), tables, rows)
            for name, command in WAYS.items():
                wall, cpu = time.perf_counter(), cpu_of_children()
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
                wall, cpu = time.perf_counter() - wall, cpu_of_children() - cpu
                print(f"  {name}: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)
