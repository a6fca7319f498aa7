"""Runs batches in a child process of the Dask worker, and watches it.

A fit that segfaults, hangs or exhausts memory takes only the child with it, and the worker knows
which fit it was. Dask itself could only report that some task's worker had died, and needs a nanny
to survive that at all.
"""

import ctypes
import faulthandler
import mmap
import os
import pickle
import queue
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from fuzzsweep.pipeline.execute.admission import (
    Refused,
    check_plugins,
    check_terms,
    installation,
)
from fuzzsweep.pipeline.execute.family import Family, outgrows

_EXTENDING = threading.Lock()
_POLL = 0.1
_IDLE = 60.0  # the child leaves after this long without work
_STARTS = 10  # that may end in death before a worker is refused
_MET = pickle.dumps(None)  # the answer to terms that are met
_SLOT = struct.Struct("qq")  # the running fit's position, and how many announcements came before
_START = (
    "import os, pickle, sys; pipe = os.fdopen(os.dup(0), 'rb'); sys.path[:] = pickle.load(pipe); "
    "import {0}; {0}.serve(pipe)"
)
_ONE_THREAD = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "OPENCV_FOR")]
# Dask makes glibc hand memory back at once, which turns each fit's arrays into page faults.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


def _relay(pipe: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    """Queue each message, and None when the other side has gone."""
    with suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
        while True:
            messages.put(pickle.load(pipe))
    messages.put(None)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve(pipe: IO[bytes]) -> None:
    """The child's main function. Requests come through `pipe`, a copy of standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    if sys.platform != "win32":  # we print from the terminal's background
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    if sys.platform == "linux":  # die with the worker even while a fit holds the GIL
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a method prints must not enter the replies
    sys.stdout = sys.stderr  # which holds back no line, and refuses no character
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or a fit could read the requests
    shared = open(pickle.load(pipe), "r+b")  # noqa: PTH123, SIM115
    with suppress(OSError):  # so that a killed worker leaves no file
        Path(shared.name).unlink()
    slot = mmap.mmap(shared.fileno(), _SLOT.size)
    shared.seek(_SLOT.size)
    faulthandler.enable(shared, all_threads=False)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        _relay(pipe, requests)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()

    installation()  # of the code that is about to be imported
    try:
        from fuzzsweep.pipeline.execute.work import Worker
    except Exception as error:
        cause = f"it cannot run fuzzsweep ({type(error).__name__}: {error})."
        _send(replies, pickle.dumps(Refused(cause)))
        os._exit(0)

    announcements = iter(range(2**63 - 1))
    worker = Worker(lambda position: _SLOT.pack_into(slot, 0, position, next(announcements)))
    with suppress(queue.Empty):
        while request := requests.get(timeout=_IDLE):
            reply: Any = None
            try:
                if isinstance(request, bytes):
                    check_terms(pickle.loads(request))
                else:
                    check_plugins(batch := pickle.loads(request[0]))
                    reply = worker.perform(batch, request[1])
            except Exception as error:
                reply = error
            _send(replies, pickle.dumps(reply))
    os._exit(0)


class Death(NamedTuple):
    position: int  # of the fit that was running; negative if none was
    cause: str
    proof: int  # how often it must happen before the fit is blamed


class Sandbox:
    def __init__(self) -> None:
        self._shared = tempfile.NamedTemporaryFile(delete=False, buffering=0)  # noqa: SIM115
        self._shared.write(_SLOT.pack(-1, 0))
        self._slot = mmap.mmap(self._shared.fileno(), _SLOT.size)
        self._family = Family(
            ["-P", "-c", _START.format(__name__)],
            os.environ | dict.fromkeys(_ONE_THREAD, "1") | _MALLOC | {"PYTHONHASHSEED": "0"},
        )
        self._child = self._family.head
        self.terms = b""  # that it has been found to meet
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(
            target=_relay, args=(self._child.stdout, self._replies), daemon=True
        ).start()
        self._tell(sys.path)
        self._tell(self._shared.name)

    def _tell(self, message: Any) -> None:
        assert self._child.stdin is not None
        with suppress(OSError):  # a dead child is noticed when its reply is due
            _send(self._child.stdin, message)

    def _running(self) -> tuple[int, int]:
        return _SLOT.unpack(self._slot)

    def kill(self) -> None:
        """From any thread; with whatever processes its fits have started."""
        self._family.kill()

    def end(self) -> tuple[int, str]:
        """Make sure that the child is gone; return its last position and its dying words."""
        self.kill()
        self._child.wait()
        self._shared.seek(_SLOT.size)
        position, words = self._running()[0], self._shared.read().decode(errors="replace")
        self._slot.close()
        self._shared.close()
        with suppress(OSError):  # gone already; or, on Windows, still open in a dying process
            Path(self._shared.name).unlink()
        return position, words

    def _crash(self) -> Death:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        (position, words), status = self.end(), self._child.returncode
        name = (
            signal.Signals(-status).name if -status in signal.Signals.__members__.values() else ""
        )
        if name in ("SIGKILL", "SIGTERM"):  # far more often someone else's doing than the fit's
            return Death(
                position, f"The worker was killed by {name}, perhaps for lack of memory.", 5
            )
        if status >= 0xC0000000:  # an exception code of Windows
            name = f"0x{status:X}"
        how = f"crashed with {name}" if name else f"exited with status {status}"
        return Death(position, f"{words.partition('Extension modules')[0]}The worker {how}.", 2)

    def ask(self, request: Any, timeout: float | None, memory: int | None) -> bytes | Death:
        self._tell(request)
        running, since = self._running(), time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self._replies.get(timeout=_POLL) or self._crash()
            if self._child.poll() is not None:
                self.kill()  # a process that it forked would hold the pipe open for ever
            elif (now := self._running()) != running:
                running, since = now, time.monotonic()
            elif timeout and now[0] >= 0 and time.monotonic() - since > timeout:
                self.end()
                return Death(now[0], f"Timed out: stopped at the timeout of {timeout:g} s.", 1)
            if memory and outgrows(self._family, memory):
                cause = f"Out of memory: stopped past the worker's limit of {memory / 1e9:.2g} GB."
                return Death(self.end()[0], cause, 2)


class Sandboxes:
    """Those of one Dask worker, one for each busy thread. `memory` is the limit of each."""

    def __init__(self, memory: int | None) -> None:
        self.memory = memory
        self._idle: list[Sandbox] = []
        self._busy: set[Sandbox] = set()
        self._lock, self._closed = threading.Lock(), False

    def prepare(self, count: int) -> None:
        self._idle += [Sandbox() for _ in range(count)]

    def _take(self, *, new: bool) -> Sandbox:
        with self._lock:
            if self._closed:
                raise CancelledError  # the worker is closing, so the batch is lost
            sandbox = self._idle.pop() if self._idle and not new else Sandbox()
            self._busy.add(sandbox)
            return sandbox

    def ask(self, terms: bytes, request: Any, timeout: float | None) -> bytes | Death:
        """Put the request, if there is one, to a sandbox that meets the terms."""
        for attempt in range(_STARTS):
            sandbox = self._take(new=attempt > 0)
            answer = _MET if sandbox.terms == terms else sandbox.ask(terms, None, self.memory)
            if met := answer == _MET:
                sandbox.terms = terms
                answer = sandbox.ask(request, timeout, self.memory) if request else _MET
            with self._lock:
                self._busy.remove(sandbox)
                if (alive := not isinstance(answer, Death)) and met and not self._closed:
                    self._idle.append(sandbox)
                elif alive:
                    sandbox.end()
            # One that was waiting may have started before an upgrade: a new one has the last word.
            if met or (alive and attempt > 0):
                return answer
        assert isinstance(answer, Death)
        return pickle.dumps(Refused(f"it cannot start a process for fits. {answer.cause}"))

    def close(self) -> None:
        """Dask calls this when the worker closes."""
        with self._lock:
            self._closed = True
            for sandbox in self._busy:
                sandbox.kill()
            while self._idle:
                self._idle.pop().end()


def perform(worker: Any, terms: bytes, payload: bytes | None, timeout: float | None) -> bytes | str:
    """The Dask task: a pickled `Batch` to a pickled `Reply` or error, or to why no fit could start.

    Without a batch, it only checks the pickled `Terms`.
    """
    with _EXTENDING:
        if Sandboxes.__name__ not in worker.extensions:  # a new dict: the heartbeat loops over it
            memory = (worker.memory_manager.memory_limit or 0) // worker.state.nthreads
            worker.extensions = worker.extensions | {Sandboxes.__name__: Sandboxes(memory)}
    sandboxes = worker.extensions[Sandboxes.__name__]
    deaths: Counter[tuple[int, int]] = Counter()
    doomed = None
    while True:
        try:
            answer = sandboxes.ask(terms, payload and (payload, doomed), timeout)
        except CancelledError:
            return pickle.dumps(None)
        except OSError as error:
            return pickle.dumps(error)
        if not isinstance(answer, Death):
            return answer  # type: ignore[no-any-return]
        position, cause, proof = answer
        deaths[position, proof] += 1
        if deaths[position, proof] >= (proof if position >= 0 else 2 * proof):
            if position < 0:
                return cause
            doomed = (position, cause)
