"""`fuzzsweep.segment`: one method on one image, in this process and on all its cores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import own_generators
from fuzzsweep.datasets.scale import Range
from fuzzsweep.pipeline.segment.image import ImageLike, OpenImage, each_of, is_several
from fuzzsweep.pipeline.segment.segmenter import Segmenter


@own_generators()
def segment(
    image: ImageLike | Sequence[ImageLike],
    n_clusters: int | None = None,
    algorithm: Any = None,
    features: Any = None,
    source: ImageLike | Sequence[ImageLike] | None = None,
    source_clusters: int | None = None,
    random_state: int = 0,
    *,
    prototypes: ImageLike | Sequence[ImageLike] | None = None,
    range: Range = None,
    roi: ImageLike | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: ImageLike | Sequence[ImageLike] | None = None,
    variable: str | None = None,
    **params: Any,
) -> Any:
    """Segment a picture, a scene or a volume.

    With `fcm`, `kfcm`, `pcm`, `pfcm`, `mec` or `fc-qr`, a file that is too large for memory is read
    by windows, through scratch files in the system's temporary folder.

    Parameters
    ----------
    image : path or array, or a list of them
        A file in any format that fuzzsweep reads, an array or a Pillow image. Each image of a list
        is segmented by itself.
    n_clusters : int, optional
        The number of clusters. It may be left out for a method that finds it, or takes none.
    algorithm : str, function, class or estimator, optional
        A built-in name such as "fcm", a dotted name, "file.py:name", or your own object. The
        default is "auto", which chooses "fuzzy-mrf" or "region-merging" from the image. It has no
        parameters, so with `params` the default is "region-merging".
    features : str, function or dict, optional
        What the method clusters: "pixels" (the default), "lab", "gabor", "dinov2" or your own
        extractor. A dict gives parameters too, as in `{"gabor": {"smoothing": 3}}`.
    source : path or array, or a list of them, optional
        Images to transfer from. They are read with the image's `range`, `axes` and `spacing`, and
        with its `roi` if that is "nonzero".
    source_clusters : int, optional
        The number of classes in each source.
    random_state : int, default 0
        Seeds the method's start.
    prototypes : path or array, or a list of them, optional
        Sources that were saved without their images.
    range : pair of float, float or "data", optional
        The stored values that count as 0 and 1.
    roi : "nonzero", path or array, optional
        The region to segment. No-data, NaN and transparent pixels are always outside it.
    axes : str, optional
        A letter for each axis, such as "zyx" or "yxc". By default what the file says.
    spacing : sequence of float, optional
        The distance between samples along each spatial axis. By default what the file says.
    channels : path or array, or a list of them, optional
        Further images on the same grid, such as T2 and PD, whose channels follow the image's.
    variable : str, optional
        The matrix in a MAT file that has several.
    **params
        The algorithm's parameters, such as `m=1.5` for "fcm".

    Returns
    -------
    labels : int32 array of the image's spatial shape, or a list of them
        Clusters are numbered from 0 by rising mean intensity. With a region, no-data or NaN, 0 is
        the outside and clusters count from 1.

    Raises
    ------
    ValueError
        If an input cannot be read, or the method cannot work on it.

    Examples
    --------
    >>> import fuzzsweep
    >>> import numpy as np
    >>> image = np.array([[0, 200, 210], [0, 90, 80]], np.uint8)
    >>> fuzzsweep.segment(image, 2, "fcm", roi="nonzero").tolist()
    [[0, 2, 2], [0, 1, 1]]
    """
    if channels is not None and is_several(image):
        raise ValueError("`channels` belong to one image, not to a list of them.")
    settings: dict[str, Any] = {"range": range, "roi": roi, "axes": axes, "spacing": spacing}
    settings["variable"] = variable
    segmenter = Segmenter(
        n_clusters,
        algorithm,
        params,
        features=features,
        sources=[OpenImage.of_source(each, **settings) for each in each_of(source)],
        source_clusters=source_clusters,
        prototypes=each_of(prototypes),
    )

    def labels_of(given: ImageLike) -> NDArray[np.int32]:
        opened = OpenImage.of(given, channels=each_of(channels), **settings)
        with segmenter.segmenting(opened, random_state) as found:
            return np.asarray(found.labels[...], np.int32)

    if is_several(image):
        return [labels_of(each) for each in each_of(image)]
    return labels_of(image)  # type: ignore[arg-type]
