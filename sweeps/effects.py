"""Refuses the settings of a sweep that could not take effect, and so would be dropped unseen."""

from collections.abc import Iterator, Sequence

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
    for name, each in entry.optuna.space.items() if entry.optuna else ():
        unused = each.model_dump(exclude={"choices", "when"}, exclude_defaults=True)
        if each.choices and unused:
            message = f"{min(unused)!r} is for a range from low to high, not for choices."
            raise SettingError(message, "optuna", "space", name, min(unused))


def _check_features(algorithm: Algorithm, scenes: Sequence[Scene]) -> None:
    with_images = {scene.dataset for scene in scenes if scene.facts.form == "image"}
    for place in (*_fixed(algorithm.entry), *_searched(algorithm.entry)):
        if not is_feature(place[-1]):
            continue
        if not with_images or (place[0] == "params_for" and place[1] not in with_images):
            message = "Features are extracted from images; a table's columns are used as they are."
            raise SettingError(message, *place)
        if not algorithm.method.sees_features:
            message = f"{algorithm.name} works on the image itself, so features cannot reach it."
            raise SettingError(message, *place)


def check_effects(algorithms: Sequence[Algorithm], scenes: Sequence[Scene]) -> None:
    """Raise a `SettingError` for the first setting of an algorithm that no fit would receive."""
    for position, algorithm in enumerate(algorithms):
        with at("algorithms", position):
            _check_overridden(algorithm.entry)
            _check_space(algorithm.entry)
            _check_features(algorithm, scenes)


def left_clean(entries: Sequence[Entry], scenes: Sequence[Scene], noisy: bool) -> list[str]:
    """In words, the tables that the sweep's noise and features pass over."""
    places = (place for entry in entries for place in (*_fixed(entry), *_searched(entry)))
    unused = ["noise"] * noisy + ["features"] * any(is_feature(place[-1]) for place in places)
    tables = dict.fromkeys(scene.dataset for scene in scenes if scene.facts.form == "table")
    return [
        f"{name}: tables stay clean, without the {' and '.join(unused)} that images get"
        for name in tables
        if unused
    ]
