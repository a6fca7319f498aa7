"""What a method asks of a case and of a worker, so that a sweep knows it before any work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

Fit = TypeVar("Fit", bound=Callable[..., object])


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

    def covers(self, other: "Resources") -> bool:
        return self.threads >= other.threads and self.gpus >= other.gpus


@dataclass(frozen=True)
class Needs:
    """Set as the attribute (or property) `needs` of a function or an estimator.

    Of an extractor's, only `threads` and `gpus` count.
    """

    source: Literal["prototypes", "data", "labels"] | None = None  # "labels": labelled data
    equal_clusters: bool = False  # the source has as many clusters as the target
    case: Literal["image", "table"] | None = None
    non_negative: bool = False  # no feature is below zero
    max_samples: int | None = None
    min_features: int = 1
    feature_per_cluster: bool = False  # there are at least as many features as clusters
    random: Literal["always", "tables", "never"] = "always"  # where trials can differ
    dimensions: tuple[int, ...] = (2, 3)  # the numbers of spatial axes that it handles
    roi: bool = True  # it can keep the samples outside a region of interest out of its result
    threads: int = 1
    gpus: int = 0

    def __post_init__(self) -> None:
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
