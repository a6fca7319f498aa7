"""Finds the files and arrays that a setting such as `images` or `truth` names."""

import glob
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationInfo

from fuzzsweep.datasets.case import as_argument
from fuzzsweep.datasets.files.signatures import described, start_of
from fuzzsweep.datasets.images import image_argument
from fuzzsweep.datasets.io.formats import SUFFIXES, is_single, stem_of, suffix_of
from fuzzsweep.datasets.io.stored import Given
from fuzzsweep.datasets.settings import SettingError, from_folder, is_array, is_path, listed


class Found(NamedTuple):
    """A file or an array that a setting names."""

    name: str
    given: Given
    entry: int = 0  # the position, in a list, of the pattern that found it
    counted: bool = False  # it is an array, named after its position in a list
    ending: str = ""  # of its name, which the pattern spells out, as `_t1` in `*_t1.nii`
    outright: bool = False  # it is given by itself, not found by a pattern or under a name
    is_named: bool = False  # by the key of a mapping

    def __str__(self) -> str:
        return str(self.given) if isinstance(self.given, Path) else repr(self.name)


def paths_of(files: Iterable[Found]) -> set[Path]:
    return {file.given for file in files if isinstance(file.given, Path)}


def without(files: Iterable[Found], paths: set[Path]) -> list[Found]:
    return [file for file in files if not (isinstance(file.given, Path) and file.given in paths)]


def check_distinct(files: Iterable[Found], key: str) -> None:
    """Refuse two files of the setting `key` that would give their cases one name."""
    by_name: dict[str, Found] = {}
    for file in files:
        if file.name in by_name:
            first = by_name[file.name]
            raise SettingError(f"Both {first} and {file} would be the case {file.name!r}.", key)
        by_name[file.name] = file


class FileKind(NamedTuple):
    """How to recognise and name one kind of file: images, tables or labels."""

    noun: str
    stem: Callable[[Path], str]
    among: Callable[[list[Path]], list[Path]]  # those of a folder's files that are of this kind
    by_extension: bool = False  # a glob finds no others either, since they could not be read


def _images_among(found: list[Path]) -> list[Path]:
    folders = {each for each in found if each.is_dir()}  # zarr, whose groups may nest
    files = [each for each in found if suffix_of(each) or each in folders]
    return [each for each in files if folders.isdisjoint(each.parents)]


_IMAGES = FileKind(f"image ({', '.join(sorted(SUFFIXES))})", stem_of, _images_among, True)


def matches(pattern: Path, info: ValidationInfo, kind: FileKind = _IMAGES) -> Iterator[Found]:
    """The files at a path, in a folder or under a glob, named by the parts that have wildcards."""
    if is_single(path := from_folder(pattern, info)):
        yield Found(kind.stem(path), path, outright=True)
        return
    parts = ("*",) if path.is_dir() else pattern.expanduser().parts
    wild = [bool(re.search(r"[*?[]", part)) for part in parts]
    if not any(wild):
        raise ValueError(f"There is no file or folder {path}.")
    # Folders above the first wildcard are taken literally, brackets and all.
    first = wild.index(True)
    root = path if path.is_dir() else from_folder(Path(*parts[:first]), info)
    any_case = re.sub(
        r"(?<=\.)(?i:nii\.gz|ome\.[a-z]+|[a-z]+)$",
        lambda suffix: "".join(f"[{c.lower()}{c.upper()}]" for c in suffix[0]),
        "/".join(parts[first:]),
    )
    # Unlike Path.glob, this leaves out hidden files, such as macOS's ._photo.png.
    matched = sorted(glob.glob(any_case, root_dir=root, recursive=True))  # noqa: PTH207
    found = [Path(each) for each in matched if is_single(root / each)]
    files = found
    if kind.by_extension or parts[-1] in ("*", "**"):
        files = [each.relative_to(root) for each in kind.among([root / each for each in found])]
    if not files:
        message = f"Found no {kind.noun} at {path}."
        if found:
            what = described(start_of(root / found[0])) or "of another type"
            message += f" The file {found[0]} is {what}."
        elif matched:
            message += f" It holds only folders, such as {matched[0]}; `**` descends into them."
        raise ValueError(message)
    ending = re.split(r"[*?\]]", kind.stem(Path(parts[-1])))[-1] if wild[-1] else ""
    for file in files:
        words = (*file.parts[:-1], kind.stem(file))
        if "**" not in parts:
            words = tuple(word for word, kept in zip(words, wild[first:], strict=True) if kept)
        yield Found("-".join(words), root / file, ending=ending)


def find_given(written: Any, info: ValidationInfo) -> list[Found]:
    """From a file, a folder, a glob or an array; a list of those; or a mapping from names."""
    found = []
    argument = image_argument if info.field_name in ("images", "channels") else as_argument
    if isinstance(written, Mapping):
        for name, each in written.items():
            given = from_folder(Path(each), info) if is_path(each) else argument(each)
            found.append(Found(str(name), given))
    else:
        for entry, each in enumerate(listed(written)):
            if is_path(each):
                found += [file._replace(entry=entry) for file in matches(Path(each), info)]
            elif is_array(each):
                name = f"image-{entry + 1}"
                found.append(Found(name, argument(each), counted=True, outright=True))
            else:
                raise ValueError(
                    f"Expected a file, a folder, a glob or an array, not {each!r:.80}."
                )
    return [file._replace(name=unicodedata.normalize("NFC", file.name)) for file in found]
