"""Checks a method once, and fits it to images: in memory, or else by windows."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import own_generators
from fuzzsweep.algorithms.imaging.features import pixels
from fuzzsweep.algorithms.imaging.numbering import darkest_first, intensities, numbered
from fuzzsweep.algorithms.parameters import whole
from fuzzsweep.algorithms.scoring.contingency import encode
from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.datasets.dataset import read_prototypes
from fuzzsweep.datasets.files.writing import PARTIAL
from fuzzsweep.datasets.io.stored import MAX_SAMPLES, MAX_VALUES, written
from fuzzsweep.pipeline.segment.image import ImageLike, OpenImage, Segmentation, path_or_array
from fuzzsweep.sweeps.candidates import Algorithm, is_feature, method_of
from fuzzsweep.sweeps.code.plugins import without_keys
from fuzzsweep.sweeps.inputs import features_of, inputs_for
from fuzzsweep.sweeps.skips import skip_reason
from fuzzsweep.sweeps.sweep import Entry
from fuzzsweep.sweeps.tools import extractor, features_for

DEFAULT_ALGORITHM = "auto"
DEFAULT_WITH_PARAMETERS = "region-merging"  # since auto has none
SMALL = 2**30  # bytes: a fit that needs no more is made in memory without further thought
_CGROUP = Path("/sys/fs/cgroup")  # read here, since importing `distributed` for it is slow


def free_memory() -> int:
    """In bytes, within the limit of a container or a batch job."""
    import psutil

    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_RSS)[1])  # -1 if there is none
        for name in ("memory.max", "memory.high", "memory/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the other version of cgroups, or "max"
                limits.append(int((_CGROUP / name).read_text()))
    return int(min(limit for limit in limits if limit >= 0))


def _from_zero(labels: NDArray[Any], memberships: Any) -> tuple[NDArray[Any], int]:
    """Labels from 0 and their number. They index the memberships' columns, if they can."""
    columns = 0 if memberships is None else memberships.shape[1]
    if labels.dtype.kind in "iuf" and 0 <= labels.min() <= labels.max() < columns:
        return labels.astype(np.int32, copy=False), columns
    codes, names = encode(labels)
    return codes, len(names)


