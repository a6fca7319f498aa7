"""The folder that a user moves or copies as a whole, and within which paths are relative."""

import os
from pathlib import Path, PurePath
from typing import NamedTuple


class Project(NamedTuple):
    folder: PurePath  # the sweep's
    root: PurePath  # that folder, or one above it
    is_spelt_out: bool = False  # in the code, which then goes on reading there when it is copied

    @classmethod
    def around(cls, folder: Path, named: str = "") -> "Project":
        """The project that a sweep's folder lies in.

        A file that is named as ../methods/mine.py shows that the project begins further up.
        """
        above = [part for part in PurePath(os.path.normpath(named)).parts if part == ".."]
        folder = Path(os.path.normpath(folder.absolute()))
        return cls(PurePath(folder), PurePath(os.path.normpath(folder.joinpath(*above))))

    def place(self, path: PurePath) -> str | None:
        """The way from the sweep's folder to a path, if that lies in the project."""
        if not path.is_relative_to(self.root):
            return None
        return PurePath(os.path.relpath(path, self.folder)).as_posix()

    def is_named_in(self, text: str) -> bool:
        """Whether a text holds the project's path, with either slash, escaped or not."""
        return self.root.as_posix() in text.replace("\\\\", "/").replace("\\", "/")
