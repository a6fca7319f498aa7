"""Downloads public datasets into the data folder.

Their publishers give no checksums. Each file is instead unpacked or decoded in a hidden folder,
and nothing moves into place until all of them have passed.
"""

import shutil
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.files.pictures import decode
from fuzzsweep.datasets.public.archive import find
from fuzzsweep.datasets.public.tables import TABLES
from fuzzsweep.datasets.settings import data_folder, reading

MAX_UNPACKED = 2 << 30  # bytes


class Part(NamedTuple):
    address: str
    place: str  # under the data folder
    holds: str | None = None  # for an archive, a pattern of the files that its reader needs

    @property
    def file(self) -> str:
        return self.address.rpartition("/")[2]

    def is_in(self, folder: Path) -> bool:
        place = folder / self.place
        return bool(find(place, self.holds)) if self.holds else place.is_file()


class Download(NamedTuple):
    title: str
    terms: str
    citation: str
    parts: tuple[Part, ...]


_BERKELEY = "https://www2.eecs.berkeley.edu/Research/Projects/CS/vision"
_WEIZMANN = "https://www.wisdom.weizmann.ac.il/~vision/Seg_Evaluation_DB/download"
_GITHUB = "https://raw.githubusercontent.com"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_BERKELEY_TERMS = "For non-commercial research and education. Cite the paper."
_MARTIN = "Martin, Fowlkes, Tal and Malik, ICCV 2001"


def _table_address(file: Path) -> str:
    if file.suffix == ".arff":
        repository = "deric/clustering-benchmark/5e0b487a77c51e23c4dfc8bdfee96cb5c0ec1aba"
        return f"{_GITHUB}/{repository}/src/main/resources/datasets/artificial/{file.name}"
    if file.suffix == ".mat":
        repository = "adanjoga/mvmc/85204c05f6f19612c5037e16e0c6a89763f0f57f"
        return f"{_GITHUB}/{repository}/datasets/synthetic/{file.name}"
    return f"{_UCI}/{'statlog/' if file.stem == 'german' else ''}{file.stem}/{file.name}"


DOWNLOADS = {
    "brodatz": Download(
        "Brodatz textures, from Trygve Randen's site",
        "No open licence: the author probably retains the copyright.",
        "Brodatz, Textures: A Photographic Album for Artists and Designers, Dover, 1966",
        tuple(
            Part(f"https://www.ux.uis.no/~tranden/brodatz/D{n}.gif", f"brodatz/D{n}.gif")
            for n in range(1, 113)
            if n != 14  # not among the site's files, by the list that skdata keeps
        ),
    ),
    "bsds500": Download(
        "Berkeley Segmentation Data Set 500",
        _BERKELEY_TERMS,
        f"Arbeláez, Maire, Fowlkes and Malik, IEEE TPAMI 33(5), 2011; {_MARTIN}",
        (Part(f"{_BERKELEY}/grouping/BSR/BSR_bsds500.tgz", "bsds500", "groundTruth/*/*.mat"),),
    ),
    "bsds300": Download(
        "Berkeley Segmentation Data Set 300",
        _BERKELEY_TERMS,
        _MARTIN,
        (
            Part(f"{_BERKELEY}/bsds/BSDS300-images.tgz", "bsds300", "images/*/*.jpg"),
            Part(f"{_BERKELEY}/bsds/BSDS300-human.tgz", "bsds300", "human/*/*/*.seg"),
        ),
    ),
    "weizmann": Download(
        "Weizmann Segmentation Evaluation Database",
        "Published for segmentation research, with no licence: assume all rights reserved.",
        "Alpert, Galun, Basri and Brandt, CVPR 2007",
        (
            Part(f"{_WEIZMANN}/Weizmann_Seg_DB_1obj.ZIP", "weizmann/1obj", "*/human_seg"),
            Part(f"{_WEIZMANN}/Weizmann_Seg_DB_2obj.zip", "weizmann/2obj", "*/human_seg"),
        ),
    ),
    "usc": Download(
        "USC-SIPI textures volume, with its mosaics",
        "Provided for research. The mosaics are made from Brodatz's photographs.",
        "Weber, The USC Texture Mosaic Images, USC-SIPI, 2004",
        (Part("https://sipi.usc.edu/database/textures.tar.gz", "mosaics", "texmos*.p512.tif*"),),
    ),
    "tables": Download(
        "Five synthetic and five UCI tables",
        "UCI: CC BY 4.0. Sizes5.mat: from a GPL-3.0 repository. The ARFF files: no licence; "
        "their authors ask to be cited.",
        "Bandyopadhyay and Maulik 2001, 2002 (Data43); Bandyopadhyay, Murthy and Pal 1995 "
        "(Data92); Handl and Knowles 2004 (Sizes5, Square1); José-García et al. 2021 "
        "(Sizes5.mat); Ultsch 2005 (TwoDiamonds); Fisher 1936 (Iris); German 1987 (Glass); "
        "Haberman 1976 (Haberman); Hofmann 1994 (German); Forsyth 1990 (Zoo)",
        tuple(Part(_table_address(Path(copy.file)), copy.file) for copy in TABLES.values()),
    ),
}


