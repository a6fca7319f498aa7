"""What a method asks of a case and of a worker, so that a sweep knows it before any work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

Fit = TypeVar("Fit", bound=Callable[..., object])

_CHOICES = {
    "source": ("prototypes", "data", "labels", None),
    "case": ("image", "table", None),
    "random": ("always", "tables", "never"),
}


def keeps_inputs(fit: Fit) -> Fit:
    """Declare that an estimator's `fit` never writes into its inputs, and so needs no copies.

    This marks the function and not the class, so that it ends with a subclass's own `fit`.
    """
    fit.keeps_inputs = True  # type: ignore[attr-defined]
    return fit


class Resources(NamedTuple):
    """What one call of a method or an extractor has to itself."""

    threads: int = 1
    gpus: int = 0

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{threads} and {self.gpus or 'no'} GPU{'s' * (self.gpus > 1)}"

    def covers(self, other: Resources) -> bool:
        return self.threads >= other.threads and self.gpus >= other.gpus


@dataclass(frozen=True)
class Needs:
    """What a method asks of a case and of a worker. A sweep skips the cases that do not meet it.

    Set it as the attribute (or property) `needs` of a function or an estimator. Of a feature
    extractor's, only `threads` and `gpus` count.

    Parameters
    ----------
    source : {"prototypes", "data", "labels"}, optional
        The source that it must have: any, one with samples, or one with labelled samples.
    equal_clusters : bool, default=False
        Whether the source must have as many clusters as the target.
    case : {"image", "table"}, optional
        The only kind of case that it takes.
    non_negative : bool, default=False
        Whether no feature may be below zero.
    max_samples : int, optional
        The most samples that it takes.
    min_features : int, default=1
        The fewest features that it takes.
    feature_per_cluster : bool, default=False
        Whether it needs at least as many features as clusters.
    random : {"always", "tables", "never"}, default="always"
        Where trials can differ. Elsewhere one fit stands for all trials.
    dimensions : tuple of int, default=(2, 3)
        The numbers of spatial axes that it handles.
    roi : bool, default=True
        Whether it can keep the samples outside a region of interest out of its result.
    threads : int, default=1
        The threads reserved for each call.
    gpus : int, default=0
        The GPUs reserved for each call.

    Examples
    --------
    >>> def above_mean(image):
    ...     return image > image.mean()
    >>> above_mean.needs = Needs(random="never")
    """

    source: Literal["prototypes", "data", "labels"] | None = None
    equal_clusters: bool = False
    case: Literal["image", "table"] | None = None
    non_negative: bool = False
    max_samples: int | None = None
    min_features: int = 1
    feature_per_cluster: bool = False
    random: Literal["always", "tables", "never"] = "always"
    dimensions: tuple[int, ...] = (2, 3)
    roi: bool = True
    threads: int = 1
    gpus: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"Needs takes one of {choices} as {name}, not {value!r}.")
        for name, count, least in (("threads", self.threads, 1), ("gpus", self.gpus, 0)):
            if isinstance(count, bool) or not isinstance(count, int) or count < least:
                raise ValueError(f"{name} must be a whole number from {least}, not {count!r}.")

    @property
    def resources(self) -> Resources:
        return Resources(self.threads, self.gpus)

    def unmet_by_grid(self, image_shape: Sequence[int], has_roi: bool) -> str:
        """Why the method cannot run on such a grid, or nothing if it can.

        A volume of one slice counts as a 2-D image.
        """
        dimensions = max(2, sum(length > 1 for length in image_shape))
        if dimensions not in self.dimensions:
            return "works on 2-D images only" if dimensions == 3 else "works on volumes only"
        return "cannot respect a region of interest" if has_roi and not self.roi else ""
