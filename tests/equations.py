"""Qian et al. 2017, equations 2-14, in plain float64 NumPy, and data to try them on."""

import numpy as np


def blobs(n=600, d=5, k=4, seed=0, gap=3.0):
    rng = np.random.default_rng(seed)
    centres = gap * rng.normal(size=(k, d))
    labels = np.arange(n) % k
    return centres[labels] + rng.normal(size=(n, d)), labels, centres


def squared_distances(X, V):
    return ((X[:, None, :] - V[None, :, :]) ** 2).sum(axis=2)


def memberships(X, V, m):
    d = squared_distances(X, V)
    with np.errstate(over="ignore"):
        return 1 / ((d[:, :, None] / d[:, None, :]) ** (1 / (m - 1))).sum(axis=2)


def fcm(X, V, m, passes):
    for _ in range(passes):
        W = memberships(X, V, m) ** m
        V = W.T @ X / W.sum(axis=0)[:, None]
    return V


def kl_tfcm(X, V, source, form, beta, lam, m, m1, m2, passes):
    """The final centres, the raw centres and the matching degrees."""
    for _ in range(passes):
        W, Q = memberships(X, V, m1) ** m1, memberships(V, source, m2) ** m2
        V = (W.T @ X + beta * Q @ source) / (W.sum(axis=0) + beta * Q.sum(axis=1))[:, None]
    raw, P = V, memberships(V, source, m2)
    references = source[P.argmax(axis=1)] if form == "crisp" else P @ source
    for _ in range(passes):
        W = memberships(X, V, m) ** m
        V = (W.T @ X + lam * references) / (W.sum(axis=0) + lam)[:, None]
    return V, raw, P


def assert_same_centres(ours, expected, X):
    """Within 1e-8 (float64) or 1e-3 (float32) of the data's spread, plus one last-place unit."""
    share = 1e-3 if X.dtype == np.float32 else 1e-8
    allowed = share * X.astype(float).std(axis=0).min() + np.spacing(
        np.abs(expected).astype(X.dtype)
    )
    assert ours.dtype == X.dtype
    assert (np.abs(ours - expected) <= allowed).all(), np.abs(ours - expected).max()
