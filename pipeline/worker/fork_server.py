"""Starts sandboxes on Linux by forking a process that has imported all that they need.

A sandbox then starts in milliseconds instead of a second or two, and shares its libraries' memory
with the others. The server runs none of the user's code, so each sandbox starts clean.
multiprocessing's fork server cannot do this: Dask's workers are daemons, which it refuses.
"""

import gc
import os
import select
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

from fuzzsweep.pipeline.worker import sandbox
from fuzzsweep.pipeline.worker.process_group import python_command

_NUMBER = struct.Struct("i")  # the server sends a child's process id, and later its exit status


class Forked:
    """A sandbox that the server has forked, with what we need of `subprocess.Popen`."""

    def __init__(self, server: socket.socket) -> None:
        requests, replies, status = os.pipe(), os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")
        self._status = os.fdopen(status[0], "rb", buffering=0)
        theirs = [requests[0], replies[1], status[1]]
        try:
            socket.send_fds(server, [b"+"], theirs)
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        if len(answer := self._status.read(_NUMBER.size)) < _NUMBER.size:
            raise ConnectionError("The fork server has ended.")
        self.pid: int = _NUMBER.unpack(answer)[0]
        self.returncode: int | None = None

    def wait(self, timeout: float | None = None) -> int | None:
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._status, select.POLLIN)
            if waiting.poll(None if timeout is None else 1000 * timeout):
                with self._status:
                    answer = self._status.read(_NUMBER.size)  # none if it died with the server
                self.returncode = _NUMBER.unpack(answer)[0] if answer else -signal.SIGKILL
        return self.returncode

    def poll(self) -> int | None:
        return self.wait(0)


class ForkServer:
    """`preload` names modules to import beside those that every batch needs."""

    def __init__(self, environment: dict[str, str], *preload: str) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                python_command(__name__, *preload),
                stdin=theirs.fileno(),
                stdout=2,
                env=environment,
                process_group=0,
            )

    def fork(self) -> Forked:
        """Waits until the server has finished importing."""
        return Forked(self._socket)

    def close(self) -> None:
        self._socket.close()
        self.process.kill()
        self.process.wait()


def _become_sandbox(requests: int, replies: int, others: list[int]) -> None:
    try:
        os.setpgid(0, 0)
        os.dup2(requests, 0)
        os.dup2(replies, 1)
        for descriptor in (requests, replies, *others):
            os.close(descriptor)
        sandbox.main()
    finally:
        os._exit(1)


def _tell(descriptor: int, number: int) -> None:
    with suppress(BrokenPipeError):
        os.write(descriptor, _NUMBER.pack(number))


def main(*preload: str) -> None:
    """Fork a sandbox for each request on standard input, which is a socket."""
    sandbox.follow_parent()
    gc.disable()  # a collection would touch, and so copy, every shared page
    with suppress(Exception):  # each sandbox will try again, and report the cause
        sandbox.import_worker()
        for module in preload:
            import_module(module)
    gc.freeze()
    gc.enable()
    parent, children = socket.socket(fileno=0), dict[int, int]()
    while True:
        if select.select([parent], [], [], 0.05 if children else None)[0]:
            descriptors = socket.recv_fds(parent, 1, 3)[1]
            if not descriptors:
                sys.exit()
            requests, replies, status = descriptors
            if (pid := os.fork()) == 0:
                _become_sandbox(requests, replies, [status, *children.values()])
            with suppress(OSError):
                os.setpgid(pid, pid)  # both do, so that the group exists once the id is known
            os.close(requests)
            os.close(replies)
            children[pid] = status
            _tell(status, pid)
        while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = children.pop(ended[0])
            _tell(status, os.waitstatus_to_exitcode(ended[1]))
            os.close(status)
