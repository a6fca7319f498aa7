"""This machine, or its share of it within a batch job.

Fits run in sandboxes, which are processes, so the scheduler and the worker need only be threads
of the driver. They talk in memory: there is no port on which another user could submit code.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated

from pydantic import Field

from fuzzsweep.pipeline.clusters.base import (
    LOOPBACK,
    UNLISTED,
    Cluster,
    Pool,
    SchedulerOptions,
    Size,
    connect,
    quietly,
)
from fuzzsweep.pipeline.worker.sandbox_pool import Sandboxes

_ALLOTTED_CORES = ("SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")
_LEAST_MEMORY = 512 << 20  # for a worker, and for the driver
_CONFIG: dict[str, object] = {
    # No dashboard shows these, and they keep the driver awake.
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.worker-ttl": None,  # or five minutes under Ctrl-Z would lose the worker
    "distributed.worker.lifetime.duration": None,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


def _number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def allotted_cores() -> int:
    """Dask knows of affinity and control groups, but not every queue enforces its limits so."""
    from dask.system import CPU_COUNT

    return int(min([CPU_COUNT, *filter(None, map(_number, _ALLOTTED_CORES))]))


def allotted_memory() -> int:
    """In bytes, for all workers together."""
    from distributed.system import MEMORY_LIMIT

    by_core = _number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE")
    megabytes = _number("SLURM_MEM_PER_NODE") or by_core
    memory = min(megabytes << 20, MEMORY_LIMIT) if megabytes else MEMORY_LIMIT
    return int(max(_LEAST_MEMORY, memory - _LEAST_MEMORY))


class Local(Cluster):
    workers: Annotated[int, Field(ge=0)] | None = None
    memory: Size | None = None  # of each worker

    @property
    def in_process(self) -> bool:
        return self.workers == 0

    def share(self) -> tuple[int, int]:
        """The number of workers, and the bytes of each."""
        from dask.utils import parse_bytes

        memory = allotted_memory()
        limit = parse_bytes(self.memory) if self.memory else None
        room_for = memory // (limit or _LEAST_MEMORY)
        workers = self.workers or max(1, min(allotted_cores(), room_for))
        return workers, limit or max(_LEAST_MEMORY, memory // workers)

    @contextmanager
    def start(self) -> Iterator[Pool]:
        with ExitStack() as stack:
            sandboxes = stack.enter_context(closing(Sandboxes()))  # which imports while Dask does

            import dask
            from distributed import Scheduler, SpecCluster, Worker
            from distributed.comm.inproc import global_manager

            sandboxes.threads, sandboxes.memory = self.share()
            # Or Dask looks up the route to a public address, only to name this process. It has no
            # public setting for that, so pyproject.toml bounds its version.
            global_manager._ip = global_manager._ip or LOOPBACK
            stack.enter_context(quietly())
            # LocalCluster cannot keep a worker's HTTP on loopback without starting its dashboard.
            both = {"protocol": "inproc", "dashboard": False, "dashboard_address": UNLISTED}
            worker = both | {
                "nthreads": sandboxes.threads,
                "memory_limit": 0,  # Dask would measure the driver
                "extensions": {Sandboxes.__name__: lambda worker: sandboxes},
            }
            with dask.config.set(SchedulerOptions().config() | _CONFIG):
                cluster = SpecCluster(
                    scheduler={"cls": Scheduler, "options": both},
                    workers={0: {"cls": Worker, "options": worker}},
                )
            stack.enter_context(cluster)
            yield Pool(stack.enter_context(closing(connect(cluster))))
