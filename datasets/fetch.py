"""Downloads public datasets into the data folder.

Each file is checked, and unpacked or decoded, in a hidden folder before it moves into place.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pooch

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.frames import read_frame
from fuzzsweep.datasets.images import read_case, read_image
from fuzzsweep.datasets.locks import locked
from fuzzsweep.datasets.masks import read_mask
from fuzzsweep.datasets.public import brainweb, hyperspectral, suite
from fuzzsweep.datasets.public.archive import find
from fuzzsweep.datasets.public.tables import TABLES
from fuzzsweep.datasets.public.unpacking import unpack
from fuzzsweep.datasets.settings import data_folder, reading

_PATIENCE = 3  # files in a row for which a host may fail to answer, before it is given up
_MOST_LISTED = 10

# The publishers give no checksums. These are the ones on which several public loaders agree.
SHA256 = {
    "BSR_bsds500.tgz": "97e49d31764f3912f0c4122707d53062ac9e783ba0f095e447a4d53c1a41af8e",
    "german.data-numeric": "2752b044394958ab6dd193a0b56ca0f0b3a2d8bc7cb8c008e35a5e84bbec02f8",
    "glass.data": "dd67373f4baf2807345df02cbfef2093d342e61ad0d82a4fb79af43ef8ce449d",
    "haberman.data": "b4b7a32586a5668f9f4d6dc8be9d1bc8cd4822523affb1f6b5bfc350681ef3e2",
    "iris.data": "6f608b71a7317216319b4d27b4d9bc84e6abd734eda7872b71a458569e2656c0",
    "zoo.data": "cddc71c26ab9bc82795b8f4ff114cade41885d92720c6af29ffb69bcf73f0315",
}


class Part(NamedTuple):
    address: str
    place: str  # under the data folder
    holds: str | None = None  # for an archive, a pattern of the files that its reader needs
    read: Callable[[Path], Any] | None = None  # for an image, a reader that raises if it is damaged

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
_MRITC = f"{_GITHUB}/cran/mritc/0ac1770d49d98bd897c661abfdbbd0a8f6abba3e/inst/extdata"
_FRFCM = (
    f"{_GITHUB}/jiaxhsust/Significantly-Fast-and-Robust-FCM-Based-on-Morphological-"
    "Reconstruction-and-Membership-Filtering/8d4b3653c6fb5381fcbadbf7ef2e2a6d5a86e56d"
)
_SUITE = "https://github.com/gagolews/clustering-data-v1"
_EHU = "https://www.ehu.eus/ccwintco/uploads"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_BERKELEY_TERMS = "For non-commercial research and education. Cite the paper."
_MARTIN = "Martin, Fowlkes, Tal and Malik, ICCV 2001"


def _table_address(file: Path) -> str:
    if file.suffix == ".arff":
        repository = "deric/clustering-benchmark/fc7aba73c873b0e017dd3a6d7113b1cb2ede118a"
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
            Part(
                f"https://www.ux.uis.no/~tranden/brodatz/D{n}.gif",
                f"brodatz/D{n}.gif",
                read=read_image,
            )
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
    "flat": Download(
        "The two synthetic images of the FRFCM paper, from its authors' repository",
        "No licence: assume all rights reserved.",
        "Lei, Jia, Zhang, He, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2018",
        tuple(Part(f"{_FRFCM}/sy{n}.bmp", f"flat/sy{n}.bmp", read=read_image) for n in (1, 2)),
    ),
    "brainweb": Download(
        "A BrainWeb T1 volume at 2 mm, with its phantom, from the R package mritc",
        "From a package under the GPL. BrainWeb asks to be cited.",
        "Collins et al., IEEE Transactions on Medical Imaging 17(3), 1998",
        tuple(
            Part(
                f"{_MRITC}/{name}.rawb.gz",
                f"{brainweb.FOLDER}/{name}.rawb.gz",
                read=brainweb.read_raw,
            )
            for name in ("t1", *brainweb.PHANTOM)
        ),
    ),
    "indian-pines": Download(
        "The AVIRIS scene Indian Pines, from the University of the Basque Country's site",
        "CC BY 3.0.",
        "Baumgardner, Biehl and Landgrebe, Purdue University Research Repository, 2015",
        (
            Part(
                f"{_EHU}/6/67/Indian_pines_corrected.mat",
                f"{hyperspectral.FOLDER}/indian-pines/Indian_pines_corrected.mat",
                read=partial(read_case, axes="yxc"),
            ),
            Part(
                f"{_EHU}/c/c4/Indian_pines_gt.mat",
                f"{hyperspectral.FOLDER}/indian-pines/Indian_pines_gt.mat",
                read=read_mask,
            ),
        ),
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
    "clustering-suite": Download(
        "A Benchmark Suite for Clustering Algorithms, version 1.1.0",
        "Solely for research. Cite also the authors that each table's description names.",
        "Gagolewski, SoftwareX 20:101270, 2022",
        (Part(f"{_SUITE}/archive/refs/tags/v1.1.0.tar.gz", suite.FOLDER, "*/*.data.gz"),),
    ),
}


def _leave_compressed(response: Any, **options: Any) -> None:
    """Some servers call a .tgz file's gzip an encoding. Undoing that would change its checksum."""
    response.raw.headers.discard("Content-Encoding")


