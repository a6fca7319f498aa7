"""Calls any clustering method with whichever inputs its signature names."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms import nested
from fuzzsweep.algorithms.arguments import INPUTS, OPTIONAL, REQUIRED, Arguments
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Allowed, check_parameters

# For an estimator that is made only to be asked what it takes and needs.
_STAND_INS = dict.fromkeys(INPUTS) | {"n_clusters": 2, "random_state": 0}
_OF_THE_GRID = {"image_shape", "roi", "spacing"}  # which no step of a pipeline changes


class Fitted(NamedTuple):
    labels: NDArray[Any]  # (N,)
    model: Any  # the estimator, or None for a function
    clusterer: Any = None  # within a meta-estimator, the one whose labels these are
    others: tuple["Fitted", ...] = ()  # with the further numbers of clusters of a table's truths

    def attribute(self, name: str) -> Any:
        """The model's, or else its clusterer's; but not centres, which may be of other features."""
        found = getattr(self.model, name, None)
        if found is None and name != "cluster_centers_":
            return getattr(self.clusterer, name, None)
        return found


def seed_global_generators(seed: int) -> None:
    """Before each call of a user's code, so that its draws do not depend on what ran before."""
    random.seed(int(seed))
    np.random.seed(seed)  # noqa: NPY002


@contextmanager
def own_generators() -> Iterator[None]:
    """Leave NumPy's and Python's global generators as they were, whatever is drawn within.

    This takes longer than a small fit, so it goes around each public call and not around each fit.
    """
    python, numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