class Segmenter:
    """A method with its parameters and sources, checked once for any number of images."""

    def __init__(
        self,
        n_clusters: int | None,
        algorithm: Any,
        params: Mapping[str, Any],
        *,
        features: Any = None,
        sources: Sequence[OpenImage] = (),
        source_clusters: int | None = None,
        prototypes: Sequence[ImageLike] = (),
    ) -> None:
        for count in (n_clusters, source_clusters):
            if count is not None and not whole(1).test(count):
                raise ValueError(f"A number of clusters must be {whole(1).text}, not {count!r}.")
        if source_clusters and not sources:
            raise ValueError("The source's number of clusters was given, but no source image.")
        default = DEFAULT_WITH_PARAMETERS if params else DEFAULT_ALGORITHM
        entry = Entry(name=algorithm or default, params=dict(params), features=features)
        if features is not None and "features" in params:
            raise ValueError("The features are given twice: as an option and as a parameter.")
        with without_keys(), own_generators():  # a user's module may draw as it is imported
            usual = features_for(extractor(features or "pixels", Path.cwd()), "image")
            assert usual is not None
            self._candidate = Algorithm(entry, Path.cwd()).candidate({}, usual)
        self._features = self._candidate.features or usual
        self._method, self._label = method_of(self._candidate.plugin), self._candidate.label
        if n_clusters and self._candidate.params.get("n_clusters", n_clusters) is None:
            raise ValueError(
                f"The parameters leave the number of clusters to {self._label}, "
                f"but {n_clusters} clusters are wanted."
            )
        self._n_clusters = self._settled(n_clusters)
        asks_features = features is not None or any(map(is_feature, params))
        if asks_features and not self._method.sees_features:
            raise ValueError(
                f"{self._label} works on the image itself, so features cannot reach it."
            )
        self._sources = (
            *(replace(each.read(), n_clusters=source_clusters) for each in sources),
            *(read_prototypes(path_or_array(each)) for each in prototypes),
        )
        if self._sources and "source" not in self._method.wants:
            raise ValueError(f"{self._label} takes no source.")
        self._source_samples = [features_of(each, self._features) for each in self._sources]

    def _settled(self, n_clusters: int | None) -> int | None:
        """A method says that it can find the number of clusters by having None as its default."""
        own = self._candidate.params.get("n_clusters")
        if None not in (own, n_clusters) and own != n_clusters:
            raise ValueError(
                f"The algorithm is set to {own} clusters, but {n_clusters} are wanted."
            )
        if n_clusters is None and self._candidate.needs_clusters:
            raise ValueError(
                f"{self._label} cannot find the number of clusters: give it, as -k or n_clusters."
            )
        return n_clusters or own

    def _why_not_by_windows(self, image: OpenImage) -> str:
        from fuzzsweep.algorithms.cmeans.weighted import Weighted

        method = self._method
        is_weighted = method.keeps_inputs and issubclass(method.target, Weighted)
        if not is_weighted or method.target.fit is not Weighted.fit:
            return (
                f"{self._label} needs all of it at once. "
                "Only fcm, kfcm, pcm, pfcm, mec and fc-qr work by windows"
            )
        if self._features.plugin.load() is not pixels:
            return "its features need all of it at once. Only pixels are made by windows"
        if isinstance(init := self._candidate.params.get("init"), str) and init == "histogram":
            return "the start 'histogram' sorts all of it at once. Choose another"
        files = [each for each in (*image.rasters, image.roi) if not isinstance(each, str | None)]
        if any(each.shape != image.first.shape for each in files):
            return "its files differ by an axis of length 1. Save them with one shape"
        return ""

    def _goes_by_windows(self, image: OpenImage) -> bool:
        """Decide from the header, and refuse what can be done neither way."""
        samples = math.prod(image.first.shape)
        channels = sum(raster.channels for raster in image.rasters)
        # In float32: four copies of the image and two of the memberships; and the labels.
        needed = samples * (16 * channels + 8 * (self._n_clusters or 2) + 16)
        if needed <= SMALL:
            return False
        obstacle = self._why_not_by_windows(image)
        if image.first.stored.windowed and not obstacle:
            return True
        if samples > MAX_SAMPLES or samples * channels > MAX_VALUES:
            excess = f"is past the {MAX_SAMPLES:,} samples and {MAX_VALUES:,} values read at once"
        elif needed > (free := free_memory()):
            excess = f"would take about {needed / 1e9:.1f} GB of the {free / 1e9:.1f} GB free"
        else:
            return False
        if obstacle:
            size = written((*image.first.shape, channels))
            raise ValueError(f"{image.first.name}, of {size} values, {excess}, and {obstacle}.")
        return True

    def _no_field(self) -> ValueError:
        return ValueError(f"{self._label} has no field to write. fuzzy-mrf estimates one.")

    def _in_memory(
        self, image: OpenImage, random_state: int, memberships: bool, field: bool
    ) -> Segmentation:
        case = image.read()
        sources = tuple(each.on_scale_of(case) for each in self._sources)
        case = replace(case, n_clusters=self._n_clusters, sources=sources)
        if reason := skip_reason(self._candidate, CaseInfo.of(case)):
            raise ValueError(f"{self._label} {reason}.")
        grid, brightness = case.grid, intensities(case.grid.rows(case.data))
        is_rescaled = sources != self._sources
        inputs = inputs_for(self._candidate, case, None if is_rescaled else self._source_samples)
        del case
        if "image" not in self._method.wants:
            del inputs["image"]  # so that it is freed before the fit
        fitted = self._candidate.fit(inputs, random_state)
        del inputs

        degrees = fitted.attribute("membership_") if memberships else None
        degrees = None if degrees is None else np.reshape(degrees, (grid.n_samples, -1))
        codes, count = _from_zero(fitted.labels, degrees)
        if memberships and (degrees is None or degrees.shape[1] != count):
            raise ValueError(f"{self._label} has no memberships to write.")
        gains = fitted.attribute("field_") if field else None
        if field and (gains is None or np.size(gains) != grid.n_samples):
            raise self._no_field()
        if gains is not None:
            gains = grid.scatter(np.ravel(gains).astype(np.float32, copy=False))
        order = darkest_first([(codes, brightness)], count)
        has_outside = image.declares_outside or grid.roi is not None
        labels = grid.scatter(numbered(codes, order, int(has_outside)))
        if degrees is not None:
            degrees = grid.scatter(degrees.take(order, axis=1).astype(np.float32, copy=False))
        note = fitted.attribute("note_") or ""
        if self._n_clusters is None:
            found = int(np.count_nonzero(np.bincount(codes)))
            note = f"Found {found} cluster{'s' * (found != 1)}. {note}".strip()
        return Segmentation(
            labels, degrees, has_outside, lambda: (image.read(), labels), note, gains
        )

    @contextmanager
    def segmenting(
        self,
        image: OpenImage,
        random_state: int = 0,
        *,
        memberships: bool = False,
        field: bool = False,
        scratch: Path | None = None,
    ) -> Iterator[Segmentation]:
        """The result lasts as long as the context, since a large image's lies below `scratch`."""
        params = self._candidate.params
        if (own := params.get("random_state")) is not None and random_state:
            raise ValueError(
                f"The algorithm is set to the seed {own}, but {random_state} is wanted."
            )
        if unmet := self._candidate.needs.unmet_by_grid(image.first.shape, has_roi=False):
            raise ValueError(
                f"{self._label} {unmet}. For {image.first.name}, choose another algorithm, such "
                "as fcm, or frfcm if it is noisy."
            )
        if not self._goes_by_windows(image):
            yield self._in_memory(image, random_state, memberships, field)
            return
        if field:
            raise self._no_field()
        from fuzzsweep.pipeline.segment.windows import segment_by_windows  # Dask is slow to import

        inputs = {"n_clusters": self._n_clusters, "random_state": random_state}
        params = self._candidate.plugin.completed(params)
        with TemporaryDirectory(PARTIAL, ".fuzzsweep-", scratch) as folder:
            with self._candidate.plugin.running(params):
                model = self._method.build(params, inputs)
                result = segment_by_windows(model, image, Path(folder), memberships=memberships)
            yield result
