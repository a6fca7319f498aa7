"""The main function of a sandbox: the child process of a Dask worker in which batches run.

A fit that segfaults, hangs or exhausts memory takes only the sandbox with it, and the worker knows
from shared memory which step it was. Dask itself could only report that some task's worker had
died, and needs a nanny to survive that at all.
"""

import ctypes
import faulthandler
import io
import itertools
import mmap
import os
import pickle
import queue
import signal
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from fuzzsweep.pipeline.worker.environment import Refused, check_environment, installation
from fuzzsweep.pipeline.worker.output import Descriptors

# A count of announcements, whether the timeout applies, and the name of the running step.
ANNOUNCEMENT = struct.Struct("q?119p")


class Greeting(NamedTuple):
    """The first message. A forked sandbox would otherwise keep what its parent started with."""

    shared_file: str  # an announcement, and then the sandbox's traceback if it crashes
    output_file: str  # what the running fit has printed
    environment: dict[str, str]
    directory: str
    path: list[str]


def relay(pipe: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    """Queue each message, and None when the other side has gone."""
    with suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
        while True:
            messages.put(pickle.load(pipe))
    messages.put(None)


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def follow_parent() -> None:
    """Leave Ctrl-C to the driver, and die with the parent even while a fit holds the GIL."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":  # we print from the terminal's background
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


def import_worker() -> Any:
    """Import what every batch needs, and return the class that performs one."""
    installation()  # notes the code that is about to be imported
    import zarr  # noqa: F401

    from fuzzsweep.algorithms.scoring import structure  # noqa: F401
    from fuzzsweep.pipeline.worker.worker import Worker

    return Worker


def main() -> None:
    """Answer the requests on standard input, through standard output, until it is closed."""
    follow_parent()
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or a fit could read the requests
    os.dup2(2, 1)  # what a method prints must not enter the replies
    raw = io.FileIO(2, "w", closefd=False)
    sys.stdout = sys.stderr = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)

    greeting: Greeting = pickle.load(pipe)
    os.environ.clear()
    os.environ.update(greeting.environment)
    os.chdir(greeting.directory)
    sys.path[:] = greeting.path
    shared = Path(greeting.shared_file).open("r+b")  # noqa: SIM115
    output = Path(greeting.output_file).open("a+b", buffering=0)  # noqa: SIM115
    with suppress(OSError):  # so that a killed worker leaves no file
        Path(greeting.shared_file).unlink()
        Path(greeting.output_file).unlink()
    memory, count = mmap.mmap(shared.fileno(), ANNOUNCEMENT.size), itertools.count(1)
    shared.seek(ANNOUNCEMENT.size)
    faulthandler.enable(shared, all_threads=False)

    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        relay(pipe, requests)
        os._exit(0)  # also in the middle of a fit

    def announce(step: str, timed: bool) -> None:
        ANNOUNCEMENT.pack_into(memory, 0, next(count), timed, step.encode())

    threading.Thread(target=listen, daemon=True).start()
    try:
        worker = import_worker()(announce, Descriptors(output))
    except Exception as error:
        cause = f"it cannot run fuzzsweep ({type(error).__name__}: {error})."
        send(replies, pickle.dumps(Refused(cause)))
        os._exit(0)
    while request := requests.get():
        reply: Any = None
        try:
            if isinstance(request, bytes):
                check_environment(pickle.loads(request))
            else:
                batch, upstream, crashes, worker.steps.last_words = request
                failures = (pickle.loads(each) for each in upstream)
                known = [getattr(each, "failures", {}) for each in failures]
                reply = worker.perform(pickle.loads(batch), *known, crashes)
        except Exception as error:
            reply = error
        send(replies, pickle.dumps(reply))
    os._exit(0)
