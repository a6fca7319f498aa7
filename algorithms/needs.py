"""What a method asks of a case, so that a sweep can skip the case before any work."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Needs:
    """Set as the attribute (or property) `needs` of a function or an estimator."""

    source: Literal["prototypes", "data", "labels"] | None = None  # "labels": labelled data
    equal_clusters: bool = False  # the source has as many clusters as the target
    case: Literal["image", "table"] | None = None
    non_negative: bool = False  # no feature is below zero
    max_samples: int | None = None
    min_features: int = 1
    feature_per_cluster: bool = False  # there are at least as many features as clusters
    random: Literal["always", "tables", "never"] = "always"  # where trials can differ
