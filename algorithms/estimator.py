"""What all our estimators have in common: checked parameters, checked input and one seed."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Allowed, Count, RandomState, check_parameters, rules_of
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import CheckedSource, Source, Sources, each_source

_FLOATS = (np.float64, np.float32)
_NO_LABELS = np.empty(0)


def as_samples(X: ArrayLike, name: str = "X") -> NDArray[Any]:
    """X as a finite float32 or float64 matrix; the same object if it is one already."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS:
        shared(_check_finite, X, name)  # scikit-learn's full check outlasts a small fit
        return X
    samples: NDArray[Any] = check_array(X, dtype=_FLOATS, input_name=name)
    return samples


def _check_finite(X: NDArray[Any], name: str) -> None:
    assert_all_finite(X, input_name=name)


def as_weights(sample_weight: ArrayLike, n_samples: int) -> NDArray[np.float64]:
    """`sample_weight` as (N,) numbers; as in scikit-learn, one number is every sample's weight."""
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}.") from error
    if weights.ndim == 0:
        weights = weights.repeat(n_samples)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight must have the shape {(n_samples,)}, not {weights.shape}.")
    if not np.isfinite(weights).all():
        raise ValueError(f"sample_weight is not finite for sample {np.isfinite(weights).argmin()}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative for sample {weights.argmin()}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for all samples, which leaves none to cluster.")
    if not 1e-100 < weights.max() < 1e100:
        raise ValueError(f"The largest sample_weight is {weights.max():g}: rescale them.")
    return weights


def check_clusters(n_clusters: int, n_samples: int, name: str = "X") -> None:
    if not isinstance(n_clusters, Integral) or not 1 <= n_clusters <= n_samples:
        raise ValueError(f"Cannot find {n_clusters} clusters in {name}: n_samples={n_samples}.")


def draw_seed(random_state: RandomState) -> int:
    """The integer from which a fit derives all its randomness."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


@dataclass(eq=False, repr=False)
class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses are dataclasses whose fields are the parameters, annotated with what they allow.

    A fit may set `collapsed_`, and `note_` to a remark; a sweep records both in the fit's row.
    """

    n_clusters: Count = 2

    reads_source_labels = False  # unless `needs` asks for a labelled source

    @property
    def needs(self) -> Needs:
        return Needs()

    @classmethod
    def parameter_rules(cls) -> dict[str, Allowed]:
        """What each parameter may be, so that a sweep can refuse a value before any fit."""
        return rules_of(cls)  # type: ignore[arg-type]

    def check_parameters(self) -> None:
        """Raise a ValueError if a parameter has a value that is not allowed. `fit` calls this."""
        check_parameters(type(self), vars(self))

    def _samples(self, X: ArrayLike, *, fitting: bool = True) -> NDArray[Any]:
        """Check X and, when fitting, the parameters."""
        return self._accepted(X, as_samples(X), fitting=fitting)

    def _accepted(self, X: ArrayLike, samples: NDArray[Any], *, fitting: bool) -> NDArray[Any]:
        """The rest of `_samples`, for an X that is known to be the finite matrix `samples`."""
        if fitting and samples is X and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = samples.shape[1]  # all that `validate_data` would do, slowly
        else:
            named = X if hasattr(X, "columns") else samples
            validate_data(self, named, reset=fitting, skip_check_array=True)
        if fitting:
            self.check_parameters()
            check_clusters(self.n_clusters or 1, len(samples))
        return samples

    def _source_samples(self, X: ArrayLike) -> NDArray[Any]:
        """A source's samples or prototypes, which must have the features of the target."""
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            names, wanted = list(X.columns), list(self.feature_names_in_)
            if names != wanted:
                raise ValueError(f"The source has the columns {names}, but X has {wanted}.")
        samples = as_samples(X, "source")
        if samples.shape[1] != self.n_features_in_:
            raise ValueError(
                f"The source has {samples.shape[1]} features, but X has {self.n_features_in_}."
            )
        return samples

    def _sources(self, source: Sources) -> list[CheckedSource]:
        """The sources that are not empty, checked against `needs`. Call it after `_samples`."""
        needs, sources = self.needs, []
        for each in each_source(source):
            if not isinstance(each, Source):
                if needs.source in ("data", "labels"):
                    raise ValueError(
                        "This method needs the source's samples, not prototypes: pass Source(X)."
                    )
                prototypes = self._source_samples(each)
                sources.append(CheckedSource(prototypes, len(prototypes), _NO_LABELS, True))
            elif np.size(each.X):
                samples, n_clusters = self._source_samples(each.X), each.clusters(self.n_clusters)
                labels = np.asarray(each.labels) if needs.source == "labels" else _NO_LABELS
                if needs.source == "labels" and labels.shape != (len(samples),):
                    raise ValueError(
                        "This method needs a label for each source sample: pass Source(X, labels)."
                    )
                sources.append(CheckedSource(samples, n_clusters, labels, False))
        if needs.source and not sources:
            warnings.warn("No source was given, so nothing is transferred.", stacklevel=3)
        if needs.equal_clusters and sources:
            found = max(each.n_clusters for each in sources)
            if found != self.n_clusters:
                raise ValueError(
                    f"The source has {found} clusters, but must have the target's "
                    f"{self.n_clusters}."
                )
        return sources


class Predictor(Clusterer):
    """A model that needs nothing but a new sample's own features to place it."""

    @abstractmethod
    def _partition(self, X: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Memberships (N, K) and labels (N,) under the fitted model."""

    def _predict(self, X: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        check_is_fitted(self)
        return self._partition(self._samples(X, fitting=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The cluster of each row of X."""
        return self._predict(X)[1]

    def predict_membership(self, X: ArrayLike) -> NDArray[Any]:
        """The memberships (N, K) of the rows of X."""
        return self._predict(X)[0]
