import json
import os
import signal
import sys
import time

import numpy as np
import psutil
import pytest
from servers import are_gone
from sweeping import (
    assert_same_rows,
    command,
    run_here,
    start,
    write,
    write_sweep,
    write_table,
)

import fuzzsweep
from fuzzsweep.pipeline.results.journal import read_journal

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, limits or fork")

METHODS = """
    import faulthandler, os, sys, time
    import numpy as np

    def fragile(X, random_state, fault=None):
        print("chatter")
        if "SLURM_MENDED" not in os.environ:  # such variables are no part of a fit
            if fault == "raise":
                raise KeyError("no such thing")
            if fault == "segfault":
                faulthandler._read_null()
            if fault == "hang":
                sum(range(10**13))  # holds the GIL
            if fault == "exit":
                os._exit(7)
            if fault == "quit":
                sys.exit()
            if fault == "memory":
                held = np.ones(5 * 10**8 // 8)
                time.sleep(60)
        return X[:, 0] > 0

    def slow(X, n_clusters, random_state, blur=1.0):
        time.sleep(float(os.environ.get("SLURM_PAUSE", 0)))
        return np.digitize(X[:, 0] + blur * np.random.normal(size=len(X)), [-1, 1])
"""
SLOWLY = os.environ | {"SLURM_PAUSE": "0.02"}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def journalled(run):
    return [(record.scene, *fit) for record in read_journal(run) for fit in record.fits]


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "methods.py", METHODS)
    return tmp_path


def slow_sweep(folder, trials, **entry):
    datasets = [write_table(folder / f"table{i}.csv", i) for i in range(2)]
    algorithms = [{"name": "methods.py:slow", "grid": {"blur": [0, 1]}}]
    algorithms += [{"name": "methods.py:slow", "label": "searched"} | entry] if entry else []
    return write_sweep(
        folder, trials=trials, datasets=datasets, algorithms=algorithms, select="oracle"
    )


def test_a_bad_fit_fails_alone_with_its_cause_and_can_be_retried(folder):
    faults = [0, "raise", 1, "segfault", 2, "hang", 3, "exit", "quit", "memory", 4]
    algorithm = {"name": "methods.py:fragile", "grid": {"fault": faults}}
    write_sweep(folder, datasets=[write_table(folder / "t.csv")], algorithms=[algorithm], timeout=8)
    write(folder / "cluster.yaml", "{type: local, workers: 2, memory: 500MB}")
    line = ["run", "sweep.yaml", "--out", "run", "--json", "--cluster", "cluster.yaml"]
    first = command(*line, cwd=folder)
    assert first.returncode == 1, first.stderr
    assert json.loads(first.stdout).items() >= {"computed": 5, "failed": 6}.items()
    notes = dict(zip(faults, fuzzsweep.load(folder / "run").fits.note, strict=True))
    assert "KeyError: 'no such thing'" in notes["raise"]
    assert 'methods.py", line 8' in notes["raise"]
    assert ("0xC0000005" if sys.platform == "win32" else "SIGSEGV") in notes["segfault"]
    assert "in fragile" in notes["segfault"]
    assert "timeout of 8 s" in notes["hang"]
    assert "status 7" in notes["exit"]
    assert "SystemExit" in notes["quit"]
    assert "Out of memory" in notes["memory"]
    assert "6 failed" in command("status", "run", cwd=folder).stdout

    assert run_here(folder / "sweep.yaml", folder / "run").counts["failed"] == 6
    retried = command(*line, "--retry-failed", cwd=folder, env=os.environ | {"SLURM_MENDED": "1"})
    assert retried.returncode == 0
    assert json.loads(retried.stdout).items() >= {"computed": 6, "reused": 5, "failed": 0}.items()


def test_a_program_that_a_method_starts_finds_its_input_empty(folder):
    method = """
        import subprocess, sys

        def outside(X):
            subprocess.run([sys.executable, "-c", "assert not open(0).read()"], check=True)
            return X[:, 0] > 0
    """
    write(folder / "outside.py", method)
    datasets = [write_table(folder / "t.csv")]
    write_sweep(folder, datasets=datasets, algorithms=["outside.py:outside"], timeout=10)
    results = fuzzsweep.run(folder / "sweep.yaml", folder / "run", workers=1, report=False)
    assert set(results.fits.status) == {"ok"}


