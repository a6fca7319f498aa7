"""Independent units: the scenes that count as one in selection, means, rankings and tests."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class SceneName(NamedTuple):
    """What tells a scene from every other of its sweep."""

    dataset: str
    case: str
    noise: str
    level: float
    draw: int


def draws_of(names: Sequence[SceneName]) -> list[list[int]]:
    """For each case at each noise level, the positions of its draws."""
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name._replace(draw=0)].append(position)
    return list(positions.values())


class SceneInfo(NamedTuple):
    """What selection and the statistics may know of a scene."""

    dataset: str
    group: str
    noise: tuple[str, float]
    labelled: bool
    group_is_named: bool = False  # by the dataset's `group`, and so holds across datasets
    data: str = ""  # the digest of the clean data, if it is known


def _links(scene: SceneInfo) -> Iterator[Hashable]:
    yield "case", scene.dataset, scene.group
    if scene.group_is_named:
        yield "group", scene.group
    if scene.data:
        yield "data", scene.data


def units_of(scenes: Sequence[SceneInfo]) -> list[int]:
    """A number for each scene, from 0, shared by all that a chain of groups and copies links."""
    parent = list(range(len(scenes)))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    first: dict[Hashable, int] = {}
    for i, scene in enumerate(scenes):
        for link in _links(scene):
            parent[root(i)] = root(first.setdefault(link, i))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(i), len(numbers)) for i in range(len(scenes))]


def unit_weights(units: ArrayLike) -> NDArray[np.float64]:
    """The weight of each scene, given its unit, such that every unit weighs the same in all.

    Where the units are of one size, every weight is exactly 1.
    """
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return np.asarray(sizes.max(initial=1) / sizes[unit])


def unit_means(values: NDArray[np.float64], units: NDArray[np.intp]) -> NDArray[np.float64]:
    """The mean of the scenes' finite values in each unit that has any, by rising unit."""
    known = np.isfinite(values)
    sums, sizes = np.bincount(units[known], values[known]), np.bincount(units[known])
    return np.asarray(sums[sizes > 0] / sizes[sizes > 0])
