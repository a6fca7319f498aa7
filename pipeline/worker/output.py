"""Captures what each fit prints, logs or warns, so that it is kept with the fit."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import IO, Any, Protocol

_KEPT = 2000  # bytes at each end of a fit's output
_OUR_LEVEL = logging.INFO - 1  # unlike INFO itself, no user's code has set it


def ends_of(file: IO[bytes]) -> str:
    """Read the beginning and the end of a file, and empty it."""
    size = file.seek(0, os.SEEK_END)
    if not size:
        return ""
    file.seek(0)
    content = file.read(2 * _KEPT)
    if size > 2 * _KEPT:
        file.seek(size - _KEPT)
        content = b"%b\n[%d bytes left out]\n%b" % (content[:_KEPT], size - 2 * _KEPT, file.read())
    file.seek(0)
    file.truncate()
    return content.decode(errors="replace")


class Capture(Protocol):
    """Gets standard output and standard error into a file."""

    file: IO[bytes]

    def redirected(self) -> Any:
        """A context manager."""

    def show(self, text: str) -> None:
        """Let the user see what was captured outside any fit."""


class Descriptors:
    """A sandbox's capture, which also gets what compiled code and child processes write.

    The file is the worker's, which reads a fit's last words from it after a crash.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._stderr = os.dup(2)

    @contextmanager
    def redirected(self) -> Iterator[None]:
        for descriptor in (1, 2):
            os.dup2(self.file.fileno(), descriptor)
        try:
            yield
        finally:
            for descriptor in (1, 2):
                os.dup2(self._stderr, descriptor)

    def show(self, text: str) -> None:
        os.write(self._stderr, text.encode())


class _Tee:
    def __init__(self, stream: Any, file: IO[bytes]) -> None:
        self._stream, self._file, self.is_copying = stream, file, False

    def write(self, text: str) -> Any:
        if self.is_copying:
            self._file.write(text.encode(errors="backslashreplace"))
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Streams:
    """The capture of a run without workers. What is printed still shows, as a debugger needs."""

    def __init__(self) -> None:
        self.file: IO[bytes] = io.BytesIO()
        self._out: Any = _Tee(sys.stdout, self.file)
        self._err: Any = _Tee(sys.stderr, self.file)

    @contextmanager
    def redirected(self) -> Iterator[None]:
        self._out.is_copying = self._err.is_copying = True
        try:
            with redirect_stdout(self._out), redirect_stderr(self._err):
                yield
        finally:  # a logging handler that a fit has made goes on writing to them
            self._out.is_copying = self._err.is_copying = False

    def show(self, text: str) -> None:
        """It has been shown already."""


class Output:
    """The warnings of a batch, and what each of its fits has printed, logged and warned."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._filters: list[Any] | None = None  # with those that the user's code has added
        self._of_batch: dict[str, None] = {}
        self._of_fit: set[str] | None = None
        self._sets_level = False  # from a bare root logger on, until the user's code sets one

    def write(self, text: str) -> None:
        self._capture.file.write(text.encode(errors="backslashreplace"))

    def _on_warning(self, message: Warning | str, category: type[Warning], *_: Any) -> None:
        self._of_batch[str(message).encode(errors="backslashreplace").decode()] = None
        line = f"{category.__name__}: {message}\n"
        if self._of_fit is not None and line not in self._of_fit:
            self._of_fit.add(line)
            self.write(line)

    @contextmanager
    def collecting_warnings(self) -> Iterator[dict[str, None]]:
        """Yield the texts of the warnings, as they come, instead of showing them."""
        self._of_batch = {}
        with warnings.catch_warnings():
            if self._filters is None:
                warnings.filterwarnings("ignore", "Collapsed: ")  # rows say so
                warnings.simplefilter("always", append=True)  # or only the first fit would have it
            else:
                warnings.filters = self._filters
            warnings.showwarning = self._on_warning  # type: ignore[assignment]
            try:
                yield self._of_batch
            finally:
                self._filters = list(warnings.filters)

    @contextmanager
    def _logging(self) -> Iterator[None]:
        """Capture log records once each, and from INFO up unless the user has set logging up.

        A handler of ours on a bare root logger would make the user's `basicConfig` do nothing.
        """
        root, last_resort = logging.getLogger(), logging.lastResort or logging.NullHandler()
        levels, ours = (root.level, last_resort.level), logging.StreamHandler(self)
        streams = [getattr(handler, "stream", None) for handler in root.handlers]
        self._sets_level |= not streams
        if self._sets_level and root.level > logging.INFO:
            root.setLevel(_OUR_LEVEL)
        if not streams:
            last_resort.setLevel(logging.INFO)
        elif sys.stdout not in streams and sys.stderr not in streams:
            root.addHandler(ours)
        try:
            yield
        finally:
            root.removeHandler(ours)
            last_resort.setLevel(levels[1])
            if root.level == _OUR_LEVEL:
                root.setLevel(levels[0])
            else:
                self._sets_level = False

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """Around a batch of fits."""
        with self._capture.redirected(), self._logging():
            yield
        self._of_fit = None

    def begin_fit(self) -> None:
        """What came before, from an import or an extractor, is no fit's own."""
        self._of_fit = set()
        if text := ends_of(self._capture.file):
            self._capture.show(text)

    def end_fit(self) -> str:
        self._of_fit = None
        return ends_of(self._capture.file)
