"""Runs batches on a Dask cluster, which is started only once there is work, or in this process."""

import asyncio
import math
import operator
import pickle
import pkgutil
import re
import time
import uuid
import warnings
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import cloudpickle

from fuzzsweep.algorithms.needs import Resources
from fuzzsweep.datasets.store import Store
from fuzzsweep.pipeline.clusters.address import NOWHERE, borrow
from fuzzsweep.pipeline.clusters.base import Cluster, Pool
from fuzzsweep.pipeline.clusters.local import allotted_cores
from fuzzsweep.pipeline.driver.placement import Place, least_busy, places_for, unmet
from fuzzsweep.pipeline.worker.devices import visible_devices
from fuzzsweep.pipeline.worker.environment import Refused, check_scheduler, requirements_for
from fuzzsweep.pipeline.worker.messages import Batch, Reply, Stage
from fuzzsweep.pipeline.worker.sandbox_handle import Allotment
from fuzzsweep.pipeline.worker.task import capacity

_CHECK_SECONDS = 120  # a worker that is busy with others' tasks is checked at its first batch
# Tasks find their function by name, so that the scheduler needs no fuzzsweep.
_FUNCTION = "fuzzsweep.pipeline.worker.task:perform"


class Executor(Protocol):
    is_local: bool  # its workers have the driver's files and environment

    def slots(self) -> list[str]:
        """A name for each batch that can run at once just now."""

    def tend(self, fits: int, seconds: float | None) -> str:
        """Scale to the fits that wait and their time on one worker; say who is working."""

    def submit(self, batch: Batch, slot: str, after: Sequence[Future[Any]]) -> Future[Any]:
        """Run the batch once those of `after`, whose replies are not yet taken, have ended."""

    def wait(self, futures: Collection[Future[Any]]) -> None:
        """Return once one of them is done, or after a moment."""

    def reply(self, future: Future[Any]) -> Reply | None:
        """Take a finished future's reply; None if it was lost with its worker."""

    def start_afresh(self) -> None:
        """Withdraw all batches. Later ones run where none of the user's code has been loaded."""


class ThisProcess:
    """For a debugger. Nothing guards against a crash or enforces a timeout."""

    is_local = True

    def __init__(self) -> None:
        self._worker: Any = None
        self._waiting: dict[Future[Any], tuple[Batch, Sequence[Future[Any]]]] = {}

    def slots(self) -> list[str]:
        return ["this process"]

    def tend(self, fits: int, seconds: float | None) -> str:
        return "in this process"

    @cached_property
    def _resources(self) -> Resources:
        return Resources(allotted_cores(), len(visible_devices()))

    def submit(self, batch: Batch, slot: str, after: Sequence[Future[Any]]) -> Future[Any]:
        wanted = batch.stage.resources
        if wanted != Resources() and not self._resources.covers(wanted):
            raise unmet(batch.stage.name, wanted, [self._resources])
        future: Future[Any] = Future()
        self._waiting[future] = batch, after
        return future

    def wait(self, futures: Collection[Future[Any]]) -> None:
        from threadpoolctl import threadpool_limits

        from fuzzsweep.pipeline.worker.worker import Worker  # slow, and often not needed

        self._worker = self._worker or Worker()
        for future in list(self._waiting):
            batch, after = self._waiting.pop(future)
            failures = (each.result().failures for each in after)
            # As many threads as on a worker, so that sums come out the same.
            with threadpool_limits(batch.stage.resources.threads):
                future.set_result(self._worker.perform(batch, *failures))

    def reply(self, future: Future[Any]) -> Reply | None:
        reply: Reply = future.result()
        return reply

    def start_afresh(self) -> None:
        self._worker = None
        self._waiting.clear()


def task_name(kind: str, name: str) -> str:
    """Dask groups tasks by their keys' first words, and stops at a word that is not all letters."""
    from dask.utils import key_split

    plain = re.sub(r"[^\w.:+-]+", "_", f"{kind}-{name}")[:80]
    return plain if key_split(plain) == plain else plain.replace("-", "_")


async def _result(task: Any) -> Any:
    """`Client.get_executor` would do, but its futures never end if fetching a result fails."""
    return await task