def test_random_kills_of_driver_and_workers_lose_and_repeat_nothing(folder):
    """Set FUZZSWEEP_KILLS for a longer ordeal."""
    kills, rng = int(os.environ.get("FUZZSWEEP_KILLS", 4)), np.random.default_rng(0)
    search = {"evaluations": 8, "space": {"blur": {"low": 0, "high": 3}}}
    expected = run_here(slow_sweep(folder, trials=10 * kills, optuna=search), folder / "calm")
    line = ["run", "sweep.yaml", "--out", "run", "--workers", 2]
    driver = start(*line, cwd=folder, env=SLOWLY)
    for kill in range(kills):
        if kill % 5 != 4:  # the others may strike at any stage of starting up
            before = len(journalled(folder / "run"))
            wait_for(
                lambda n=before, d=driver: (
                    len(journalled(folder / "run")) > n or d.poll() is not None
                )
            )
        time.sleep(rng.uniform(0, 0.5 if kill % 5 != 4 else 3))
        assert driver.poll() is None, driver.communicate()
        family = psutil.Process(driver.pid).children(recursive=True)
        alive = [p for p in family if p.status() != psutil.STATUS_ZOMBIE]
        workers = [p for p in alive if "pipeline.worker" in " ".join(p.cmdline())]
        if workers and kill % 2:
            workers[rng.integers(len(workers))].kill()
        else:
            driver.kill()
            driver.communicate(timeout=60)  # waits for the workers too, which share its pipes
            driver = start(*line, cwd=folder, env=SLOWLY)
    _, errors = driver.communicate(timeout=120 + 3 * kills)
    assert driver.returncode == 0, errors
    results = fuzzsweep.load(folder / "run")
    assert_same_rows(results.fits, expected.fits)
    assert results.manifest.studies == expected.manifest.studies
    assert sorted(journalled(folder / "run")) == sorted(journalled(folder / "calm"))


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_is_finished_and_a_second_driver_is_refused(folder, stop):
    sweep = slow_sweep(folder, trials=2000)
    driver = start(
        "run", "sweep.yaml", "--out", "run", cwd=folder, env=SLOWLY, start_new_session=True
    )
    wait_for(lambda: journalled(folder / "run"))
    with pytest.raises(ValueError, match="already running"):
        run_here(sweep, folder / "run")
    assert json.loads(command("status", "run", "--json", cwd=folder).stdout)["state"] == "running"
    finished = len(journalled(folder / "run"))
    (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)  # Ctrl-C reaches all
    _, errors = driver.communicate(timeout=30)
    assert driver.returncode == 130
    assert "Traceback" not in errors
    results = fuzzsweep.load(folder / "run")
    assert results.partial
    assert finished <= len(results.fits) < 8000


@posix
def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(folder):
    import resource

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    sweep = slow_sweep(folder, trials=500)
    full = command("run", "sweep.yaml", "--out", "run", "--workers", 0, cwd=folder, preexec_fn=fill)
    assert full.returncode == 3
    assert "Finished work is kept" in full.stderr
    assert "Traceback" not in full.stderr
    resumed = run_here(sweep, folder / "run")
    assert 0 < resumed.counts["reused"] < 2000
    assert_same_rows(resumed.fits, run_here(sweep, folder / "calm").fits)


FORKING = """
    import os, pathlib, time

    def method(X, fault):
        if not (helper := os.fork()):
            time.sleep(100)
            os._exit(0)
        pathlib.Path(__file__).with_name(f"{helper}.pid").touch()
        os._exit(7) if fault == "exit" else time.sleep(100)
"""


