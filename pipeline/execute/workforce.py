"""Whoever carries out batches: a Dask cluster, started only once there is work, or this process."""

import pickle
import random
import time
import warnings
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Protocol

import cloudpickle
import numpy as np

from fuzzsweep.pipeline.execute.batch import Batch, Reply
from fuzzsweep.pipeline.execute.cluster import Cluster
from fuzzsweep.pipeline.execute.sandbox import perform


class Workforce(Protocol):
    def threads(self) -> int:
        """How many batches can run at once just now."""

    def window(self) -> int:
        """How many batches to keep in flight."""

    def submit(self, batch: Batch) -> Future[Any]: ...

    def reply(self, future: Future[Any]) -> Reply | None:
        """A finished future's reply; None if it was lost with its worker."""


class ThisProcess:
    """For a debugger. Nothing guards against a crash or enforces a timeout."""

    def __init__(self) -> None:
        self._worker: Any = None

    def threads(self) -> int:
        return 1

    def window(self) -> int:
        return 1

    def submit(self, batch: Batch) -> Future[Any]:
        from threadpoolctl import threadpool_limits

        from fuzzsweep.pipeline.execute.work import Worker

        self._worker = self._worker or Worker()
        future: Future[Any] = Future()
        python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            with threadpool_limits(1):  # as on a worker, so that sums come out the same
                future.set_result(self._worker.perform(batch))
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002
        return future

    def reply(self, future: Future[Any]) -> Reply | None:
        reply: Reply = future.result()
        return reply


class DaskWorkers:
    def __init__(
        self, cluster: Cluster, client: Any, timeout: float | None, stack: ExitStack
    ) -> None:
        self._cluster, self._client, self._timeout, self._stack = cluster, client, timeout, stack
        self._executor: Any = None
        self._threads, self._counted = 0, -np.inf

    def _start(self) -> None:
        if self._executor is None:
            self._client = self._client or self._stack.enter_context(self._cluster.client())
            self._executor = self._client.get_executor(pure=False)
            self._stack.callback(self._executor.shutdown, wait=False)

    def threads(self) -> int:
        self._start()
        if time.monotonic() - self._counted > 1:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def window(self) -> int:
        return 2 * max(1, self.threads())

    def submit(self, batch: Batch) -> Future[Any]:
        self._start()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a large image, sent once
            future: Future[Any] = self._executor.submit(
                perform, cloudpickle.dumps(batch), self._timeout
            )
        return future

    def reply(self, future: Future[Any]) -> Reply | None:
        from distributed import KilledWorker

        if future.cancelled() or isinstance(future.exception(), KilledWorker):
            return None
        answer = future.result()
        reply = Reply(problem=answer) if isinstance(answer, str) else pickle.loads(answer)
        if isinstance(reply, Exception):
            raise reply
        return reply
