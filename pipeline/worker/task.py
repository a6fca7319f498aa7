"""The Dask task. It hands a batch to a sandbox, and again to a new one if that dies."""

import pickle
import threading
from collections import Counter
from concurrent.futures import CancelledError
from typing import Any

from fuzzsweep.pipeline.worker.devices import visible_devices
from fuzzsweep.pipeline.worker.sandbox_handle import Allotment, Death
from fuzzsweep.pipeline.worker.sandbox_pool import STARTS, Sandboxes

_EXTENDING = threading.Lock()


def _sandboxes() -> Sandboxes:
    from distributed import get_worker

    worker = get_worker()
    with _EXTENDING:
        if Sandboxes.__name__ not in worker.extensions:
            threads = worker.state.nthreads
            sandboxes = Sandboxes(threads, (worker.memory_manager.memory_limit or 0) // threads)
            # A new dict, because the worker's heartbeat may be looping over the old one.
            worker.extensions = worker.extensions | {Sandboxes.__name__: sandboxes}
    return worker.extensions[Sandboxes.__name__]  # type: ignore[no-any-return]


def capacity(dask_worker: Any) -> Allotment:
    """All that a worker has. `Client.run` passes the argument of this name."""
    return Allotment(dask_worker.state.nthreads, visible_devices())


def perform(
    run: bytes,
    slot: str,
    allotment: bytes,
    batch: bytes | None,
    timeout: float | None,
    *upstream: bytes,
) -> bytes:
    """Turn a pickled `Batch` into a pickled `Reply`, an error, or None if the worker is closing.

    `upstream` holds the answers of the tasks that this one depends on. A step that keeps killing
    its sandbox fails with the cause, and the rest of the batch goes on. Without a batch, this only
    makes the environment check.
    """
    deaths: Counter[tuple[str, int]] = Counter()
    crashes: dict[str, str] = {}
    last_words: dict[str, str] = {}
    try:
        while True:
            request = batch and (batch, upstream, crashes, last_words)
            answer = _sandboxes().ask(run, slot, pickle.loads(allotment), request, timeout)
            if not isinstance(answer, Death):
                return answer
            step, cause, retries, output = answer
            deaths[step, retries] += 1
            if step and step not in crashes and deaths[step, retries] > retries:
                crashes[step], last_words[step] = cause, output
            elif deaths[step, retries] >= STARTS:
                raise OSError(f"A worker keeps dying between fits. {cause.rstrip('.')}")
    except CancelledError:
        return pickle.dumps(None)
    except OSError as error:
        return pickle.dumps(error)
