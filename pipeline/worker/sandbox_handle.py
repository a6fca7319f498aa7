"""The worker's side of one sandbox: asks it, watches its time and memory, and tells how it died."""

import mmap
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.algorithms.needs import Resources
from fuzzsweep.pipeline.worker.devices import VARIABLE, Device
from fuzzsweep.pipeline.worker.output import ends_of
from fuzzsweep.pipeline.worker.process_group import ProcessGroup, outgrows, resident
from fuzzsweep.pipeline.worker.sandbox import ANNOUNCEMENT, Greeting, relay, send

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VECLIB_MAXIMUM_THREADS",
)
# Dask makes glibc hand memory back at once, which turns each fit's arrays into page faults.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


class Allotment(NamedTuple):
    """The threads and devices of a sandbox, or all those of a worker."""

    threads: int = 1
    devices: tuple[Device, ...] = ()

    @property
    def resources(self) -> Resources:
        return Resources(self.threads, len(self.devices))

    def environment(self) -> dict[str, str]:
        ours = dict.fromkeys(_THREAD_LIMITS, str(self.threads)) | {"PYTHONHASHSEED": "0"}
        if self.devices:
            ours[VARIABLE] = ",".join(device.name for device in self.devices)
        return os.environ | _MALLOC | ours


class Death(NamedTuple):
    step: str  # that was running; empty if none was
    cause: str
    retries: int  # before the step is blamed
    output: str  # what the step had printed


class Remains(NamedTuple):
    """What a sandbox leaves behind."""

    step: str
    traceback: str
    output: str

    def death(self, cause: str, retries: int) -> Death:
        return Death(self.step, cause, retries, self.output)


class Sandbox:
    """The worker's handle on one sandbox process."""

    def __init__(self, processes: ProcessGroup, run: bytes, allotment: Allotment) -> None:
        self._processes, self._child, self.allotment = processes, processes.head, allotment
        self.run = run  # the pickled environment check, which no two runs share
        self.slot, self.idle_since = "", 0.0
        self._shared = tempfile.NamedTemporaryFile(delete=False, buffering=0)  # noqa: SIM115
        self._output = tempfile.NamedTemporaryFile(delete=False, buffering=0)  # noqa: SIM115
        self._shared.write(bytes(ANNOUNCEMENT.size))
        self._memory = mmap.mmap(self._shared.fileno(), ANNOUNCEMENT.size)
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(
            target=relay, args=(self._child.stdout, self._replies), daemon=True
        ).start()
        files = self._shared.name, self._output.name
        self._tell(Greeting(*files, allotment.environment(), str(Path.cwd()), sys.path))

    def _tell(self, message: Any) -> None:
        with suppress(OSError):  # a dead child is noticed when its reply is due
            send(self._child.stdin, message)

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    @property
    def nbytes(self) -> int:
        return resident(self._processes)

    def kill(self) -> None:
        """From any thread; with whatever processes its fits have started."""
        self._processes.kill()

    def end(self) -> Remains:
        """Make sure that the child is gone."""
        self.kill()
        self._child.wait()
        self._shared.seek(ANNOUNCEMENT.size)
        step, words = ANNOUNCEMENT.unpack(self._memory)[2], self._shared.read()
        output = ends_of(self._output)
        self._memory.close()
        for file in (self._shared, self._output):
            file.close()
            with suppress(OSError):  # gone already; or, on Windows, still open in a dying process
                Path(file.name).unlink()
        with suppress(OSError):
            self._child.stdin.close()
        return Remains(step.decode(), words.decode(errors="replace"), output)

    def _crash(self) -> Death:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        remains, status = self.end(), self._child.returncode
        name = {-each.value: each.name for each in signal.Signals}.get(status, "")
        if name in ("SIGKILL", "SIGTERM"):  # far more often someone else's doing than the fit's
            return remains.death(f"The worker was killed by {name}, perhaps for lack of memory.", 4)
        if status >= 0xC0000000:  # an exception code of Windows
            name = f"0x{status:X}"
        how = f"crashed with {name}" if name else f"exited with status {status}"
        return remains.death(
            f"{remains.traceback.partition('Extension modules')[0]}The worker {how}.", 1
        )

    def ask(
        self, request: Any, timeout: float | None, memory: int | None, poll_seconds: float
    ) -> bytes | Death:
        """Wait for the reply, and check the step's time and the memory every `poll_seconds`."""
        self._tell(request)
        last, since = 0, time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self._replies.get(timeout=poll_seconds) or self._crash()
            count, timed, _ = ANNOUNCEMENT.unpack(self._memory)
            if not self.is_alive:
                self.kill()  # a process that it forked would hold the pipe open for ever
            elif count != last:
                last, since = count, time.monotonic()
            elif timeout and timed and time.monotonic() - since > timeout:
                cause = f"Timed out: stopped at the timeout of {timeout:g} s."
                return self.end().death(cause, 0)
            if memory and outgrows(self._processes, memory):
                cause = f"Out of memory: stopped past the worker's limit of {memory / 1e9:.2g} GB."
                return self.end().death(cause, 1)
