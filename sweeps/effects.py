"""Refuses the settings of a sweep that could not take effect, and so would be dropped unseen."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from fuzzsweep.algorithms.imaging.features import FEATURES
from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.transforms import TRANSFORMS
from fuzzsweep.datasets.case import Form
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.candidates import Algorithm, is_feature
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.sweep import Entry

Place = tuple[str, ...]  # the keys that lead to a setting within its entry


def _fixed(entry: Entry) -> Iterator[Place]:
    if entry.features:
        yield ("features",)
    yield from (("params", name) for name in entry.params)
    for dataset, params in entry.params_for.items():
        yield from (("params_for", dataset, name) for name in params)


def _searched(entry: Entry) -> Iterator[Place]:
    if entry.optuna:
        yield from (("optuna", "space", name) for name in entry.optuna.space)
    yield from (("grid", name) for grid in entry.grid for name in grid)


def _check_overridden(entry: Entry) -> None:
    if entry.optuna:
        always = {name for name, each in entry.optuna.space.items() if not each.when}
    else:
        always = set.intersection(*map(set, entry.grid))
    for place in _fixed(entry):
        if place[-1] in always:
            message = f"{place[-1]!r} is also searched, so this value is never used: keep one."
            raise SettingError(message, *place)
    if entry.features and "features" in entry.params:
        raise SettingError("The features are also set under params: keep one.", "features")


def _check_space(entry: Entry) -> None:
    if entry.optuna is None:
        return
    for name, each in entry.optuna.space.items():
        unused = each.model_dump(exclude={"choices", "when"}, exclude_defaults=True)
        if each.choices and unused:
            message = f"{min(unused)!r} is for a range from low to high, not for choices."
            raise SettingError(message, "optuna", "space", name, min(unused))


def _values(entry: Entry, place: Place) -> list[Any]:
    """All that the setting at this place may be."""
    if place[0] == "grid":
        return [value for grid in entry.grid for value in grid.get(place[-1], ())]
    if place[0] == "optuna" and entry.optuna:
        return entry.optuna.space[place[-1]].examples
    if place[0] == "features":
        return [entry.features]
    return [(entry.params if place[0] == "params" else entry.params_for[place[1]])[place[-1]]]


def _feature_places(entry: Entry) -> list[Place]:
    return [place for place in (*_fixed(entry), *_searched(entry)) if is_feature(place[-1])]


def _check_features(algorithm: Algorithm, scenes: Sequence[Scene]) -> None:
    places = _feature_places(algorithm.entry)
    is_chosen = algorithm.entry.follows_reference or any(p[-1] == "features" for p in places)
    for place in places:
        dataset = place[1] if place[0] == "params_for" else ""
        reached = [scene for scene in scenes if dataset in ("", scene.dataset)]
        if place[-1] == "features":
            forms = {None, *(scene.facts.form for scene in reached)}
            for features in filter(None, _values(algorithm.entry, place)):
                if (form := algorithm.form_of(features, dataset)) not in forms:
                    fitting = ", ".join(TRANSFORMS if form == "image" else FEATURES)
                    message = f"These features are for {form}s, and reach none. Try {fitting}."
                    raise SettingError(message, *place)
        elif not is_chosen and not any(scene.features for scene in reached):
            message = "The tables' columns are used as they are: set `features` too, such as pca."
            raise SettingError(message, *place)
        if not algorithm.method.sees_features:
            message = f"{algorithm.name} works on the image itself, so features cannot reach it."
            raise SettingError(message, *place)


def _check_datasets(entry: Entry, scenes: Sequence[Scene]) -> None:
    known = sorted({scene.dataset for scene in scenes})
    for dataset in entry.params_for:
        if dataset not in known:
            raise SettingError(unknown("dataset", dataset, known), "params_for", dataset)


def check_effects(algorithms: Sequence[Algorithm], scenes: Sequence[Scene] | None) -> None:
    """Raise a `SettingError` for the first setting of an algorithm that no fit would receive.

    Without `scenes`, only for one that could reach no fit on any data.
    """
    for position, algorithm in enumerate(algorithms):
        with at("algorithms", position):
            _check_overridden(algorithm.entry)
            _check_space(algorithm.entry)
            if scenes is not None:
                _check_datasets(algorithm.entry, scenes)
                _check_features(algorithm, scenes)


def _extracts_from_images(algorithm: Algorithm) -> bool:
    entry = algorithm.entry
    chosen = [v for p in _feature_places(entry) if p[-1] == "features" for v in _values(entry, p)]
    if any(chosen):
        return any(algorithm.form_of(features) == "image" for features in filter(None, chosen))
    return bool(_feature_places(entry))


def left_clean(
    algorithms: Sequence[Algorithm], scenes: Sequence[Scene], noisy: Collection[Form]
) -> list[str]:
    """In words, the datasets that the sweep's noise and features pass over.

    `noisy` has the kinds of case for which the sweep has noise.
    """
    with_noise = {scene.dataset for scene in scenes if scene.noise.steps}
    extracts = any(map(_extracts_from_images, algorithms))
    notes = []
    for name, form in {scene.dataset: scene.facts.form for scene in scenes}.items():
        other = "table" if form == "image" else "image"
        unused = []
        if other in noisy and name not in with_noise:
            unused.append("noise")
        if extracts and form == "table":
            unused.append("features")
        if unused:
            stay = "go" if name in with_noise else "stay clean,"
            notes.append(
                f"{name}: {form}s {stay} without the {' and '.join(unused)} that {other}s get"
            )
    return notes
