"""Code that asks for threads or GPUs. The devices are only names, so no GPU is needed."""

import itertools
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin
from servers import dask, linux, wait_until
from sweeping import MOSAICS, assert_same_rows, forecast, run_here, write, write_sweep

from fuzzsweep.algorithms.needs import Needs, Resources
from fuzzsweep.datasets.store import Store
from fuzzsweep.pipeline.driver.placement import places_for
from fuzzsweep.pipeline.run import plan as sampled_forecast
from fuzzsweep.pipeline.worker.devices import Device, visible_devices
from fuzzsweep.pipeline.worker.sandbox_handle import Allotment
from fuzzsweep.pipeline.worker.sandbox_pool import Sandboxes

pytestmark = linux
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
CODE = """
    import os, pathlib, time
    from threadpoolctl import threadpool_info
    from fuzzsweep.algorithms import Needs

    def note(name):
        start = time.monotonic()
        time.sleep(0.1)
        threads = max(each["num_threads"] for each in threadpool_info())
        devices = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
        with pathlib.Path(__file__).with_name("calls").open("a") as log:
            print(name, os.getpid(), threads, devices or "none", start, time.monotonic(), file=log)

    def plain(X, random_state):
        note("plain")
        return X[:, 0] > X[:, 0].mean()

    def other(X, random_state):
        note("other")
        return X[:, 0] > 0.5

    def deep(X, random_state):
        note("deep")
        return X[:, 0] > 0.4

    def embed(image, power=2):
        note("embed")
        return image**power

    deep.needs = Needs(gpus=1)
"""
IMAGES = 4  # three cases and their source
ON_GPU = {"code.py:embed": None, "gpus": 1}


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")


def sweep_of(folder, *algorithms, trials=2):
    write(folder / "code.py", CODE)
    return write_sweep(folder, trials=trials, datasets=[MOSAICS], algorithms=algorithms)


def calls_in(folder):
    names = ["name", "pid", "threads", "devices", "start", "end"]
    return pd.read_csv(folder / "calls", sep=" ", names=names, dtype={"devices": str})


def most_at_once(calls, weights):
    return max(weights[(calls.start <= t) & (t < calls.end)].sum() for t in calls.start)


def assert_take_turns(calls):
    """No call, and no other process, comes between those of one process on one device."""
    for _, on_device in calls.sort_values("start").groupby("devices"):
        assert (on_device.start.to_numpy()[1:] >= on_device.end.to_numpy()[:-1]).all()
        turns = [pid for pid, _ in itertools.groupby(on_device.pid)]
        assert len(turns) == len(set(turns))


