"""Which fits of an image are made, and which is kept.

EM ends at a local optimum. Cheap looks at the denoised image say when another run is worth its
time, and the score, the likelihood of each sample given the others, says which run wins.
"""

import math

import numpy as np

from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.mrf.em import EM, Fit
from fuzzsweep.algorithms.mrf.field import SmoothField, paper
from fuzzsweep.algorithms.mrf.start import Start, denoised, flat_samples, relocated

_MOST_SEARCHED = 250_000  # samples; a larger image is thinned for the search
_OVERLAP = 1.5  # deviations between two means
_MOVES = 3
# What a field may leave of the start's misfit to be worth a run before any classes are known, and
# of the start's variance to be beyond doubt after a run.
_PROMISING, _EVIDENT = 0.95, 0.9
# What must be added to the score: by a move, by a doubtful smooth field for each band, and by the
# paper, which has far more freedom.
_MOVE_BITS, _FIELD_BITS, _PAPER_BITS = 0.001, 0.02, 0.1
_LEAST_PAPER = 0.7  # of a page's samples


def searched(em: EM, seed: int) -> EM:
    """On a thinned image if it is large, and else the same."""
    grid = em.lattice.grid
    stride = math.ceil((grid.n_samples / _MOST_SEARCHED) ** (1 / grid.ndim))
    return em.thinned(stride, seed) if stride > 1 else em


def best_fit(em: EM, n_classes: int, field: str, seed: int) -> tuple[Fit, str]:
    """The best fit under the estimator's parameter `field`, and the kind of field that it has."""
    grid = em.lattice.grid
    tries_paper = field == "paper" or (field == "auto" and grid.ndim == 2)
    page = _on_paper(em, n_classes, seed) if tries_paper else None
    if page is not None and field == "paper":
        return page, "paper"

    thinned = searched(em, seed)
    search = _Search(thinned, n_classes, seed)
    fit = search.with_field() if field in ("auto", "smooth") else search.without_field()
    if thinned is not em:
        smooth = None
        if isinstance(fit.field, SmoothField) and not fit.field.is_flat:
            smooth = SmoothField(em.bands, grid).adopt(fit.field)
        fit = em.run(fit.classes, smooth)

    if page is not None and page.score > fit.score + _PAPER_BITS:
        return page, "paper"
    return fit, "none" if fit.gains is None else "smooth"


def _on_paper(em: EM, n_classes: int, seed: int) -> Fit | None:
    """The fit with the paper as its field, if the image is mostly bright with dark strokes."""
    X = denoised(em.bands, em.lattice.grid, n_classes)
    gains = paper(em.bands.brightness(X), em.lattice.grid)
    if gains is None:
        return None
    fit = em.run(Start.of(X / gains[:, None], n_classes, seed).classes(em.bands.noise), gains)
    brightest = em.bands.brightness(fit.classes.means).argmax()
    return fit if fit.beliefs[brightest].mean() > _LEAST_PAPER else None


class _Search:
    """The fits of one image with a smooth field or none."""

    def __init__(self, em: EM, n_classes: int, seed: int) -> None:
        self._em, self._n_classes, self._seed = em, n_classes, seed
        self._bands, self._grid = em.bands, em.lattice.grid
        self._denoised = denoised(self._bands, self._grid, n_classes)
        self._plain = Start.of(self._denoised, n_classes, seed)

    def without_field(self) -> Fit:
        return self._run(self._plain, None)

    def with_field(self) -> Fit:
        """The fit may still end without one."""
        field = SmoothField(self._bands, self._grid)
        fit = self._run(self._plain, field)

        # Where regions are wide, wrong classes can stand in for a field and never give way to it.
        field.start(self._bands.brightness(self._denoised), self._grid)
        start = self._start(self._grid.gather(field.gains()))
        if start.misfit < _PROMISING * self._plain.misfit:
            fit = max(fit, self._run(start, field), key=lambda each: each.score)

        # And a field can stand in for classes, above all for those that the noise runs together.
        if fit.gains is None:
            return fit
        evened = self._start(fit.gains / fit.gains.mean())
        if fit.classes.separation > _OVERLAP and evened.variance < _EVIDENT * self._plain.variance:
            return fit
        unlit = self.without_field()
        return fit if fit.score > unlit.score + _FIELD_BITS * len(self._bands.values) else unlit

    def _evened(self, gains: Array | None) -> Array:
        return self._denoised if gains is None else self._denoised / gains[:, None]

    def _start(self, gains: Array) -> Start:
        return Start.of(self._evened(gains), self._n_classes, self._seed, n_init=3)

    def _run(self, start: Start, field: SmoothField | None) -> Fit:
        """EM, and again for as long as moving a class to an unexplained level raises the score."""
        fit = self._em.run(start.classes(self._bands.noise), field)
        for _ in range(_MOVES):
            flat = flat_samples(self._evened(fit.gains), *self._bands.probes)
            means = relocated(fit.classes.means, fit.beliefs.mean(axis=1), flat)
            if means is None:
                break
            other = self._em.run(fit.classes._replace(means=means), fit.field)
            if other.score < fit.score + _MOVE_BITS:
                break
            fit = other
        if fit.classes.separation >= _OVERLAP:
            return fit
        # Classes that overlap have no modes to start from, and k-means favours the large ones.
        means = fit.classes.means
        order = self._bands.brightness(means).argsort()
        spread = np.linspace(means[order[0]], means[order[-1]], len(means))
        other = self._em.run(fit.classes._replace(means=spread), fit.field)
        return self._restarted(max(fit, other, key=lambda each: each.score))

    def _restarted(self, fit: Fit) -> Fit:
        """Where a value says little, the messages keep borders that earlier means drew."""
        for _ in range(_MOVES):
            before, fit = fit, self._em.run(fit.classes, fit.field)
            if fit.score < before.score + _MOVE_BITS:
                return max(before, fit, key=lambda each: each.score)
        return fit
