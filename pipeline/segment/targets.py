"""Names the files that the command writes, and refuses to write over a user's own."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fuzzsweep.datasets.io.formats import is_single, stem_of, suffix_of
from fuzzsweep.datasets.io.writers import WRITABLE, is_ours
from fuzzsweep.sweeps.file_names import folded

LABELS = WRITABLE
FLOATS = tuple(suffix for suffix in WRITABLE if suffix != ".png")  # memberships and fields
OVERLAY = (".png",)
_USUAL = (".png", ".npy", ".nii.gz", ".tif", ".ome.tif", ".ome.zarr", ".mat")


def check_inputs(inputs: Sequence[Path]) -> None:
    for path in inputs:
        if path.is_dir() and not is_single(path):
            raise ValueError(f"{path} is a folder. Name its images, as in {path / '*.png'}.")
        if not path.exists():
            raise ValueError(f"There is no file {path}.")


def targets(
    images: Sequence[Path],
    out: Path | None,
    suffixes: tuple[str, ...],
    suffix_for: Callable[[Path], str],
) -> list[Path | None]:
    """A file for each image. `out` is that file, or a folder where each has its own format."""
    if out is None:
        return [None] * len(images)
    if not out.suffix or (out.is_dir() and out.suffix.lower() != ".zarr"):
        own = [suffix if (suffix := suffix_for(i)) in suffixes else suffixes[0] for i in images]
        files = [out / (stem_of(image) + s) for image, s in zip(images, own, strict=True)]
        for file in files:  # masks are named after their images too
            if file.exists() and not is_ours(file):
                raise ValueError(
                    f"{file} is not marked as ours, and is never overwritten. Use another folder."
                )
        return list(files)
    if len(images) > 1:
        raise ValueError(f"Several images need a folder, not the file {out}.")
    if suffix_of(out).lower() not in suffixes:
        usual = ", ".join(suffix for suffix in _USUAL if suffix in suffixes)
        raise ValueError(f"{out} must end in {usual}, or be a folder.")
    return [out]


def _identity(path: Path) -> object:
    number = path.exists() and path.stat().st_ino  # 0 on some drives of Windows
    return (path.stat().st_dev, number) if number else folded(path.resolve())


def check_apart(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """No output may be an input or another output. Nor may it hold one, or lie in one, as zarr."""
    taken = dict.fromkeys(map(_identity, inputs), "an input, and is never overwritten")
    holders = {_identity(folder) for path in inputs for folder in path.resolve().parents}
    for path in outputs:
        if _identity(path) in taken:
            raise ValueError(f"{path} is {taken[_identity(path)]}. Choose another output.")
        if _identity(path) in holders:
            raise ValueError(f"{path} holds an input, and is never overwritten.")
        taken[_identity(path)] = "an output that would be written twice"
    for path in outputs:
        for folder in path.resolve().parents:
            if _identity(folder) in taken:
                raise ValueError(f"{path} lies in {folder}, which is {taken[_identity(folder)]}.")
