"""The estimators within a meta-estimator, by scikit-learn's `get_params` and `set_params`.

One rule says where the number of clusters and the seed go: to the outermost estimators that take
them. For the number of clusters, only the estimators that label the samples count.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.arguments import REQUIRED, Arguments
from fuzzsweep.algorithms.parameters import unknown


class Receiver(NamedTuple):
    """An argument of a nested estimator that stands for one of a method's inputs."""

    path: str  # as `set_params` takes it, such as kmeans__n_clusters
    estimator: Any
    argument: str

    @property
    def value(self) -> Any:
        return getattr(self.estimator, self.argument, self.default)

    @property
    def default(self) -> Any:
        return Arguments(type(self.estimator)).defaults[self.argument]


def is_estimator(value: Any) -> bool:
    """Whether it is an instance that follows scikit-learn's conventions."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def holds_estimator(value: Any) -> bool:
    """Whether a parameter's value is an estimator, or lists some."""
    if isinstance(value, list | tuple):
        return any(map(holds_estimator, value))
    return is_estimator(value)


def _parts(estimator: Any) -> dict[str, Any]:
    """The estimators one level down, by name."""
    params = estimator.get_params(deep=True)
    return {name: each for name, each in params.items() if "__" not in name and is_estimator(each)}


def _clusterers(estimator: Any) -> dict[str, Any]:
    """The parts that label samples without a truth. Steps before the last only transform them."""
    parts = _parts(estimator)
    steps = getattr(estimator, "steps", None)
    if isinstance(steps, list | tuple):
        parts = {name: part for name, part in parts.items() if name == steps[-1][0]}
    return {
        name: part
        for name, part in parts.items()
        if (hasattr(part, "fit_predict") or hasattr(part, "predict"))
        and Arguments(part.fit).defaults.get("y") is not REQUIRED
    }


def _searched(estimator: Any) -> set[str]:
    """The parameters for which a search such as `GridSearchCV` tries values of its own."""
    spaces = getattr(estimator, "param_grid", None) or getattr(estimator, "param_distributions", [])
    spaces = [spaces] if isinstance(spaces, Mapping) else spaces
    return {f"estimator__{name}" for space in spaces for name in space}


def receivers(estimator: Any, input_name: str) -> list[Receiver]:
    """Where `n_clusters` or `random_state` goes: to `estimator` itself, or else to its parts."""
    if own := Arguments(type(estimator)).named(input_name):
        return [Receiver(argument, estimator, argument) for argument in own]
    parts = _clusterers(estimator) if input_name == "n_clusters" else _parts(estimator)
    found = [
        each._replace(path=f"{name}__{each.path}")
        for name, part in parts.items()
        for each in receivers(part, input_name)
    ]
    return [each for each in found if each.path not in _searched(estimator)]


def seeds(estimator: Any, seed: int) -> dict[str, int]:
    """For the parts that have no seed. Those of one class get different ones, as in an ensemble."""
    unseeded = [each for each in receivers(estimator, "random_state") if each.value is None]
    classes = [type(each.estimator) for each in unseeded]
    return {
        each.path: (seed + classes[:position].count(classes[position])) % 2**32
        for position, each in enumerate(unseeded)
        if each.estimator is not estimator
    }


def last_step(estimator: Any) -> tuple[str, Any]:
    """The end of a `Pipeline`, however nested, after the prefix of its arguments to `fit`.

    Any other estimator is its own end, and has no prefix.
    """
    steps = getattr(estimator, "steps", None)
    if not (isinstance(steps, list | tuple) and Arguments(estimator.fit).open):
        return "", estimator
    name, step = steps[-1]
    if not is_estimator(step):  # "passthrough"
        return "", estimator
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def all_clusterers(estimator: Any) -> Iterator[Any]:
    """The parts that label samples, at every level below this estimator."""
    for part in _clusterers(estimator).values():
        yield part
        yield from all_clusterers(part)


def set_nested(estimator: Any, params: Mapping[str, Any]) -> None:
    """Set the shallower parameters first, since one may replace the part that another is of."""
    for name in sorted(params, key=lambda name: name.count("__")):
        if name not in (known := estimator.get_params(deep=True)):
            raise ValueError(unknown("parameter", name, known))
        estimator.set_params(**{name: params[name]})


def all_parts(estimator: Any) -> Iterator[Any]:
    """The estimators at every level below this one."""
    return filter(is_estimator, estimator.get_params(deep=True).values())


def fitted_clusterer(model: Any, labels: NDArray[Any]) -> Any:
    """The innermost estimator of a fitted meta-estimator whose labels these are, or None.

    A part is fitted in place, or as a clone that is named as `estimator_` or `best_estimator_` is.
    """
    parts = _clusterers(model)
    for name, part in parts.items():
        fitted = getattr(model, f"best_{name}_", getattr(model, f"{name}_", part))
        if not is_estimator(fitted):
            continue
        if (inner := fitted_clusterer(fitted, labels)) is not None:
            return inner
        own: Any = getattr(fitted, "labels_", None)
        is_sole_predictor = own is None and len(parts) == 1 and not _clusterers(fitted)
        if is_sole_predictor or np.array_equal(np.ravel(own), labels):
            return fitted
    return None
