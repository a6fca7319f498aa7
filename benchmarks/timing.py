"""Clocks that all the benchmarks share."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil


def best_times(*calls, repeats=5, clock=time.process_time):
    """The least time of each call, taking turns."""
    times = np.empty((repeats, len(calls)))
    for repeat, which in np.ndindex(times.shape):
        start = clock()
        calls[which]()
        times[repeat, which] = clock() - start
    return times.min(axis=0)


class Timed(NamedTuple):
    seconds: float
    own_bytes: int  # the peak of the command's own process
    child_bytes: int  # the highest peak among its descendants
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def _peak(process):
    """The high-water mark that Linux keeps, so that no spike falls between two looks."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def timed_python(*arguments, cwd=None, python=sys.executable):
    """Wall time and memory of a fresh interpreter."""
    start, peaks = time.perf_counter(), {}
    line = [python, *map(str, arguments)]
    process = psutil.Popen(line, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while True:
        with suppress(psutil.Error, OSError):
            for each in (process, *process.children(recursive=True)):
                peaks[each.pid] = max(peaks.get(each.pid, 0), _peak(each.pid))
        with suppress(subprocess.TimeoutExpired):
            output, errors = process.communicate(timeout=0.2)
            break
    seconds = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError(errors)
    return Timed(seconds, peaks.pop(process.pid, 0), max(peaks.values(), default=0), output)


def timed_command(*arguments, cwd=None):
    return timed_python("-m", "fuzzsweep", *arguments, cwd=cwd)


def run_sections(*sections):
    """Those that the command line names, or else all."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n## {section.__doc__}", flush=True)
            section()