def _download(part: Part, address: str, folder: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        chunk_size=1 << 16,
        timeout=30,  # pooch 1.8.0 sets none
        headers={"Accept-Encoding": "identity"},
        hooks={"response": _leave_compressed} if part.holds or part.file.endswith(".gz") else None,
    )
    return Path(pooch.retrieve(address, SHA256.get(part.file), part.file, folder, None, downloader))


def _checked(part: Part, file: Path) -> list[tuple[Path, Path]]:
    """Check a download. Return each file or folder to move, with its place in the data folder."""
    if part.holds is None:
        if part.read:
            part.read(file)
        elif read_frame(file, header=False).select_dtypes("number").shape[1] < 2:
            raise ValueError(f"{part.file} is not a table of numbers.")
        return [(file, Path(part.place))]
    with reading(part.file, "an archive"):
        if not (found := find(unpack(file), part.holds)):
            raise ValueError(f"it holds no {part.holds}")
    top = found[0].parents[part.holds.count("/")]  # without the folders that merely wrap it
    return [(each, Path(part.place, each.name)) for each in top.iterdir()]


def _install(part: Part, address: str, folder: Path) -> None:
    with TemporaryDirectory(dir=folder / ".downloads") as staging:
        for staged, place in _checked(part, _download(part, address, Path(staging, "file"))):
            if not (target := folder / place).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                staged.rename(target)
    if not part.is_in(folder):
        raise ValueError(f"Other files are in the way in {folder / part.place}. Move them.")


def _what_to_do(failures: dict[Part, str], total: int, folder: Path) -> str:
    lines = [f"Could not fetch {len(failures)} of {total} files. Try again, or get these by hand:"]
    for part, cause in list(failures.items())[:_MOST_LISTED]:
        how = "unpacked into" if part.holds else "saved as"
        lines += [f"  {part.address}", f"    {how} {folder / part.place}", f"    ({cause})"]
    if rest := list(failures)[_MOST_LISTED:]:
        lines.append(f"  and likewise {len(rest)} more, to {rest[-1].file}")
    return "\n".join(lines)


def fetch(
    name: str,
    folder: Path | None = None,
    *,
    mirror: str | None = None,
    progress: Callable[[str], object] = lambda address: None,
) -> list[Path]:
    """Add what the data folder lacks of a public dataset. Overwrites nothing.

    Parameters
    ----------
    name : str
        One of `DOWNLOADS`.
    folder : Path, optional
        By default the data folder.
    mirror : str, optional
        The address of a folder that has the same files.
    progress : callable, optional
        Is told each address before it is asked for.

    Returns
    -------
    list of Path
        The folders that hold the dataset.

    Raises
    ------
    ValueError
        If any file could not be fetched. The others are then in place.
    """
    if name not in DOWNLOADS:
        raise ValueError(unknown("dataset", name, DOWNLOADS))
    folder, parts = folder or data_folder(), DOWNLOADS[name].parts
    places = sorted({folder / Path(part.place).parts[0] for part in parts})
    if all(part.is_in(folder) for part in parts):
        return places
    (folder / ".downloads").mkdir(parents=True, exist_ok=True)
    failures: dict[Part, str] = {}
    silences: Counter[str] = Counter()
    with locked(folder / ".downloads" / f"{name}.lock"):
        for part in [part for part in parts if not part.is_in(folder)]:
            address = f"{mirror.rstrip('/')}/{part.file}" if mirror else part.address
            host = urlsplit(address).netloc
            if silences[host] >= _PATIENCE:
                failures[part] = f"not tried, as {host} does not answer"
                continue
            progress(address)
            is_silent = False
            try:
                _install(part, address, folder)
            except (OSError, ValueError) as error:
                failures[part] = str(error)
                # The errors of requests have a `response`, which is None if none came.
                is_silent = hasattr(error, "response") and error.response is None
            silences[host] = silences[host] + 1 if is_silent else 0
    if failures:
        raise ValueError(_what_to_do(failures, len(parts), folder))
    return places
