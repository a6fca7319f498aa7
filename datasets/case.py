"""A case: one image or table, with its truths, its number of clusters and its sources."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from statistics import median_low
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.datasets.identity import image_digest, table_digest

Form: TypeAlias = Literal["image", "table", "prototypes"]  # only a source can be prototypes
IGNORED = -1
GRID_INPUTS = ("image_shape", "roi", "spacing")


class Truth(NamedTuple):
    codes: NDArray[np.int32]  # of the case's shape: classes from 0, or IGNORED
    names: tuple[str, ...]  # of the classes

    @classmethod
    def of(cls, labels: ArrayLike, ignore: Sequence[int] = ()) -> "Truth":
        """From labels of any kind. Samples of those in `ignore` are clustered but not scored."""
        labels = np.asarray(labels)
        values, lengths = runs_of(labels)
        names, places = np.unique(values, return_inverse=True)
        kept = ~np.isin(names, ignore) if ignore else np.ones(len(names), bool)
        if not kept.any():
            raise ValueError("The truth has no labelled sample.")
        runs = cls(places.astype(np.int32), tuple(map(str, names.tolist()))).keeping(kept)
        return cls(runs.codes.repeat(lengths).reshape(labels.shape), runs.names)

    def keeping(self, kept: NDArray[np.bool_]) -> "Truth":
        """With only the classes that are `kept`. The samples of the others are not scored."""
        new_codes = np.where(kept, np.cumsum(kept) - 1, IGNORED)
        # IGNORED is -1, so as an index it takes the last entry.
        lookup = np.append(new_codes, IGNORED).astype(np.int32)
        return Truth(lookup[self.codes], tuple(compress(self.names, kept)))

    def within(self, region: NDArray[np.bool_] | None) -> "Truth":
        """Only the samples in the region are scored, and only the classes found there remain."""
        if region is None:
            return self
        inside = self.codes[region]
        kept = np.bincount(inside - IGNORED, minlength=len(self.names) + 1)[1:] > 0
        if not kept.any():
            raise ValueError("The truth has no labelled sample where the image has data.")
        codes = np.full(self.codes.shape, IGNORED, np.int32)
        codes[region], names = Truth(inside, self.names).keeping(kept)
        return Truth(codes, names)

    def renamed(self, class_names: Mapping[Any, str]) -> "Truth":
        """With a name for each label that has one. The others keep their number."""
        by_label = {str(label): name for label, name in class_names.items()}
        if by_label and not by_label.keys() & self.names:
            raise ValueError(
                f"`class_names` names none of the truth's labels: {', '.join(self.names[:20])}."
            )
        names = tuple(by_label.get(name, name) for name in self.names)
        if len(set(names)) < len(names):
            raise ValueError(f"Two classes would have one name: {', '.join(names)}.")
        return Truth(self.codes, names)


def runs_of(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The label and length of each run along the rows. A mask has far fewer runs than pixels."""
    flat = labels.ravel()
    changes = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
    bounds = np.flatnonzero(changes)
    return flat[bounds[:-1]], np.diff(bounds)


class Units(NamedTuple):
    """How measurements were brought to the 0-1 scale: once for all channels, or for each."""

    low: tuple[float, ...]  # in their own units, what became 0
    high: tuple[float, ...]  # and what became 1
    stated: bool  # by `range` or by the type; otherwise these follow from the values' extremes


@dataclass(frozen=True, eq=False)
class Case:
    """Samples on a grid of two or three axes, which is the form "image"; or in a table."""

    form: Form
    # An image is float32 on the 0-1 scale, of the case's shape and, if it has several, a last axis
    # of channels. Anything else is (N, D).
    data: NDArray[Any]
    truths: tuple[Truth, ...] = ()  # one for each annotator
    n_clusters: int | None = None
    sources: tuple["Case", ...] = ()
    digest: str = ""  # of the data as read; `assemble` fills it in unless the reader has
    axes: str = "yx"  # an image's spatial axes, in the order of its file
    spacing: tuple[float, ...] | None = None  # along each of them, if it is known
    roi: NDArray[np.bool_] | None = None  # of the case's shape; outside it, the data is 0
    units: Units | None = None  # if it holds measurements, not shades from black to white
    placement: dict[str, Any] | None = None  # in its file and the world: see `Raster.placement`
    # Its truths differ in their number of classes, and each is scored on a fit with that number.
    clusters_by_truth: bool = False
    # Of a flat 16-bit image without a `range`, the counts that became 0 and 1. It is not stored.
    counts: tuple[float, float] | None = None

    def on_scale_of(self, target: "Case") -> "Case":
        """A source with its target's scale, so that equal counts of a sensor are equal values."""
        if self.counts is None or target.counts is None or self.counts == target.counts:
            return self
        (low, high), (new_low, new_high) = self.counts, target.counts
        stored = np.rint(low + self.data.astype(np.float64) * (high - low))
        data = ((stored - new_low) / (new_high - new_low)).astype(np.float32)
        if self.roi is not None:
            data[~self.roi] = 0
        return replace(self, data=data, units=target.units, counts=target.counts)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a label map: the lengths of the spatial axes, or (N,)."""
        return self.data.shape[: len(self.axes) if self.form == "image" else 1]

    @cached_property
    def grid(self) -> Grid:
        """Moves between an image's grid and the samples inside its region."""
        return Grid(self.shape, self.roi, self.spacing)

    @property
    def grid_inputs(self) -> dict[str, Any]:
        """The arguments by which methods, extractors, noise and metrics may ask for the grid."""
        if self.form != "image":
            return dict.fromkeys(GRID_INPUTS)
        return {"image_shape": self.shape, "roi": self.grid.roi, "spacing": self.spacing}

    def gather(self, labels: NDArray[Any]) -> NDArray[Any]:
        """The labels (N,) of the samples inside the region, from a whole map, flat or not."""
        return labels.reshape(-1) if self.roi is None else labels.reshape(self.shape)[self.roi]


