"""MVMC's search. `views` (L, N, N) holds symmetric dissimilarities as 16-bit integers.

Successive children differ in few samples, so each is scored by moving those samples in a running
tally. Integer sums make that exact: a score does not depend on what was scored before.
"""

from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array

_SMALLEST_CLUSTER = 3
_LEAST_WEIGHT = 1e-5


class Tally(NamedTuple):
    """The partition that was decoded last."""

    labels: Array  # (N,) int32
    sums: Array  # (L, K, N) int32: each sample's summed dissimilarity to each cluster


class Population(NamedTuple):
    """One solution for each of P weight vectors."""

    weights: Array  # (P, L)
    neighbours: Array  # (P, T): the nearest weight vectors
    medoids: Array  # (P, K)
    decoders: Array  # (P,): the weight vector under which a solution was decoded
    objectives: Array  # (P, L)
    ideal: Array  # (L,): the best objectives so far


@kernel
def decode(views: Array, medoids: Array, weights: Array, tally: Tally) -> None:
    """Move every sample to its nearest medoid in the weighted sum of the views."""
    samples = views.shape[1]
    nearest, labels = np.full(samples, np.inf, np.float32), np.zeros(samples, np.int32)
    blend = np.empty(samples, np.float32)
    for k in range(len(medoids)):
        blend[:] = 0
        for view in range(len(views)):
            weight, row = np.float32(weights[view]), views[view, medoids[k]]
            for i in range(samples):
                blend[i] += weight * np.float32(row[i])
        for i in range(samples):
            labels[i] = k if blend[i] < nearest[i] else labels[i]
            nearest[i] = min(blend[i], nearest[i])
    for sample in range(samples):
        old, new = tally.labels[sample], labels[sample]
        if old != new:
            tally.labels[sample] = new
            for view in range(len(views)):
                row, left, joined = (
                    views[view, sample],
                    tally.sums[view, old],
                    tally.sums[view, new],
                )
                for i in range(samples):
                    left[i] -= row[i]
                    joined[i] += row[i]


@kernel
def evaluate(tally: Tally, nadir: Array, objectives: Array) -> None:
    """Fill `objectives` (L,): the clusters' summed dissimilarities to their best medoids."""
    views, clusters, samples = tally.sums.shape
    objectives[:] = 0
    most = np.iinfo(np.int32).max
    for k in range(clusters):
        size = 0
        for i in range(samples):
            size += tally.labels[i] == k
        if size < _SMALLEST_CLUSTER:
            objectives[:] = 1
            return
        for view in range(views):
            least, sums = most, tally.sums[view, k]
            for i in range(samples):
                least = min(least, sums[i] | (0 if tally.labels[i] == k else most))
            objectives[view] += least
    for view in range(views):
        objectives[view] /= nadir[view]


@inline
def _holds(genes: Array, gene: int) -> bool:
    found = False
    for each in genes:
        found |= each == gene
    return found


@inline
def _breed(
    first: Array, second: Array, draws: Array, mutation: float, samples: int, child: Array
) -> None:
    genes = len(child)
    for k in range(genes):
        child[k] = first[k] if draws[k] < 0.5 else -1
    donor = 0
    for k in range(genes):
        while child[k] < 0:
            if not _holds(child, second[donor]):
                child[k] = second[donor]
            donor += 1
    if genes >= samples:  # no other sample is left to mutate to
        return
    for k in range(genes):
        if draws[genes + k] < mutation:
            gene = int(draws[genes + k] / mutation * samples)
            while _holds(child, gene % samples):
                gene += 1
            child[k] = gene % samples


@inline
def _fitness(objectives: Array, weights: Array, ideal: Array) -> float:
    """Tchebycheff's scalarisation; less is better."""
    worst = 0.0
    for view in range(len(ideal)):
        worst = max(worst, max(weights[view], _LEAST_WEIGHT) * (objectives[view] - ideal[view]))
    return worst


@kernel
def generation(
    views: Array, nadir: Array, mutation: float, draws: Array, tally: Tally, population: Population
) -> None:
    """One child for each weight vector. `draws` (P, 2 K + 2) is uniform on [0, 1)."""
    weights, neighbours, medoids, decoders, objectives, ideal = population
    child, scores = np.empty(medoids.shape[1], medoids.dtype), np.empty(len(views))
    near = neighbours.shape[1]
    for p in range(len(weights)):
        one = int(draws[p, -1] * near)
        other = (one + 1 + int(draws[p, -2] * (near - 1))) % near
        first, second = medoids[neighbours[p, one]], medoids[neighbours[p, other]]
        _breed(first, second, draws[p], mutation, views.shape[1], child)
        decode(views, child, weights[p], tally)
        evaluate(tally, nadir, scores)
        for view in range(len(views)):
            ideal[view] = min(ideal[view], scores[view])
        for q in neighbours[p]:
            if _fitness(scores, weights[q], ideal) < _fitness(objectives[q], weights[q], ideal):
                decoders[q] = p
                for k in range(len(child)):
                    medoids[q, k] = child[k]
                for view in range(len(views)):
                    objectives[q, view] = scores[view]
