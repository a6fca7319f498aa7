"""Arrays in, arrays out: estimators, features and metrics.

Estimators are imported on first use, so that reading a finished run does not wait for numba and
scikit-learn.
"""

from importlib import import_module
from typing import Any, NamedTuple

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.source import Source


class BuiltIn(NamedTuple):
    module: str
    estimator: str
    summary: str
    paper: str  # "after" marks an extension or a reconstruction
    fixed: tuple[tuple[str, Any], ...] = ()  # parameters that the name implies


ALGORITHMS = {
    "auto": BuiltIn(
        "auto.estimator", "Auto", "fuzzy-mrf or region-merging, as the image asks", "fuzzsweep"
    ),
    "region-merging": BuiltIn(
        "merging.estimator",
        "FuzzyRegionMerging",
        "Fuzzy region merging, for noisy images",
        "fuzzsweep",
    ),
    "deep-regions": BuiltIn(
        "deep.estimator",
        "DeepRegions",
        "The things in a photograph, by pretrained features",
        "fuzzsweep",
    ),
    "fuzzy-mrf": BuiltIn(
        "mrf.estimator",
        "FuzzyMRF",
        "Classes of pixels under noise, impulses and uneven lighting",
        "fuzzsweep",
    ),
    "fcm": BuiltIn("cmeans.fcm", "FCM", "Fuzzy c-means", "Bezdek 1981"),
    "kl-tfcm-c": BuiltIn(
        "cmeans.kltfcm",
        "KLTFCM",
        "Transfer FCM, crisp form",
        "Qian et al. 2017",
        (("form", "crisp"),),
    ),
    "kl-tfcm-f": BuiltIn(
        "cmeans.kltfcm",
        "KLTFCM",
        "Transfer FCM, flexible form",
        "Qian et al. 2017",
        (("form", "flexible"),),
    ),
    "mkt-rfcca": BuiltIn(
        "rough.mktrfcca",
        "MKTRFCCA",
        "Multi-view rough fuzzy c-means with transfer",
        "Zhao et al. 2024",
    ),
    "rcm": BuiltIn("rough.rcm", "RCM", "Rough c-means", "Lingras and West 2004"),
    "rfcm": BuiltIn("rough.rcm", "RFCM", "Rough-fuzzy c-means", "Maji and Pal 2007"),
    "pcm": BuiltIn("cmeans.pcm", "PCM", "Possibilistic c-means", "Krishnapuram and Keller 1993"),
    "mec": BuiltIn(
        "cmeans.regularised", "MEC", "Maximum-entropy clustering", "Li and Mukaidono 1995"
    ),
    "fc-qr": BuiltIn(
        "cmeans.regularised",
        "FCQR",
        "Fuzzy clustering with quadratic regularisation",
        "Miyamoto and Umayahara 1998",
    ),
    "kl-tpcm": BuiltIn("cmeans.pcm", "KLTPCM", "Transfer PCM", "after Qian et al. 2017"),
    "kl-tmec": BuiltIn("cmeans.regularised", "KLTMEC", "Transfer MEC", "after Qian et al. 2017"),
    "kl-tfc-qr": BuiltIn(
        "cmeans.regularised", "KLTFCQR", "Transfer FC-QR", "after Qian et al. 2017"
    ),
    "stc": BuiltIn("baselines.stc", "STC", "Self-taught clustering", "Dai et al. 2008"),
    "tsc": BuiltIn("baselines.tsc", "TSC", "Transfer spectral clustering", "Jiang and Chung 2012"),
    "lssmtc": BuiltIn(
        "baselines.lssmtc", "LSSMTC", "Shared-subspace multi-task clustering", "Gu and Zhou 2009"
    ),
    "combkm": BuiltIn(
        "baselines.combkm", "CombKM", "k-means on target and source together", "Qian et al. 2017"
    ),
    "drcc": BuiltIn("baselines.drcc", "DRCC", "Dual regularised co-clustering", "Gu and Zhou 2009"),
    "ckm": BuiltIn(
        "baselines.ckm",
        "CKM",
        "k-means constrained by labelled source samples",
        "Wagstaff et al. 2001",
    ),
    "sfcm": BuiltIn(
        "baselines.sfcm",
        "SFCM",
        "Supervised fuzzy clustering, trained on the source",
        "Abonyi and Szeifert 2003",
    ),
    "kmeans": BuiltIn("classic", "KMeans", "scikit-learn's k-means", "Pedregosa et al. 2011"),
    "gmm": BuiltIn(
        "classic", "GaussianMixture", "scikit-learn's Gaussian mixture", "Pedregosa et al. 2011"
    ),
    "tfcm": BuiltIn(
        "cmeans.tfcm", "TFCM", "Transfer FCM with paired source centres", "after Deng et al. 2016"
    ),
    "mvmc": BuiltIn(
        "rough.mvmc", "MVMC", "Multi-view multi-objective clustering", "José-García et al. 2021"
    ),
    "fcm-sicm": BuiltIn(
        "spatial.sicm", "FCMSICM", "FCM with spatial and intensity constraints", "Wang et al. 2020"
    ),
    "srfcm": BuiltIn(
        "spatial.fcms", "SRFCM", "Spatial rough-fuzzy c-means", "after Roy and Maji 2020"
    ),
    "frfcm": BuiltIn(
        "spatial.frfcm", "FRFCM", "FCM after morphological reconstruction", "Lei et al. 2018"
    ),
    "fcm-s": BuiltIn(
        "spatial.fcms",
        "FCMS",
        "FCM with a window's mean (S1) or median (S2)",
        "Chen and Zhang 2004",
    ),
    "flicm": BuiltIn(
        "spatial.flicm", "FLICM", "Fuzzy local information c-means", "Krinidis and Chatzis 2010"
    ),
    "enfcm": BuiltIn("spatial.enfcm", "EnFCM", "Enhanced FCM", "Szilágyi et al. 2003"),
    "fgfcm": BuiltIn("spatial.enfcm", "FGFCM", "Fast generalised FCM", "Cai et al. 2007"),
    "kwflicm": BuiltIn("spatial.flicm", "KWFLICM", "Kernel-weighted FLICM", "Gong et al. 2013"),
    "dsfcm-n": BuiltIn(
        "spatial.residual", "DSFCMN", "Deviation-sparse FCM with neighbours", "Zhang et al. 2019"
    ),
    "wrfcm": BuiltIn("spatial.residual", "WRFCM", "Residual-driven FCM", "Wang et al. 2021"),
    "sffcm": BuiltIn("spatial.sffcm", "SFFCM", "Superpixel-based fast FCM", "Lei et al. 2019"),
    "bcfcm": BuiltIn("spatial.bcfcm", "BCFCM", "Bias-corrected FCM", "Ahmed et al. 2002"),
    "gk": BuiltIn("cmeans.gk", "GustafsonKessel", "Fuzzy ellipsoids", "Gustafson and Kessel 1978"),
    "kfcm": BuiltIn("cmeans.kfcm", "KFCM", "Kernel FCM", "Zhang and Chen 2003"),
    "pfcm": BuiltIn("cmeans.pfcm", "PFCM", "Possibilistic fuzzy c-means", "Pal et al. 2005"),
}

_MODULES = {each.estimator: each.module for each in ALGORITHMS.values()}
__all__ = ["ALGORITHMS", "Grid", "Needs", "Source"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
