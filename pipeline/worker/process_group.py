"""A child Python and all the processes that it starts, to be measured and killed as one.

On POSIX systems that is a process group, and on Windows a job object. Neither receives Ctrl-C.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
import weakref
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psutil


def python_command(module: str, *arguments: str) -> list[str]:
    """Calls the module's `main` with these arguments, in a Python with our search path.

    Nothing that it prints is buffered, even from C, so that all is found beside the right fit.
    """
    # As in multiprocessing: on Windows, a venv's python.exe would only launch the real one.
    python = getattr(sys, "_base_executable", "") if sys.platform == "win32" else sys.executable
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {module}; {module}.main(*{arguments!r})"
    return [python, "-P", "-u", "-c", code, *map(str, sys.path)]


def spawn(module: str, environment: dict[str, str]) -> "ProcessGroup":
    """Start the module's `main`, with pipes for its standard input and output."""
    options: dict[str, Any] = {"process_group": 0, "env": environment}
    if sys.platform == "win32":
        environment = environment | {"__PYVENV_LAUNCHER__": sys.executable}
        options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP, "env": environment}
    pipe = subprocess.PIPE
    return ProcessGroup(
        subprocess.Popen(python_command(module), stdin=pipe, stdout=pipe, **options)
    )


if sys.platform == "win32":
    from ctypes.wintypes import HANDLE

    _WINDOWS = ctypes.WinDLL("kernel32", use_last_error=True)
    _WINDOWS.CreateJobObjectW.restype = HANDLE
    _PROCESS_LIST, _EXTENDED_LIMITS = 3, 9
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION with KILL_ON_JOB_CLOSE, so that all die with the worker,
    # and DIE_ON_UNHANDLED_EXCEPTION, so that a crash waits on no dialogue.
    _LIMITS = (ctypes.c_uint32 * 36)(0, 0, 0, 0, 0x2000 | 0x400)

    class ProcessGroup:
        def __init__(self, head: Any) -> None:
            self.head = head
            self._job = job = HANDLE(_WINDOWS.CreateJobObjectW(None, None))
            weakref.finalize(self, _WINDOWS.CloseHandle, job)
            size = ctypes.sizeof(_LIMITS)
            if not (
                _WINDOWS.SetInformationJobObject(job, _EXTENDED_LIMITS, _LIMITS, size)
                and _WINDOWS.AssignProcessToJobObject(job, HANDLE(head._handle))
            ):
                raise ctypes.WinError(ctypes.get_last_error())

        def members(self) -> list[int]:
            listed = (ctypes.c_uint64 * 1024)()  # two 32-bit counts, then the ids
            size = ctypes.sizeof(listed)
            _WINDOWS.QueryInformationJobObject(self._job, _PROCESS_LIST, listed, size, None)
            return listed[1 : 1 + (listed[0] >> 32)]

        def kill(self) -> None:
            _WINDOWS.TerminateJobObject(self._job, 1)

else:

    @lru_cache(maxsize=1)
    def _groups(second: int) -> dict[int, list[int]]:
        """One look a second serves all groups, as a node may have thousands of processes."""
        groups: dict[int, list[int]] = {}
        for pid in psutil.pids():
            with suppress(OSError):
                groups.setdefault(os.getpgid(pid), []).append(pid)
        return groups

    class ProcessGroup:
        def __init__(self, head: Any) -> None:
            """`head` is a `Popen`, or like one, whose process leads its group."""
            self.head = head

        def members(self) -> list[int]:
            return _groups(int(time.monotonic())).get(self.head.pid, [self.head.pid])

        def kill(self) -> None:
            with suppress(OSError):
                os.killpg(self.head.pid, signal.SIGKILL)


def _memory(pid: int, *, unshared: bool) -> int:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if unshared and sys.platform == "linux":  # Windows has no fork, and macOS tells only root
            return int(process.memory_full_info().uss)
        return int(process.memory_info().rss)
    return 0


def resident(group: ProcessGroup) -> int:
    return sum(_memory(pid, unshared=False) for pid in group.members())


def outgrows(group: ProcessGroup, limit: int) -> bool:
    """A forked process counts only for the pages that are its own, which are slow to tell."""
    members = group.members()
    return all(
        sum(_memory(pid, unshared=exact and pid != group.head.pid) for pid in members) > limit
        for exact in (False, True)
    )
