"""Names an installed package by its version and its files, without importing it."""

import base64
import csv
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution, PackageNotFoundError, requires
from importlib.util import find_spec
from pathlib import Path

from fuzzsweep.sweeps.code.hashes import file_hash, short_hash

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PACKAGE_FOLDERS = re.compile(r"[/\\](site|dist)-packages([/\\]|$)")


def is_installed(file: Path | str) -> bool:
    """Whether a file belongs to Python or to a third party's package."""
    return bool(_PACKAGE_FOLDERS.search(str(file))) or Path(file).is_relative_to(_STANDARD_LIBRARY)


def _places(package: str) -> list[Path]:
    """The folders of a third party's package, or its one file."""
    if package not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):
            if spec := find_spec(package):
                places = spec.submodule_search_locations or [spec.origin or ""]
                return [Path(each) for each in places if is_installed(each)]
    return []


def _records(package: str) -> Iterator[Path]:
    """The lists of files of the distributions that provide a package.

    `importlib.metadata.packages_distributions` would parse every list, which takes a second.
    """
    for place in _places(package):
        start = f"\n{place.name}{'/' if place.is_dir() else ','}".encode()
        for record in sorted(place.parent.glob("*.dist-info/RECORD")):
            if start in b"\n" + record.read_bytes():
                yield record
        for names in sorted(place.parent.glob("*.egg-info/top_level.txt")):  # as Debian has them
            if package in names.read_text(encoding="utf-8").split():
                yield names


@cache
def versions(package: str) -> dict[str, str]:
    """The distributions that provide a package, with their versions."""
    found = (Distribution.at(record.parent).metadata for record in _records(package))
    return {each["Name"]: each["Version"] for each in found}


@cache
def is_built_here(package: str) -> bool:
    """Whether it came from a folder or a repository, and is thus likely to be the user's own."""
    record = next(_records(package), None)
    if record is None:
        return bool(_places(package))
    distribution = Distribution.at(record.parent)
    from_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
    return distribution.read_text("direct_url.json") is not None and not from_conda


def _normalised(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


@cache
def is_common_library(package: str) -> bool:
    """Whether the built-in methods stand on it too, so that its version is only recorded."""
    with suppress(PackageNotFoundError):
        ours = {_normalised(each) for each in requires("fuzzsweep") or () if "extra" not in each}
        return any(_normalised(name) in ours for name in versions(package))
    return False


def _hashes(package: str) -> Iterator[tuple[str, str]]:
    """The name and the hash of each of a package's files.

    Of a release only the Python files count, since its binaries differ between machines.
    """
    ending = "" if is_built_here(package) else ".py"
    places = _places(package)
    records = [each for each in _records(package) if each.name == "RECORD"]
    if not records:
        for place in places:
            for file in place.rglob(f"*{ending}") if place.is_dir() else [place]:
                if file.is_file() and "__pycache__" not in file.parts:
                    yield file.relative_to(place.parent).as_posix(), file_hash(file)
    for record in records:
        installed_at = record.stat().st_mtime
        for name, listed, _ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
            if name.endswith(ending) and listed and name.startswith(places[0].name):
                file = record.parents[1] / name
                with suppress(FileNotFoundError):
                    if listed.startswith("sha256=") and file.stat().st_mtime <= installed_at:
                        yield name, base64.urlsafe_b64decode(listed[7:] + "=").hex()
                    else:
                        yield name, file_hash(file)


@cache
def _on_disk(package: str) -> str:
    if not _places(package):
        return ""
    content = short_hash(repr(sorted(_hashes(package))).encode())
    return " ".join([*versions(package).values(), f"({content})"])


_AS_IMPORTED: dict[str, str] = {}


def release_of(package: str) -> str:
    """Its version and a hash of its files; empty for Python's own modules and for absent ones."""
    release = _on_disk(package)
    if package not in sys.modules:
        _AS_IMPORTED[package] = release
    if _AS_IMPORTED.setdefault(package, release) != release:
        raise ValueError(
            f"The package {package} has changed since this process imported it. Restart Python."
        )
    return release


def forget_packages() -> None:
    """Look at the disk again when next asked."""
    for cached in (versions, is_built_here, _on_disk):
        cached.cache_clear()