class Method:
    """A function that returns labels, or an estimator class.

    A first argument with no default, whose name is not an input's, receives X. What else sets
    methods apart is declared by attributes, which subclasses inherit: `needs`, `reads_features`,
    `reads_source_labels` and `parameter_rules`.
    """

    def __init__(self, target: Any) -> None:
        self.target = target
        self.is_estimator = inspect.isclass(target)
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
        takes_features = bool(self.wants & {"X", "source"})
        self.sees_features = takes_features and getattr(target, "reads_features", True)
        self.sees_features |= "patch_features" in self.wants
        self.reads_source_labels: bool = getattr(target, "reads_source_labels", True)
        self.rules: dict[str, Allowed] = getattr(target, "parameter_rules", dict)()
        self.keeps_inputs = _keeps_inputs(target)

    def _is_meta(self, params: Mapping[str, Any]) -> bool:
        """Whether it is an estimator that holds others, and has a way to set their parameters."""
        if not (self.is_estimator and hasattr(self.target, "set_params")):
            return False
        values = (params.get(name, default) for name, default in self.arguments.defaults.items())
        return any(map(nested.holds_estimator, values))

    def _split(self, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The parameters for the call or the constructor, and those for the estimators within.

        `n_clusters` is neither: it replaces the case's, under whatever name the method takes it.
        """
        own = dict(params)
        if "n_clusters" in self.wants:
            own.pop("n_clusters", None)
        if not self._is_meta(own):
            return own, {}
        is_open, named = self.arguments.open, self.arguments.defaults
        inner = [name for name in own if name not in named and ("__" in name or not is_open)]
        return {k: v for k, v in own.items() if k not in inner}, {k: own[k] for k in inner}

    def _made(self, params: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
        """The function's result or the estimator, before any input reaches a nested one."""
        own, inner = self._split(params)
        made = self.target(**self.arguments.given(inputs) | own)
        if not self._is_meta(params):
            return made
        made = deepcopy(made)  # since its parts are the user's own objects, or shared defaults
        inner.pop("n_clusters", None)
        nested.set_nested(made, deepcopy(inner))
        return made

    def nested_receivers(self, params: Mapping[str, Any], input_name: str) -> list[nested.Receiver]:
        """The nested estimators that get `n_clusters` or `random_state`, if the method does not."""
        if input_name in self.wants or not self._is_meta(params):
            return []
        self._check_names(params)
        return nested.receivers(self._made(params, _STAND_INS), input_name)

    def counts(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that stand for the number of clusters, with their defaults."""
        if "n_clusters" not in self.wants:
            return {each.path: each.default for each in self.nested_receivers(params, "n_clusters")}
        signatures = (self.arguments, self._fit)
        return {n: each.defaults[n] for each in signatures for n in each.named("n_clusters")}

    def takes(self, name: str, params: Mapping[str, Any]) -> bool:
        """Whether a parameter of this name could be added to `params`."""
        if name == "n_clusters":
            return bool(self.counts(params))
        if self.arguments.open or name in self.arguments.defaults:
            return True
        return self._is_meta(params) and name in self._made(params, _STAND_INS).get_params()

    def build(self, params: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
        """The estimator, ready to be fitted; or, of a function, what it returns."""
        inputs = _with_count(inputs, params)
        made = self._made(params, inputs)
        if not self._is_meta(params):
            return made
        if "n_clusters" not in self.wants:
            paths = [each.path for each in nested.receivers(made, "n_clusters")]
            if "n_clusters" in params and not paths and not self.arguments.open:
                raise ValueError(
                    f"n_clusters cannot be set: nothing in this {type(made).__name__} takes it, "
                    "or it is searched there."
                )
            nested.set_nested(made, {p: inputs["n_clusters"] for p in paths if p not in params})
        if "random_state" not in self.wants:
            nested.set_nested(made, nested.seeds(made, int(inputs["random_state"])))
        return made

    def _check_names(self, params: Mapping[str, Any]) -> None:
        self.arguments.check_names(self._split(params)[0], self.arguments.inputs)
        if self.is_estimator:
            self._fit.check_names({}, self._fit.inputs)

    def check(self, params: Mapping[str, Any]) -> Needs:
        """Refuse unknown or impossible parameters, and say what the method then needs."""
        self._check_names(params)
        if self.rules:
            check_parameters(self.target, params)
        holder, is_meta = self.target, self._is_meta(params)
        signatures = [self.arguments, self._fit]
        if self.is_estimator and not self.arguments.requires("X", "image", "source"):
            has_property = isinstance(getattr(holder, "needs", None), property)
            if is_meta or has_property or hasattr(holder, "_parameter_constraints"):
                holder = self.build(params, _STAND_INS)
                for estimator in (holder, *(nested.all_parts(holder) if is_meta else ())):
                    _validate(estimator)
        needs = _declared_needs(holder)
        if is_meta and not inspect.isclass(holder):
            prefix, last = nested.last_step(holder)
            if prefix:
                signatures.append(Arguments(last.fit))
                if not hasattr(holder, "needs"):
                    needs = _needs_after_steps(last)
            self._check_parts_are_fed(holder, signatures)
        for arguments in signatures:
            if arguments.requires("image", "image_shape"):
                needs = replace(needs, case="image")
            if arguments.requires("source") and not needs.source:
                needs = replace(needs, source="prototypes")
        named = {name for arguments in signatures for name in arguments.inputs.values()}
        if named & {"image", "image_shape"} and "roi" not in named:
            needs = replace(needs, roi=False)  # it would take the rows of X for the whole grid
        return needs

    def _check_parts_are_fed(self, model: Any, signatures: list[Arguments]) -> None:
        """Refuse a part that would lack its grid or its source, and so run as a plainer method."""
        gets_grid = any({"image", "image_shape"} & set(each.inputs.values()) for each in signatures)
        for part in nested.all_clusterers(model):
            needs, inputs = _declared_needs(part), Arguments(part.fit).inputs.values()
            if needs.case == "image" and not gets_grid:
                lacking = "image_shape"
            elif needs.source and "source" in inputs and "source" not in self.wants:
                lacking = "source"
            else:
                continue
            raise ValueError(
                f"{type(part).__name__} needs `{lacking}`, which {type(model).__name__} does not "
                f"pass on. Wrap it in a function or an estimator that takes `{lacking}`."
            )

    def __call__(self, params: Mapping[str, Any], inputs: Mapping[str, Any]) -> Fitted:
        """Fit once, with seeded global generators, and on copies if the fit might change them."""
        inputs = _with_count({"n_clusters": None, **OPTIONAL, **inputs}, params)
        n_samples, shape, roi = len(inputs["X"]), inputs["image_shape"], inputs["roi"]
        is_meta = self._is_meta(params)
        wanted = self.wants | {"n_clusters", "random_state"}
        inputs = {
            name: value
            for name, value in inputs.items()
            if name in wanted or (is_meta and name in _OF_THE_GRID)
        }
        if not self.keeps_inputs:
            params, inputs = _copied(params), _copied(inputs)
        seed_global_generators(inputs["random_state"])
        made = self.build(params, inputs)
        if not self.is_estimator:
            return Fitted(_checked(made, n_samples, shape, roi), None)
        labels = _checked(self._labels(made, inputs), n_samples, shape, roi)
        clusterer = nested.fitted_clusterer(made, labels) if is_meta else None
        return Fitted(labels, made, clusterer)

    def _labels(self, estimator: Any, inputs: Mapping[str, Any]) -> Any:
        """Fit it. A meta-estimator has `fit_predict` only if the estimator within has."""
        given = self._fit.given(inputs)
        first = () if given else (inputs["X"],)
        given |= _for_last_step(estimator, inputs)
        if self._way == "fit_predict" and hasattr(estimator, "fit_predict"):
            return estimator.fit_predict(*first, **given)
        estimator.fit(*first, **given)
        if hasattr(estimator, "labels_"):
            return estimator.labels_
        return estimator.predict(inputs["X"])


def _declared_needs(holder: Any) -> Needs:
    declared = getattr(holder, "needs", None)
    return declared if isinstance(declared, Needs) else Needs()


def _needs_after_steps(last: Any) -> Needs:
    """A pipeline's needs: its last step's, but for those about features and randomness."""
    needs = _declared_needs(last)
    return Needs(
        case=needs.case,
        dimensions=needs.dimensions,
        roi=needs.roi,
        max_samples=needs.max_samples,
        threads=needs.threads,
        gpus=needs.gpus,
    )


def _for_last_step(estimator: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by which a pipeline hands the grid to its last step."""
    prefix, last = nested.last_step(estimator)
    if not prefix:
        return {}
    fit = Arguments(last.fit)
    fit.inputs = {argument: name for argument, name in fit.inputs.items() if name in _OF_THE_GRID}
    return {prefix + argument: value for argument, value in fit.given(inputs).items()}


def _keeps_inputs(target: Any) -> bool:
    """Whether its `fit` declares that, and is all that its `fit_predict` calls."""
    fit, fit_predict = getattr(target, "fit", None), getattr(target, "fit_predict", None)
    only_fits = getattr(fit_predict, "__qualname__", "") == "ClusterMixin.fit_predict"
    return only_fits and hasattr(fit, "keeps_inputs")


def _with_count(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**inputs, "n_clusters": params["n_clusters"]} if "n_clusters" in params else inputs


def _validate(estimator: Any) -> None:
    """Check an instance's parameters, if it says what they may be in our way or scikit-learn's."""
    if hasattr(estimator, "parameter_rules"):
        check_parameters(type(estimator), vars(estimator))
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()


def _copy(value: Any) -> Any:
    """Most values are numbers or arrays of them, for which `deepcopy` takes as long as a fit."""
    if type(value) in (int, float, str, type(None)):
        return value
    is_plain = type(value) is np.ndarray and not value.dtype.hasobject
    return value.copy("K") if is_plain else deepcopy(value)


def _copied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _copy(value) for name, value in values.items()}


def _checked(
    returned: Any, n_samples: int, image_shape: tuple[int, ...] | None, roi: NDArray[Any] | None
) -> NDArray[Any]:
    """The labels (N,) of the samples. Of a whole grid's, those outside `roi` may be anything."""
    wanted = f"{(n_samples,)} or {image_shape}" if image_shape else f"{(n_samples,)}"
    if returned is None or (isinstance(returned, tuple) and len(returned) != n_samples):
        what = "None" if returned is None else f"a tuple of {len(returned)}"
        raise ValueError(f"The method returned {what}; expected labels of the shape {wanted}.")
    labels = np.asarray(returned)
    if image_shape and roi is not None and labels.shape in (image_shape, (roi.size,)):
        labels = Grid(image_shape, roi).gather(labels.reshape(image_shape))
    if labels.shape not in ((n_samples,), image_shape):
        raise ValueError(f"The method's labels have the shape {labels.shape}; expected {wanted}.")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise ValueError("The method's labels contain NaN or infinity.")
        if (labels != np.rint(labels)).any():
            raise ValueError("The method's labels are not whole numbers.")
    return labels.reshape(-1)
