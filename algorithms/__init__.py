"""Arrays in, arrays out: estimators, features and metrics.

Estimators are imported on first use, so that reading a finished run does not wait for numba and
scikit-learn.
"""

from importlib import import_module
from typing import Any, NamedTuple

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.source import Source


class BuiltIn(NamedTuple):
    module: str
    estimator: str
    summary: str
    fixed: tuple[tuple[str, Any], ...] = ()  # parameters that the name implies


ALGORITHMS = {
    "fcm": BuiltIn("fcm", "FCM", "Fuzzy c-means"),
    "kl-tfcm-c": BuiltIn("kltfcm", "KLTFCM", "Transfer FCM, crisp form", (("form", "crisp"),)),
    "kl-tfcm-f": BuiltIn(
        "kltfcm", "KLTFCM", "Transfer FCM, flexible form", (("form", "flexible"),)
    ),
    "mkt-rfcca": BuiltIn("mktrfcca", "MKTRFCCA", "Multi-view rough fuzzy c-means with transfer"),
    "rcm": BuiltIn("rcm", "RCM", "Rough c-means"),
    "rfcm": BuiltIn("rcm", "RFCM", "Rough-fuzzy c-means"),
    "pcm": BuiltIn("pcm", "PCM", "Possibilistic c-means"),
    "mec": BuiltIn("regularised", "MEC", "Maximum-entropy clustering"),
    "fc-qr": BuiltIn("regularised", "FCQR", "Fuzzy clustering with quadratic regularisation"),
    "kl-tpcm": BuiltIn("pcm", "KLTPCM", "Transfer PCM"),
    "kl-tmec": BuiltIn("regularised", "KLTMEC", "Transfer MEC"),
    "kl-tfc-qr": BuiltIn("regularised", "KLTFCQR", "Transfer FC-QR"),
    "stc": BuiltIn("baselines.stc", "STC", "Self-taught clustering"),
    "tsc": BuiltIn("baselines.tsc", "TSC", "Transfer spectral clustering"),
    "lssmtc": BuiltIn("baselines.lssmtc", "LSSMTC", "Shared-subspace multi-task clustering"),
    "combkm": BuiltIn("baselines.combkm", "CombKM", "k-means on target and source together"),
    "drcc": BuiltIn("baselines.drcc", "DRCC", "Dual regularised co-clustering"),
    "ckm": BuiltIn("baselines.ckm", "CKM", "k-means constrained by labelled source samples"),
    "sfcm": BuiltIn("baselines.sfcm", "SFCM", "Supervised fuzzy clustering, trained on the source"),
    "kmeans": BuiltIn("classic", "KMeans", "scikit-learn's k-means"),
    "gmm": BuiltIn("classic", "GaussianMixture", "scikit-learn's Gaussian mixture"),
    "tfcm": BuiltIn("tfcm", "TFCM", "Transfer FCM with paired source centres"),
    "mvmc": BuiltIn("mvmc", "MVMC", "Multi-view multi-objective clustering"),
    "fcm-sicm": BuiltIn("sicm", "FCMSICM", "FCM with spatial and intensity constraints"),
    "srfcm": BuiltIn("fcms", "SRFCM", "Spatial rough-fuzzy c-means"),
    "frfcm": BuiltIn("frfcm", "FRFCM", "FCM after morphological reconstruction"),
    "fcm-s": BuiltIn("fcms", "FCMS", "FCM with a window's mean (S1) or median (S2)"),
    "flicm": BuiltIn("flicm", "FLICM", "Fuzzy local information c-means"),
}

_MODULES = {each.estimator: each.module for each in ALGORITHMS.values()}
__all__ = ["ALGORITHMS", "Needs", "Source"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
