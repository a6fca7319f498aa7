"""Calls any clustering method, ours or not, with whichever inputs its signature names."""

import inspect
import random
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import check_parameters, unknown

INPUTS = ("X", "image", "image_shape", "n_clusters", "random_state", "source")
REQUIRED = inspect.Parameter.empty
_ALIASES = {"features": "X", "img": "image", "seed": "random_state"}
_ALIASES |= dict.fromkeys(("n_components", "num_clusters"), "n_clusters")


class Fitted(NamedTuple):
    labels: NDArray[Any]  # (N,)
    model: Any  # the estimator, or None for a function

    def attribute(self, name: str) -> Any:
        return getattr(self.model, name, None)


class Arguments:
    """A callable's signature, split into the inputs that we supply and its own parameters."""

    def __init__(self, function: Callable[..., Any], skip: int = 0) -> None:
        every = list(inspect.signature(function).parameters.values())[skip:]
        if any(each.kind is each.POSITIONAL_ONLY and each.default is REQUIRED for each in every):
            raise ValueError("Arguments are passed by name: remove the / from the signature.")
        self.open = any(each.kind is each.VAR_KEYWORD for each in every)
        self.defaults = {
            each.name: each.default
            for each in every
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        self.inputs = {name: name for name in self.defaults if name in INPUTS}
        for alias, name in _ALIASES.items():
            if alias in self.defaults and name not in self.inputs:
                self.inputs[alias] = name

    def given(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {argument: inputs[name] for argument, name in self.inputs.items()}

    def requires(self, *names: str) -> bool:
        return any(n in names and self.defaults[a] is REQUIRED for a, n in self.inputs.items())

    def check_names(self, params: Mapping[str, Any], supplied: Mapping[str, Any]) -> None:
        own = [name for name in self.defaults if name not in supplied]
        for name in params:
            if name not in self.defaults and not self.open:
                raise ValueError(unknown("parameter", name, own))
        for name in own:
            if self.defaults[name] is REQUIRED and name not in params:
                raise ValueError(f"The parameter {name!r} needs a value.")


def seed_global_generators(seed: int) -> None:
    """Before each call of a user's code, so that its draws do not depend on what ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


class Method:
    """A function that returns labels, or an estimator class.

    A first argument with no default, whose name is not an input's, receives X.
    """

    def __init__(self, target: Any) -> None:
        self.target = target
        self.is_estimator = inspect.isclass(target)
        self.is_ours = getattr(target, "__module__", "").startswith("fuzzsweep.")
        self.arguments = Arguments(target)
        self._fit = self.arguments
        if self.is_estimator:
            ways = [way for way in ("fit", "fit_predict") if hasattr(target, way)]
            if not ways:
                raise ValueError(f"{target.__name__} has neither fit nor fit_predict.")
            signatures = {way: Arguments(getattr(target, way), skip=1) for way in ways}
            # fit_predict, unless only fit names the inputs that the method wants.
            self._way = max(reversed(ways), key=lambda way: len(signatures[way].inputs))
            self._fit = signatures[self._way]
        first = next(iter(self._fit.defaults), None)
        if first and first not in self._fit.inputs and self._fit.defaults[first] is REQUIRED:
            self._fit.inputs[first] = "X"
        self.wants = {*self.arguments.inputs.values(), *self._fit.inputs.values()}
        self.wants |= {"X"} if self.is_estimator else set()
        self._is_pipeline = self.is_estimator and hasattr(target, "named_steps")

    def _split(self, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """`n_clusters` can be set for any method that takes it, under whatever name."""
        own = dict(params)
        if "n_clusters" in own and "n_clusters" in self.wants:
            return own, {"n_clusters": own.pop("n_clusters")}
        return own, {}

    def check(self, params: Mapping[str, Any]) -> Needs:
        """Refuse unknown or impossible parameters, and say what the method then needs."""
        own, overrides = self._split(params)
        self.arguments.check_names(own, self.arguments.inputs)
        if self.is_estimator:
            self._fit.check_names({}, self._fit.inputs)
        if self.is_ours:
            check_parameters(self.target, params)
        holder = self.target
        if self.is_estimator and not self.arguments.requires("X", "image", "source"):
            stand_ins = dict.fromkeys(INPUTS) | {"n_clusters": 2, "random_state": 0} | overrides
            checks_itself = hasattr(holder, "_parameter_constraints")  # as scikit-learn's own do
            if checks_itself or isinstance(getattr(holder, "needs", None), property):
                holder = self.target(**self.arguments.given(stand_ins) | own)
            if checks_itself:
                holder._validate_params()
        declared = getattr(holder, "needs", None)
        needs = declared if isinstance(declared, Needs) else Needs()
        for arguments in (self.arguments, self._fit):
            if arguments.requires("image", "image_shape"):
                needs = replace(needs, case="image")
            if arguments.requires("source") and not needs.source:
                needs = replace(needs, source="prototypes")
        return needs

    def __call__(self, params: Mapping[str, Any], inputs: Mapping[str, Any]) -> Fitted:
        """Fit once. A method that is not ours gets copies, and seeded global generators."""
        n_samples, shape = len(inputs["X"]), inputs["image_shape"]
        params, overrides = self._split(params)
        if self._is_pipeline:
            params["steps"] = _with_clusters(params["steps"], inputs["n_clusters"])
        inputs = {name: inputs[name] for name in self.wants | {"random_state"}} | overrides
        if not self.is_ours:
            inputs, params = deepcopy(inputs), deepcopy(params)
            seed_global_generators(inputs["random_state"])
        model, labels = None, self.target(**self.arguments.given(inputs) | params)
        if self.is_estimator:
            model = labels
            given = self._fit.given(inputs)
            labels = getattr(model, self._way)(*(() if given else (inputs["X"],)), **given)
            if self._way == "fit":
                labels = model.labels_ if hasattr(model, "labels_") else model.predict(inputs["X"])
        return Fitted(_checked(labels, n_samples, shape), model)


def _with_clusters(steps: Any, n_clusters: int | None) -> Any:
    """A pipeline's last step follows the case, unless its number of clusters was set."""
    *earlier, (name, last) = steps
    arguments, last = Arguments(type(last)), copy(last)
    for argument in (a for a, stands_for in arguments.inputs.items() if stands_for == "n_clusters"):
        if n_clusters and getattr(last, argument) == arguments.defaults[argument]:
            setattr(last, argument, n_clusters)
    return [*earlier, (name, last)]


def _checked(returned: Any, n_samples: int, image_shape: tuple[int, ...] | None) -> NDArray[Any]:
    wanted = f"{(n_samples,)} or {image_shape}" if image_shape else f"{(n_samples,)}"
    if returned is None or (isinstance(returned, tuple) and len(returned) != n_samples):
        what = "None" if returned is None else f"a tuple of {len(returned)}"
        raise ValueError(f"The method returned {what}; expected labels of the shape {wanted}.")
    labels = np.asarray(returned)
    if labels.shape not in ((n_samples,), image_shape):
        raise ValueError(f"The method's labels have the shape {labels.shape}; expected {wanted}.")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise ValueError("The method's labels contain NaN or infinity.")
        if (labels != np.rint(labels)).any():
            raise ValueError("The method's labels are not whole numbers.")
    return labels.reshape(-1)