def _check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED:
        raise ValueError(f"it unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED:,}")


def _unpack(archive: Path, into: Path) -> None:
    """Plain files only. Both libraries keep them within `into`."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            _check_unpacked(sum(member.file_size for member in zipped.infolist()))
            zipped.extractall(into)
        return
    with tarfile.open(archive) as tar:  # it comes unzipped if the server calls gzip an encoding
        files = [member for member in tar if member.isfile()]
        while tar.fileobj.read(1 << 20):  # gzip checks its sum only at the end
            pass
        _check_unpacked(sum(member.size for member in files))
        tar.extractall(into, files, filter="data")


def _checked(part: Part, file: Path, staging: Path) -> list[tuple[Path, Path]]:
    """What to move, and where to under the data folder."""
    if part.holds is None:
        from fuzzsweep.datasets.frames import read_frame

        if file.suffix == ".gif":
            with reading(part.file, "an image"):
                decode(file)
        elif read_frame(file, header=False).select_dtypes("number").shape[1] < 2:
            raise ValueError(f"{part.file} is not a table of numbers.")
        return [(file, Path(part.place))]
    with reading(part.file, "an archive"):
        _unpack(file, staging)
        if not (found := find(staging, part.holds)):
            raise ValueError(f"it holds no {part.holds}")
    top = found[0].parents[part.holds.count("/")]  # without the folders that merely wrap it
    return [(each, Path(part.place, each.name)) for each in top.iterdir()]


def _by_hand(parts: list[Part], folder: Path) -> str:
    steps = [
        f"\n  {p.address}\n    {'unpacked into' if p.holds else 'saved as'} {folder / p.place}"
        for p in parts[:10]
    ]
    more = f"\n  and likewise {len(parts) - 10} more, to {parts[-1].file}" if parts[10:] else ""
    return f"Try again, or get these by hand:{''.join(steps)}{more}"


def fetch(
    name: str,
    folder: Path | None = None,
    *,
    mirror: str | None = None,
    progress: Callable[[str], object] = lambda address: None,
) -> list[Path]:
    """Add what `folder` lacks of a dataset, and return where the dataset is. Overwrites nothing.

    `mirror` is the address of a folder that has the same files. `progress` is told each address.
    """
    import pooch
    from filelock import FileLock

    if name not in DOWNLOADS:
        raise ValueError(unknown("dataset", name, DOWNLOADS))
    folder, parts = folder or data_folder(), DOWNLOADS[name].parts
    places = sorted({folder / Path(part.place).parts[0] for part in parts})
    if all(part.is_in(folder) for part in parts):
        return places
    downloads = folder / ".downloads" / name  # outlives a failure, so that a second try resumes
    downloads.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(chunk_size=1 << 16, timeout=30)  # pooch 1.8.0 sets none
    with FileLock(f"{downloads}.lock"), TemporaryDirectory(dir=downloads.parent) as staging:
        wanted = [part for part in parts if not part.is_in(folder)]
        moves = []
        for part in wanted:
            address = f"{mirror.rstrip('/')}/{part.file}" if mirror else part.address
            progress(address)
            try:
                file = Path(pooch.retrieve(address, None, part.file, downloads, None, downloader))
                moves += _checked(part, file, Path(staging, part.file))
            except (OSError, ValueError) as error:
                (downloads / part.file).unlink(missing_ok=True)
                message = f"Could not fetch {address}: {error}\n{_by_hand(wanted, folder)}"
                raise ValueError(message) from error
        _move_in(moves, folder)
        shutil.rmtree(downloads, ignore_errors=True)
    if lacking := [part for part in parts if not part.is_in(folder)]:
        raise ValueError(f"Other files are in the way in {folder / lacking[0].place}. Move them.")
    return places


def _move_in(moves: list[tuple[Path, Path]], folder: Path) -> None:
    for staged, place in moves:
        if not (target := folder / place).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(target)
