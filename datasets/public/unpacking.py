"""Unpacks a downloaded archive with pooch, once it is known to stay within its folder.

Before Python 3.12, pooch extracts a tar file with no filter: names and links may lead anywhere.
"""

import os
import tarfile
import zipfile
from pathlib import Path, PureWindowsPath

import pooch

MAX_UNPACKED = 2 << 30  # bytes


def _leads_out(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both separators, and drives
    return bool(path.anchor) or ".." in path.parts


def _checked_size(archive: Path) -> int:
    """A tar file's unpacked size. Refuses any name or link that leads up, and so could lead out."""
    with tarfile.open(archive) as tar:
        members = tar.getmembers()
        while tar.fileobj.read(1 << 20):  # gzip checks its sum only at the end
            pass
    for member in members:
        if _leads_out(member.name) or _leads_out(member.linkname):
            raise ValueError(f"its entry {member.name!r} may lead out of its folder")
        if member.isdev() or member.size < 0:
            raise ValueError(f"its entry {member.name!r} is no ordinary file")
    return sum(member.size for member in members)


def _reset_modes(folder: Path) -> None:
    """Replace a tar file's permissions, which may make a folder immovable or a file setuid."""
    mode = folder.parent.stat().st_mode & 0o777  # as the user's umask made it
    folder.chmod(mode)
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            if not (path := Path(parent, name)).is_symlink():
                path.chmod(mode if path.is_dir() else mode & 0o666)


def unpack(archive: Path) -> Path:
    """Unpack a zip or tar file into a new folder beside it, and return that folder."""
    if zipfile.is_zipfile(archive):  # zipfile itself keeps names within the folder
        with zipfile.ZipFile(archive) as zipped:
            size, processor = sum(each.file_size for each in zipped.infolist()), pooch.Unzip
    elif tarfile.is_tarfile(archive):
        size, processor = _checked_size(archive), pooch.Untar
    else:
        raise ValueError("it is neither a zip nor a tar file")
    if size > MAX_UNPACKED:
        raise ValueError(f"it unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED:,}")
    processor(extract_dir="unpacked")(str(archive), "download", None)
    folder = archive.with_name("unpacked")
    _reset_modes(folder)
    return folder
