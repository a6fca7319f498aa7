"""The number of classes, if it is not given.

The score alone cannot tell it, since in a real image each further class explains a little more
shading and a few more mixed samples. So the classes must also look like classes.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.mrf.bands import Bands
from fuzzsweep.algorithms.mrf.em import EM, Fit
from fuzzsweep.algorithms.mrf.search import best_fit, searched

MOST_CLASSES = 12
_LEAST_GAIN, _LEAST_TOTAL = 0.008, 40  # bits that a class adds: for a sample, and for the image
_ALIKE, _APART = 0.6, 3.0  # deviations between the closest means
_FLAT = 0.075  # a misfit; values that are spread evenly between the means have 1/12
_THIN = 0.62  # the share of a class's neighbours that are its own
_BETWEEN = 0.55  # how far the directions to its other neighbours' means agree, from 0 to 1
_FADING = 0.2  # of the gain before
_CHANCE = 5.0  # standard errors of the correlation between neighbours
_PATIENCE = 2  # further classes in a row that are of no use


class Trial(NamedTuple):
    """What a fit says for or against its number of classes."""

    n_classes: int
    gain: float  # in the score, over the best fit with fewer
    is_needed: bool  # whether that gain is more than chance
    misfit: float  # of the least flat class
    has_mixture: bool

    @classmethod
    def of(cls, fit: Fit, bands: Bands, score_before: float) -> "Trial":
        gain, separation = fit.score - score_before, fit.classes.separation
        probes, neighbours = bands.probes
        pairs = np.stack(np.broadcast_arrays(probes, neighbours))[:, neighbours >= 0]
        is_clear = separation > _APART or (
            separation > _ALIKE and gain > _LEAST_GAIN and _neighbours_correlate(bands, pairs)
        )
        is_needed = is_clear and gain * bands.values.shape[1] > _LEAST_TOTAL
        labels, means = fit.beliefs.argmax(axis=0)[pairs], fit.classes.means
        misfit = _misfit(fit, bands, pairs, labels)
        return cls(len(means), gain, is_needed, misfit, _has_mixture(means, labels))


def _neighbours_correlate(bands: Bands, pairs: Array) -> bool:
    """Whether the image is more than white noise, in some band of the `pairs` (2, P).

    The score cannot tell, since overlapping classes gain a little on noise too.
    """
    centred = bands.values - bands.values.mean(axis=1, keepdims=True)
    products = centred[:, pairs].prod(axis=1)
    return bool((np.abs(products.sum(axis=1)) > _CHANCE * np.linalg.norm(products, axis=1)).any())


def _misfit(fit: Fit, bands: Bands, pairs: Array, labels: Array) -> float:
    """The largest variance of a class towards the nearest other, over their squared gap.

    It is the covariance of the `pairs` (2, P) of neighbours within the class, so noise cancels.
    """
    means, values = fit.classes.means, bands.values.T[pairs]
    extreme = (values <= bands.low) | (values >= bands.high)
    impulses = (extreme & fit.classes.impulses.any(axis=0)).any(axis=(0, 2))
    if fit.gains is not None:
        values /= fit.gains[pairs, None]
    squares = cdist(means, means, "sqeuclidean") + 1e-12
    np.fill_diagonal(squares, np.inf)
    towards = (means[squares.argmin(axis=1)] - means) / squares.min(axis=1, keepdims=True)
    misfit = 0.0
    for k, direction in enumerate(towards):
        within = (labels == k).all(axis=0) & ~impulses
        if np.count_nonzero(within) > 1:
            misfit = max(misfit, np.cov(values[:, within] @ direction)[0, 1])
    return misfit


def _has_mixture(means: Array, labels: Array) -> bool:
    """Whether a class is a thin seam between others, and between them in value too."""
    contacts = np.zeros((len(means), len(means)))
    np.add.at(contacts, tuple(labels), 1)
    own = contacts.diagonal()
    foreign = contacts.sum(axis=1) - own
    directions = (means - means[:, None]) / (cdist(means, means)[..., None] + 1e-12)
    pull = np.linalg.norm(np.einsum("ab,abd->ad", contacts, directions), axis=1)
    return bool(((own < _THIN * (own + foreign)) & (pull < _BETWEEN * foreign)).any())


def trials(em: EM, field: str, seed: int) -> list[Trial]:
    """Fits of 2, 3 and more classes, until further ones add nothing or only take up seams."""
    em = searched(em, seed)
    score = best_fit(em, 1, "none", seed)[0].score
    found: list[Trial] = []
    for n_classes in range(2, MOST_CLASSES + 1):
        fit = best_fit(em, n_classes, field, seed)[0]
        found.append(Trial.of(fit, em.bands, score))
        score = max(score, fit.score)
        if sum(not each.is_needed or each.has_mixture for each in found[-_PATIENCE:]) == _PATIENCE:
            break
    return found


def chosen(found: list[Trial]) -> int:
    """The most classes that are all flat; or else the flatter of the first two fits.

    Strong noise hides how flat classes are. Then a score that rises and suddenly stops tells it.
    """
    useful = [each for each in found if each.is_needed and not each.has_mixture]
    if not useful:
        return 1
    last = found.index(useful[-1])
    stops = not (found[-1].is_needed or found[-2].is_needed)
    if stops and last and found[last].gain > _FADING * found[last - 1].gain:
        return found[last].n_classes
    if flat := [each for each in useful if each.misfit < _FLAT]:
        return flat[-1].n_classes
    return min(useful[:2], key=lambda each: each.misfit).n_classes


def count_classes(em: EM, field: str, seed: int) -> int:
    """From 1 to `MOST_CLASSES`, under the estimator's parameter `field`."""
    return chosen(trials(em, field, seed))
