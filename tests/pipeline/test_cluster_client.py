"""A Dask client of the user's own."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Adaptive, Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin
from servers import dask as dask_worker
from servers import wait_until
from sweeping import MOSAICS, assert_same_rows, run_here, write, write_sweep

from fuzzsweep.pipeline.clusters import cluster_from
from fuzzsweep.pipeline.clusters.address import Borrowed, borrow

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}


@pytest.fixture
def client():
    with (
        LocalCluster(n_workers=1, processes=False, threads_per_worker=2, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield client


def run_on(client, experiment):
    return run_here(experiment.sweep, experiment.out, workers=None, client=client)


def test_tasks_are_named_by_stage_and_algorithm_and_depend_on_what_they_load(client, tmp_path):
    scheduler, graph = client.cluster.scheduler, {}

    class Observer(SchedulerPlugin):
        def transition(self, key, start, finish, *args, **kwargs):
            if finish == "processing":
                task = scheduler.tasks[key]
                needed = graph.setdefault(task.prefix.name, set())
                needed.update(each.prefix.name for each in task.dependencies)

    scheduler.add_plugin(Observer())
    write(tmp_path / "mine.py", "def squares(image): return image**2")
    algorithms = [{"name": "fcm", "features": "mine.py:squares"}, {"name": "fcm", "label": "v2"}]
    noisy = MOSAICS | {"name": "tiles", "noise": [{"kind": "gaussian", "std": 0.1}]}
    sweep = write_sweep(tmp_path, datasets=[noisy], algorithms=algorithms)
    run_here(sweep, tmp_path / "run", workers=None, client=client)
    assert graph.pop("fit_v2") <= {"prepare-tiles"}
    assert graph == {
        "check-worker": set(),
        "read-tiles": set(),
        "prepare-tiles": set(),
        "features-squares": {"prepare-tiles"},
        "fit-fcm": {"prepare-tiles", "features-squares"},
    }


def test_a_result_that_cannot_be_fetched_is_computed_again(client, experiment):
    scheduler = client.cluster.scheduler
    calls = iter(range(10**6))

    async def gather(keys):
        if next(calls) == 2:
            raise OSError("Connection reset")
        return await scheduler.gather(keys)

    scheduler.handlers["gather"] = gather
    results = ThreadPoolExecutor().submit(run_on, client, experiment).result(timeout=120)
    assert next(calls) > 3
    assert_same_rows(results.fits, experiment.expected())
    wait_until(lambda: not scheduler.tasks, 30)


def test_a_batch_outlives_the_last_worker_and_goes_to_the_next(client, experiment):
    experiment.hold()
    run = ThreadPoolExecutor().submit(run_on, client, experiment)
    experiment.await_hold()
    client.sync(client.cluster.workers[0].close, executor_wait=False)
    wait_until(lambda: client.cluster.scheduler.unrunnable, 30)
    experiment.release()
    with dask_worker(experiment.folder, "worker", client.scheduler.address):
        assert run.result(timeout=120).counts["computed"] == 12


def test_an_interrupted_run_withdraws_its_tasks(client, experiment, monkeypatch):
    def interrupt(dispatcher, **options):
        wait_until(lambda: client.cluster.scheduler.tasks, 30)
        raise KeyboardInterrupt

    client.cluster.scale(0)
    wait_until(lambda: not client.nthreads(), 30)
    monkeypatch.setattr("fuzzsweep.pipeline.driver.dispatcher.Dispatcher.collect", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:  # whose traceback keeps the futures alive
        run_on(client, experiment)
    wait_until(lambda: caught and not client.cluster.scheduler.tasks, 30)


def test_workers_are_awaited_without_limit_only_while_some_are_on_their_way(client):
    pool = Borrowed(client)

    def patience():
        pool.tend(1, None, 0)
        return pool.patience

    assert patience() is None
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}):
        client.sync(client.cluster.workers[0].close)  # as a job at its walltime
        assert wait_until(patience, 30) == 600


def test_an_adaptive_cluster_sees_the_waiting_fits_and_then_none(client):
    """`adaptive_target` is what Dask's `Adaptive` and dask-gateway's scheduler both scale to."""
    scheduler = client.cluster.scheduler
    settings = {"type": "address", "address": client.scheduler.address}

    def settles_at(workers, tasks):
        wait_until(lambda: len(scheduler.tasks) == tasks, 30)
        return client.sync(client.scheduler.adaptive_target) == workers

    with borrow(client, cluster_from(settings)) as pool:
        pool.tend(1000, 3600.0, 0)
        assert client.submit(abs, -1).result() == 1
        wait_until(lambda: not scheduler.tasks, 30)  # a fixed cluster is shown nothing
    with borrow(client, cluster_from(settings | {"adaptive": True})) as pool:
        pool.tend(1000, 3600.0, 0)
        assert settles_at(workers=4, tasks=80)
        pool.tend(1000, 30.0, 1)  # 5 s for each of 6 threads
        assert settles_at(workers=3, tasks=60)
        pool.tend(4, 3600.0, 2)  # a thread for each fit
        assert settles_at(workers=2, tasks=40)
    assert settles_at(workers=0, tasks=0)


def test_a_cluster_that_adapts_out_of_our_sight_grows_within_its_bounds(experiment):
    slow = "import time\ndef method(X, random_state): time.sleep(0.4); return X[:, 0] > 0"
    write(experiment.folder / "slow.py", slow)
    algorithms = ["slow.py:method"]
    sweep = write_sweep(
        experiment.folder, trials=25, datasets=experiment.tables, algorithms=algorithms
    )
    with (
        LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster.scheduler_address) as client,
    ):
        adaptive = Adaptive(cluster, minimum=0, maximum=3, interval="200ms")
        settings = {"type": "address", "address": cluster.scheduler_address, "adaptive": True}
        results = run_here(sweep, experiment.out, workers=None, client=client, cluster=settings)
        assert results.counts["computed"] == 50
        assert max(step["n"] for _, step in adaptive.log if step["status"] == "up") == 3
        wait_until(lambda: not cluster.scheduler.tasks and not cluster.workers, 30)


def test_a_scheduler_of_another_release_is_refused(client, experiment):
    client.cluster.scheduler.handlers["versions"] = lambda: {"packages": {"distributed": "1.0"}}
    with pytest.raises(ValueError, match=r"scheduler has distributed 1\.0 where"):
        run_on(client, experiment)


def test_what_is_not_a_client_that_we_can_wait_for_is_refused(client, experiment):
    async def asynchronously():
        async with Client(client.scheduler.address, asynchronous=True) as other:
            run_on(other, experiment)

    with pytest.raises(ValueError, match="not asynchronous"):
        asyncio.run(asynchronously())
    with pytest.raises(ValueError, match=r"must be an open dask\.distributed\.Client"):
        run_on(client.cluster, experiment)


def test_an_address_without_files_uses_dasks_security_loader(client, monkeypatch):
    asked = []
    monkeypatch.setattr("sys.loader_of_keys", asked.append, raising=False)
    settings = cluster_from({"type": "address", "address": client.scheduler.address})
    config = {"distributed.client.security-loader": "sys.loader_of_keys"}
    with dask.config.set(config), settings.start():
        assert asked == [{"address": client.scheduler.address}]