@posix
def test_processes_that_a_fit_forks_neither_hide_its_death_nor_outlive_it(tmp_path):
    write(tmp_path / "forking.py", FORKING)
    algorithms = [{"name": "forking.py:method", "grid": {"fault": ["exit", "hang"]}}]
    table = write_table(tmp_path / "t.csv")
    sweep = write_sweep(tmp_path, datasets=[table], algorithms=algorithms, timeout=2)
    causes = run_here(sweep, tmp_path / "run", workers=1).fits.note
    assert "status 7" in causes[0]
    assert "Timed out" in causes[1]
    forked = {int(file.stem) for file in tmp_path.glob("*.pid")}
    running = (p for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie")
    assert forked
    assert not forked & {process.pid for process in running}


STARTING = """
    import os, pathlib, subprocess, sys, time

    def method(X, size):
        line = [sys.executable, "-c", f"import time; held = b'1' * {size}; time.sleep(100)"]
        for pid in (subprocess.Popen(line).pid, os.getpid()):
            pathlib.Path(__file__).with_name(f"{pid}.pid").touch()
        time.sleep(100)

    def forks(X):
        held = b"1" * 150_000_000
        for _ in range(4):
            if not os.fork():
                time.sleep(100)
        time.sleep(2)
        return X[:, 0] > 0
"""


def run_in_600_mb(folder, algorithm):
    write(folder / "starting.py", STARTING)
    table = write_table(folder / "t.csv")
    sweep = write_sweep(folder, datasets=[table], algorithms=[algorithm], timeout=5)
    return run_here(sweep, folder / "run", workers=1, cluster={"memory": "600MB"}).fits


def test_programs_that_a_fit_starts_count_towards_its_memory_and_end_with_it(tmp_path):
    fits = run_in_600_mb(tmp_path, {"name": "starting.py:method", "params": {"size": 6 * 10**8}})
    assert "Out of memory" in fits.note[0]
    started = {int(file.stem) for file in tmp_path.glob("*.pid")}
    assert started
    wait_for(lambda: are_gone(p for p in psutil.process_iter() if p.pid in started), 10)


@pytest.mark.skipif(sys.platform == "darwin", reason="there it ends only once the fit lets go")
def test_a_fit_that_holds_the_gil_dies_with_its_driver(tmp_path):
    method = """
        import pathlib

        def stuck(X):
            pathlib.Path("begun").touch()
            sum(range(10**10))
    """
    write(tmp_path / "stuck.py", method)
    write_sweep(tmp_path, datasets=[write_table(tmp_path / "t.csv")], algorithms=["stuck.py:stuck"])
    driver = start("run", "sweep.yaml", "--workers", 1, cwd=tmp_path)
    wait_for((tmp_path / "begun").exists)
    driver.kill()
    driver.communicate(timeout=10)  # waits for the worker too, which shares its pipes


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which pages are shared")
def test_memory_that_forked_processes_share_counts_once(tmp_path):
    assert list(run_in_600_mb(tmp_path, "starting.py:forks").status) == ["ok"]


def test_output_that_cannot_hold_a_character_fails_no_fit_and_no_command(tmp_path):
    write(tmp_path / "loud.py", "def method(X):\n    print('λ = 1')\n    return X[:, 0] > 0")
    algorithm = {"name": "loud.py:method", "label": "β"}
    write_sweep(tmp_path, datasets=[write_table(tmp_path / "t.csv")], algorithms=[algorithm])
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = command("run", "sweep.yaml", "--workers", 1, cwd=tmp_path, env=narrow)
    assert done.returncode == 0, done.stderr
    assert list(fuzzsweep.load(tmp_path / "runs/sweep").fits["output"]) == ["λ = 1\n"]
    assert r"\u03b2" in done.stdout


def test_sandboxes_that_have_ended_while_idle_fail_no_fit(folder, monkeypatch):
    monkeypatch.setattr("fuzzsweep.pipeline.worker.sandbox_pool._IDLE_SECONDS", 0.02)
    search = {"evaluations": 12, "generation": 1, "space": {"blur": {"low": 0, "high": 3}}}
    sweep = slow_sweep(folder, trials=2, optuna=search)
    assert_same_rows(
        run_here(sweep, folder / "a", workers=3).fits, run_here(sweep, folder / "b").fits
    )