@contextmanager
def cluster_of(workers, threads):
    options = {"n_workers": workers, "threads_per_worker": threads, "processes": False}
    with LocalCluster(**options, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.skipif(os.cpu_count() < 2, reason="BLAS takes no more threads than there are cores")
def test_a_worker_runs_no_more_threads_than_it_has(tmp_path):
    wide = {"name": "code.py:other", "threads": 2}
    sweep = sweep_of(tmp_path, "code.py:plain", wide)
    assert run_here(sweep, tmp_path / "run", workers=3).counts["computed"] == 12
    calls = calls_in(tmp_path)
    assert set(zip(calls.name, calls.threads, strict=True)) == {("plain", 1), ("other", 2)}
    assert most_at_once(calls, calls.threads) <= 3
    assert set(calls.devices) == {"3,5"}

    narrow = sweep_of(tmp_path, "code.py:plain", "code.py:other")
    assert run_here(narrow, tmp_path / "run").computed == 0


def test_workers_on_one_host_share_out_its_devices_and_keep_their_models(tmp_path):
    algorithm = {"name": "code.py:plain", "features": ON_GPU, "params": {"features.power": 3}}
    sweep = sweep_of(tmp_path, "code.py:deep", algorithm)
    with cluster_of(workers=3, threads=1) as client:
        results = run_here(sweep, tmp_path / "run", workers=None, client=client)
    calls = calls_in(tmp_path)
    on_gpu = calls[calls.name != "plain"]
    assert set(calls[calls.name == "plain"].devices) == {"3,5"}
    assert on_gpu.groupby("devices").pid.nunique().to_dict() == {"3": 1, "5": 1}
    assert (calls.name == "embed").sum() == IMAGES
    assert_take_turns(on_gpu)
    assert_same_rows(results.fits, run_here(sweep, tmp_path / "calm").fits)


def test_an_idle_sandbox_makes_way_for_one_that_needs_its_device(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    sweep = sweep_of(tmp_path, "code.py:deep", trials=1)
    with cluster_of(workers=1, threads=1) as client:
        run_here(sweep, tmp_path / "first", workers=None, client=client)
        (holder,) = set(calls_in(tmp_path).pid)
        os.kill(holder, 0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fuzzsweep.pipeline.worker.sandbox_pool._IDLE_SECONDS", 1e9)
            assert run_here(sweep, tmp_path / "second", workers=2).counts["computed"] == 3
        with pytest.raises(ProcessLookupError):
            os.kill(holder, 0)


def test_a_busy_worker_keeps_its_devices_only_for_a_turn(monkeypatch):
    monkeypatch.setattr("fuzzsweep.pipeline.worker.sandbox_pool._TURN_SECONDS", 0.1)
    monkeypatch.setattr("fuzzsweep.pipeline.worker.sandbox_pool._PAUSE_SECONDS", 1e3)
    monkeypatch.setattr("fuzzsweep.pipeline.worker.sandbox_pool.ForkServer", lambda variables: None)
    devices, users, served = visible_devices(), [], set()

    def work(wanted):
        deadline = time.monotonic() + 60
        with closing(Sandboxes()) as sandboxes:
            while len(served) < 3 and time.monotonic() < deadline:
                with sandboxes._devices_of(Allotment(1, wanted)):
                    assert not any(set(wanted) & set(each) for each in users)
                    users.append(wanted)
                    served.add(wanted)
                    time.sleep(0.02)
                    users.remove(wanted)
        return time.monotonic() < deadline

    assert all(ThreadPoolExecutor(3).map(work, [devices, devices[::-1], devices[1:]]))


def test_on_a_mixed_cluster_work_waits_for_the_worker_that_can_do_it(tmp_path):
    sweep = sweep_of(tmp_path, {"name": "code.py:plain", "features": ON_GPU}, "code.py:deep")
    with cluster_of(workers=0, threads=1) as client, ExitStack() as stack:

        def worker(devices):
            variables = os.environ | {"CUDA_VISIBLE_DEVICES": devices, "TMPDIR": str(tmp_path)}
            started = dask(tmp_path, "worker", client.scheduler.address, env=variables)
            return stack.enter_context(started)

        worker("")
        first = worker("1")
        client.wait_for_workers(2)
        run = ThreadPoolExecutor().submit(
            run_here, sweep, tmp_path / "run", workers=None, client=client
        )
        wait_until(lambda: (tmp_path / "calls").exists() or run.done())
        first.kill()
        worker("2")
        assert run.result(timeout=180).counts.items() >= {"computed": 12, "failed": 0}.items()
    calls = calls_in(tmp_path)
    assert set(calls[calls.name != "plain"].devices) == {"1", "2"}
    assert "none" in set(calls[calls.name == "plain"].devices)


def test_features_that_are_lost_are_extracted_again_on_a_gpu(tmp_path, monkeypatch):
    sweep = sweep_of(tmp_path, {"name": "code.py:plain", "features": ON_GPU}, trials=1)
    with cluster_of(workers=1, threads=1) as client:

        class Thief(SchedulerPlugin):
            def transition(self, key, start, finish, *args, **kwargs):
                if key.startswith("features") and finish == "memory":
                    store = Store(str(next((tmp_path / "run").glob("cases*"))))
                    store.remove([name for name in store.names() if name.startswith("features")])

        client.cluster.scheduler.add_plugin(Thief())
        results = run_here(sweep, tmp_path / "run", workers=None, client=client)
    assert results.counts.items() >= {"computed": 3, "failed": 0}.items()
    extractions = calls_in(tmp_path).query("name == 'embed'")
    assert len(extractions) > IMAGES
    assert set(extractions.devices) <= {"3", "5"}


def test_a_failed_extractor_fails_its_fits_once(tmp_path):
    features = {"code.py:embed": {"power": "two"}, "gpus": 1}
    sweep = sweep_of(tmp_path, {"name": "code.py:plain", "features": features})
    assert run_here(sweep, tmp_path / "run", workers=1).counts["failed"] == 6
    assert list(calls_in(tmp_path).name) == ["embed"] * 3


@pytest.mark.parametrize("workers", [0, 2])
def test_a_request_that_no_worker_can_meet_is_one_error(tmp_path, workers):
    sweep = sweep_of(tmp_path, {"name": "code.py:deep", "gpus": 3})
    message = r"^\S*deep needs 1 thread and 3 GPUs on one worker, but .* threads? and 2 GPUs\."
    with pytest.raises(ValueError, match=message):
        run_here(sweep, tmp_path / "run", workers=workers)
    assert not (tmp_path / "calls").exists()


def test_without_a_gpu_a_sweep_can_be_planned_or_told_to_do_without(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    sweep = sweep_of(tmp_path, "code.py:deep", {"name": "fcm", "features": ON_GPU})
    assert sampled_forecast(sweep, tmp_path / "run", workers=0).is_lower_bound
    sweep = sweep_of(tmp_path, {"name": "code.py:deep", "gpus": 0})
    assert run_here(sweep, tmp_path / "run").counts["computed"] == 6


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"threads": 0}, "threads"),
        ({"gpus": True}, "gpus"),
        ({"gpus": 0.5}, "gpus"),
        ({"features": {"pixels": None, "gpus": -1}}, "features"),
        ({"features": {"gpus": 1}}, "features"),
    ],
)
def test_a_bad_count_is_refused_at_its_place(tmp_path, keys, place):
    with pytest.raises(ValueError, match=rf"algorithms\[0\]\.{place}"):
        forecast(sweep_of(tmp_path, {"name": "fcm"} | keys), tmp_path / "run")
    with pytest.raises(ValueError, match="threads must be a whole number from 1, not 0"):
        Needs(threads=0)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        (None, [("GPU-aa", "0"), ("GPU-bb", "1")]),
        ("1, 1,MIG-cc", [("GPU-bb", "1"), ("MIG-cc", "MIG-cc")]),
        ("0,-1,1", [("GPU-aa", "0")]),
        ("NoDevFiles", []),
        ("", []),
    ],
)
def test_devices_come_from_the_variable_or_else_from_nvidia_smi(
    tmp_path, monkeypatch, variable, expected
):
    listing = "GPU 0: NVIDIA T4 (UUID: GPU-aa)\nGPU 1: NVIDIA A100 (UUID: GPU-bb)"
    write(tmp_path / "nvidia-smi", f"#!{sys.executable}\nprint({listing!r})").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if variable is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert list(visible_devices()) == expected


@pytest.mark.parametrize("seed", range(20))
def test_places_never_overlap_and_leave_no_devices_that_would_make_another(seed):
    rng, devices = random.Random(seed), [Device(f"GPU-{i}", str(i)) for i in range(6)]
    workers = {
        name: Allotment(rng.randint(1, 4), tuple(rng.sample(devices, rng.randint(0, 6))))
        for name in "abcd"
    }
    wanted = Resources(rng.randint(1, 3), rng.randint(1, 3))
    places = places_for(wanted, workers)
    used = [device for place in places for device in place.allotment.devices]
    assert len(used) == len(set(used)) == len(places) * wanted.gpus
    for name, allotment in places:
        assert allotment.threads == wanted.threads <= workers[name].threads
        assert set(allotment.devices) <= set(workers[name].devices)
    for has in workers.values():
        assert has.threads < wanted.threads or len(set(has.devices) - set(used)) < wanted.gpus