# Makes a case when called. It is a `functools.partial` of a module-level function, so that the
# function's code, its arguments and the bytes of each `Path` among them can name the case.
Recipe: TypeAlias = Callable[[], Case]


def as_argument(given: Any) -> Any:
    """A file, an array or None, in the form that a recipe takes."""
    if np.ma.is_masked(given):
        raise ValueError("The array has masked values. Fill them in, as with its `filled` method.")
    return given if isinstance(given, Path | None) else np.asarray(given)


def read_npy(path: Path) -> NDArray[Any]:
    """Mapped, so that its size can be judged before it is read. Never unpickles."""
    with Path(path).open("rb") as file:
        if not file.read(8).startswith(np.lib.format.MAGIC_PREFIX):
            raise ValueError("it is not an NPY file, as `numpy.save` writes")
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        if "mmap length" in str(error):
            raise ValueError("it is truncated, being too short for the shape it claims") from error
        raise


@dataclass(frozen=True)
class CaseInfo:
    """What planning must know of a case. A run keeps these, to resume without decoding files."""

    form: Form
    shape: tuple[int, ...]  # of a label map: two or three spatial axes, or (N,)
    bands: int  # or a table's columns
    n_clusters: int | None
    classes: tuple[int, ...]  # their number in each truth
    class_names: tuple[str, ...]  # if there is a single truth
    non_negative: bool
    sources: tuple["CaseInfo", ...]
    # Equal for copies of the data. Cases that differ only in it are planned alike.
    digest: str = field(default="", compare=False)
    roi_size: int | None = None  # the samples inside the region, if there is one
    spacing: tuple[float, ...] | None = None
    stated_scale: bool = True  # false for measurements that were scaled by their own extremes
    placement: dict[str, Any] | None = field(default=None, compare=False)
    clusters_by_truth: bool = False
    # A sweep's workers add these: the keys of the exact data and of the whole case, and the counts
    # (tiles, the classes of every truth) from which the baselines are scored.
    data_key: str = field(default="", compare=False)
    key: str = field(default="", compare=False)
    tiles: tuple[int, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, case: Case) -> "CaseInfo":
        shape = case.shape
        return cls(
            case.form,
            shape,
            case.data.size // math.prod(shape),
            case.n_clusters,
            tuple(len(truth.names) for truth in case.truths),
            case.truths[0].names if len(case.truths) == 1 else (),
            bool(case.data.min() >= 0),
            tuple(map(cls.of, case.sources)),
            digest=case.digest,
            roi_size=None if case.roi is None else int(np.count_nonzero(case.roi)),
            spacing=case.spacing,
            stated_scale=case.units is None or case.units.stated,
            placement=case.placement,
            clusters_by_truth=case.clusters_by_truth,
        )

    @property
    def n_samples(self) -> int:
        """The number of samples that are clustered."""
        return math.prod(self.shape) if self.roi_size is None else self.roi_size

    @property
    def cluster_counts(self) -> list[int | None]:
        """The numbers of clusters that a method is run with, `n_clusters` first."""
        return list(dict.fromkeys(self.classes)) if self.clusters_by_truth else [self.n_clusters]

    @property
    def dimensions(self) -> int:
        """The number of spatial axes, which for a table is 0."""
        return len(self.shape) if self.form == "image" else 0


def assemble(read: Recipe, n_clusters: int | None, sources: tuple[Recipe, ...] = ()) -> Case:
    """Read a case, give it its clusters and sources, and check that all of it fits together.

    The number of clusters defaults to the truth's classes, or their median over an image's
    annotators. A table is clustered into each of its truths' numbers.
    A source with the case's own data loses its labels, since those are the answer.
    """
    case = read()
    if not case.data.size:
        raise ValueError("The data is empty.")
    if not (finite := np.isfinite(case.data)).all():
        row, column = np.argwhere(~finite)[0, :2] + 1
        raise ValueError(f"The data has NaN or infinity at row {row}, column {column}.")
    info = CaseInfo.of(case)
    for truth in case.truths:
        if truth.codes.shape != info.shape:
            raise ValueError(f"The truth has the size {truth.codes.shape}, the data {info.shape}.")
    n_clusters = n_clusters or case.n_clusters
    if n_clusters is None and case.form == "table" and len(set(info.classes)) > 1:
        n_clusters, case = info.classes[0], replace(case, clusters_by_truth=True)
    elif n_clusters is None and case.truths:
        n_clusters = median_low(info.classes)
    if n_clusters is not None and n_clusters > info.n_samples:
        raise ValueError(f"Cannot find {n_clusters} clusters in {info.n_samples} samples.")
    digest = case.digest or (
        image_digest(case.data, len(info.shape))
        if case.form == "image"
        else table_digest(case.data)
    )
    others = (source().on_scale_of(case) for source in sources)
    safe = tuple(replace(each, truths=()) if each.digest == digest else each for each in others)
    return replace(case, n_clusters=n_clusters, sources=safe, digest=digest)
