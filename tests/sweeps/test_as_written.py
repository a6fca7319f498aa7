"""A method gets exactly what the user wrote."""

import random
from functools import partial

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sweeping import run_here

import fuzzsweep
from fuzzsweep.algorithms import FCM
from fuzzsweep.pipeline.run import plan as dry_run
from fuzzsweep.sweeps.noise_levels import noise_levels

X, Y = make_blobs(60, centers=3, random_state=1)
TABLE = {"kind": "table", "data": X, "label": Y}
IMAGE = np.random.default_rng(0).random((12, 12))
VALUES = [1, 1.0, True, 0.0, -0.0, [1], [1.0], (1,), {"a": 1}, {"a": 1.0}]


def complain(X, value=0.0):
    raise RuntimeError(repr(value))


def received(folder, **entry):
    results = run_here({"datasets": [TABLE], "algorithms": [{"name": complain} | entry]}, folder)
    return {cause.partition(": ")[2] for cause in results.problems.cause}


def test_a_grid_and_a_search_pass_each_value_with_its_type(tmp_path):
    assert received(tmp_path, grid={"value": VALUES}) == set(map(repr, VALUES))
    search = {"evaluations": 80, "sampler": "random", "space": {"value": VALUES}}
    assert received(tmp_path, optuna=search) == set(map(repr, VALUES))


@pytest.mark.parametrize(("kind", "wanted"), [("float", {"1.0", "2.0"}), ("int", {"1", "2"})])
def test_a_range_gives_its_own_type(tmp_path, kind, wanted):
    space = {"value": {"low": 1, "high": 2, "step": 1, "type": kind}}
    assert received(tmp_path, optuna={"evaluations": 12, "space": space}) == wanted


def test_our_own_methods_share_a_fit_between_equal_values(tmp_path):
    entry = {"name": "fcm", "grid": {"m": [3, 3.0], "max_iter": [5, 5.0]}}
    fits = run_here({"datasets": [TABLE], "algorithms": [entry]}, tmp_path).fits
    assert list(fits.params) == ['{"m": 3, "max_iter": 5}']


def test_a_noise_gets_its_types_and_its_seed_ignores_them(tmp_path):
    def shift(image, by=1.0, times=2):
        return image

    (noise,) = noise_levels([{"kind": shift, "by": 1, "times": 3.0}], tmp_path)
    assert repr(noise.steps[0].params) == "{'by': 1, 'times': 3.0}"
    assert repr(noise.setting[0][1]) == "{'times': 3}"


def scaled(last):
    return make_pipeline(StandardScaler(), last)


def clusters(folder, method, **params):
    entry = {"name": method, "params": params}
    return run_here({"datasets": [TABLE], "algorithms": [entry]}, folder).fits.clusters.item()


@pytest.mark.parametrize(
    ("method", "default"),
    [
        (KMeans(8), 8),
        (GaussianMixture(1), 1),
        (FCM(2), 2),
        (scaled(KMeans(8)), 8),
        (scaled(scaled(GaussianMixture())), 1),
    ],
)
def test_an_instance_with_its_default_count_must_say_what_it_means(tmp_path, method, default):
    with pytest.raises(ValueError, match=f'"n_clusters": {default}.*"n_clusters": "case"'):
        clusters(tmp_path, method)
    assert clusters(tmp_path, method, n_clusters=default) == default
    assert clusters(tmp_path, method, n_clusters="case") == 3
    agreeing = {"datasets": [TABLE | {"clusters": default}], "algorithms": [method]}
    assert run_here(agreeing, tmp_path / "agreeing").fits.clusters.item() == default


def test_any_other_count_is_kept_unless_the_sweep_sets_one(tmp_path):
    def stripes(X, n_clusters):
        return np.arange(len(X)) % n_clusters

    for method in (
        KMeans(5),
        GaussianMixture(5),
        scaled(KMeans(5)),
        partial(stripes, n_clusters=5),
        partial(KMeans, 5, n_init=2),
        partial(GaussianMixture, n_components=5),
    ):
        assert clusters(tmp_path, method) == 5
        assert clusters(tmp_path, method, n_clusters=4) == 4
    by_distance = AgglomerativeClustering(None, distance_threshold=1e9)
    assert clusters(tmp_path, by_distance) == clusters(tmp_path, scaled(by_distance)) == 1


def test_segment_finds_the_clusters_that_it_is_asked_for_or_refuses():
    assert fuzzsweep.segment(IMAGE, 3, scaled(KMeans())).max() == 2
    for method in (KMeans(5), GaussianMixture(5), scaled(KMeans(5))):
        with pytest.raises(ValueError, match="set to 5 clusters"):
            fuzzsweep.segment(IMAGE, 3, method)


def test_the_callers_generators_go_on_as_if_nothing_had_been_called(tmp_path):
    (tmp_path / "seeds.py").write_text(
        "import random, numpy\nrandom.seed(1)\nnumpy.random.seed(1)\n"
        "def f(X): return numpy.random.randint(2, size=len(X))\n"
    )
    sweep = {"datasets": [TABLE], "algorithms": [f"{tmp_path}/seeds.py:f"]}

    def state():
        _, keys, *rest = np.random.get_state()  # noqa: NPY002
        return random.getstate(), keys.tolist(), rest

    before = state()
    dry_run(sweep, tmp_path / "run", workers=0)
    run_here(sweep, tmp_path / "run")
    fuzzsweep.segment(IMAGE, 2, "kmeans", features=lambda image: image + random.random())
    with pytest.raises(RuntimeError):
        fuzzsweep.segment(IMAGE, 2, complain)
    assert state() == before