def _check_client(client: Any) -> None:
    from distributed import Client

    if not isinstance(client, Client) or client.asynchronous or client.status == "closed":
        raise ValueError("`client` must be an open dask.distributed.Client, and not asynchronous.")


class _Sent(NamedTuple):
    task: Any  # Dask's future
    place: Place
    wanted: Resources


class DaskExecutor:
    """On `client` if one is given, and otherwise on a `cluster` that `stack` will close."""

    def __init__(
        self, cluster: Cluster, client: Any, store: Store, timeout: float | None, stack: ExitStack
    ) -> None:
        if client is not None:
            _check_client(client)
        self._cluster, self._client, self._store = cluster, client, store
        self._timeout, self._stack = timeout, stack
        self.is_local = client is None and cluster.type == "local"
        self._started: Pool | None = None
        self._tasks: dict[Future[Any], _Sent] = {}
        self._workers: Collection[str] = ()
        self._capacities: dict[str, Allotment] = {}  # of workers present and past, once it matters
        self._slots: list[str] = []
        self._awaited: Resources | None = None  # by a batch whose workers have all gone
        self._finished = 0
        self._counted = self._tended = -math.inf
        self._manned = 0.0  # when there last was a worker

    @property
    def _pool(self) -> Pool:
        return self._started or self._start()

    def _start(self) -> Pool:
        enter = self._stack.enter_context
        probed = self._store.is_remote or not self.is_local
        self._requirements = enter(requirements_for(self._store, probed=probed))
        pool = enter(borrow(self._client, self._cluster) if self._client else self._cluster.start())
        self._started, self._manned = pool, time.monotonic()
        self._stack.callback(self._withdraw)
        with self._connected() as client:
            check_scheduler(client)
            present = client.nthreads()
        places = (Place(each, Allotment()) for each in present)
        checks = [self._send("check-worker", None, f"{p.worker} 0", p, ()) for p in places]
        for check in wait(checks, timeout=_CHECK_SECONDS).done:
            self.reply(check)
        return pool

    def _withdraw(self) -> None:
        while self._tasks:
            future, sent = self._tasks.popitem()
            future.cancel()
            sent.task.release()

    def start_afresh(self) -> None:
        self._withdraw()
        self._requirements = self._requirements._replace(run=uuid.uuid4().hex)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        client = self._pool.client
        gone = OSError("The connection to the cluster's scheduler was lost")
        if client.status != "running":
            raise gone
        try:
            yield client
        except Exception as error:
            if isinstance(error, OSError) or client.status != "running":
                raise gone from error
            raise

    def slots(self) -> list[str]:
        if time.monotonic() - self._counted > 1:
            with self._connected() as client:
                threads = client.nthreads()
            self._slots = [f"{worker} {i}" for worker, n in threads.items() for i in range(n)]
            self._workers, self._counted = threads.keys(), time.monotonic()
        return self._slots

    def _places(self, wanted: Resources) -> list[Place]:
        """On the workers that are present. Each is asked once what it has."""
        if new := [each for each in self._workers if each not in self._capacities]:
            with self._connected() as client:
                answers = client.run(capacity, workers=new, on_error="ignore")
            self._capacities |= answers
        present = {name: has for name, has in self._capacities.items() if name in self._workers}
        return places_for(wanted, present)

    def _place(self, stage: Stage, slot: str) -> Place:
        """A batch waits if there is no worker yet, or if those that could take it have gone."""
        own, wanted = slot.rpartition(" ")[0], stage.resources
        if wanted == Resources():
            return Place(own, Allotment())
        if places := self._places(wanted):
            return least_busy(places, (each.place for each in self._tasks.values()), own)
        if self._can_never(wanted):
            raise unmet(stage.name, wanted, (has.resources for has in self._capacities.values()))
        return Place("", Allotment())

    def _can_never(self, wanted: Resources) -> bool:
        all_answered = self._workers and all(each in self._capacities for each in self._workers)
        return bool(all_answered) and not places_for(wanted, self._capacities)

    def _recall_stranded(self) -> Resources | None:
        """Take back the batches whose workers have gone, and say what any must still wait for.

        Dask moves a task whose worker is only preferred, but not to a worker that joins later.
        """
        pending = (sent for future, sent in self._tasks.items() if not future.done())
        stranded = [sent for sent in pending if sent.place.worker not in self._workers]
        if not stranded:
            return None
        with self._connected() as client:
            moved = {key for keys in client.processing().values() for key in keys}
        awaited = None
        for task, _, wanted in stranded:
            if not (wanted == Resources() or self._places(wanted) or self._can_never(wanted)):
                awaited = wanted
            elif task.key not in moved:
                task.cancel()
        return awaited

    def tend(self, fits: int, seconds: float | None) -> str:
        pool, threads, now = self._pool, len(self.slots()), time.monotonic()
        if now - self._tended > 1:
            pool.tend(fits, seconds, self._finished)
            self._awaited = self._recall_stranded() if threads else None
            self._tended = time.monotonic()
        awaited = self._awaited
        if threads and not awaited:
            self._manned = now
            return f"on {threads:,} worker{'s' * (threads > 1)}"
        worker = f"worker with {awaited}" if awaited else "worker"
        if pool.patience and now - self._manned > pool.patience:
            raise OSError(f"The cluster has had no {worker} for {pool.patience:g} s")
        return f"waiting for a {worker}" if awaited else pool.absence

    def _send(
        self, name: str, batch: Batch | None, slot: str, place: Place, after: Sequence[Future[Any]]
    ) -> Future[Any]:
        from dask.task_spec import Task

        wanted = batch.stage.resources if batch else Resources()
        is_bound = wanted != Resources()
        where: dict[str, Any] = {"resources": NOWHERE} if is_bound else {}
        if place.worker:
            where = {"workers": [place.worker], "allow_other_workers": not is_bound}
        with self._connected() as client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a parameter may be an array
            task = client.submit(
                operator.call,
                Task(None, pkgutil.resolve_name, _FUNCTION),
                *(pickle.dumps(self._requirements), slot, pickle.dumps(place.allotment)),
                *(cloudpickle.dumps(batch) if batch else None, self._timeout),
                *(self._tasks[each].task for each in after),
                key=f"{name}-{uuid.uuid4().int}",
                **where,
            )
            future = asyncio.run_coroutine_threadsafe(_result(task), client.loop.asyncio_loop)
        self._tasks[future] = _Sent(task, place, wanted)
        return future

    def submit(self, batch: Batch, slot: str, after: Sequence[Future[Any]]) -> Future[Any]:
        place = self._place(batch.stage, slot)
        return self._send(task_name(*batch.stage[:2]), batch, slot, place, after)

    def wait(self, futures: Collection[Future[Any]]) -> None:
        wait(futures, timeout=0.25, return_when=FIRST_COMPLETED)

    def reply(self, future: Future[Any]) -> Reply | None:
        task, place, _ = self._tasks.pop(future)
        try:
            return self._reply(future, task, place.worker)
        finally:
            task.release()

    def _reply(self, future: Future[Any], task: Any, worker: str) -> Reply | None:
        error = None if future.cancelled() else future.exception()
        if isinstance(error, ImportError | SyntaxError | AttributeError):  # from finding _FUNCTION
            reply = Refused(f"it cannot run fuzzsweep ({type(error).__name__}: {error}).")
        elif future.cancelled() or error:  # the function itself never raises
            self._counted = -math.inf
            return None
        else:
            reply = pickle.loads(future.result())
        if isinstance(reply, Refused):
            raise ValueError(f"{self._name_of(task, worker)} cannot be used: {reply}")
        if isinstance(reply, Exception):
            raise reply
        self._finished += bool(reply and reply.done)
        return reply

    def _name_of(self, task: Any, meant_for: str) -> str:
        """The worker that ran the task, which need not be the one that it was meant for."""
        if self.is_local:
            return "A local worker"
        with self._connected() as client:
            workers = client.scheduler_info(n_workers=-1)["workers"]
            address = next(iter(client.who_has([task]).get(task.key, ())), meant_for)
        if not address:
            return "A worker"
        name = workers.get(address, {}).get("name", address)
        return f"The worker {address}" + ("" if name == address else f" ({name})")
