"""What every method that KL-TFCM is compared with must do."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from equations import blobs
from PIL import Image
from sklearn.metrics import normalized_mutual_info_score as nmi

from fuzzsweep import algorithms
from fuzzsweep.algorithms import Source
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.imaging.gabor import gabor
from fuzzsweep.algorithms.sharing import Intermediates, read_only

RAW = ["STC", "TSC", "LSSMTC", "CombKM", "CKM", "SFCM"]
every_method = pytest.mark.parametrize(
    "name", [*RAW, "DRCC", "MEC", "FCQR", "PCM", "KLTMEC", "KLTFCQR", "KLTPCM"]
)


def fit(name, X, source, n_clusters=4, **settings):
    model = getattr(algorithms, name)(n_clusters, **{"random_state": 0} | settings)
    return model.fit(X, source=source) if model.needs.source else model.fit(X)


def related(n=600, gap=4):
    X, truth, centres = blobs(n=n, d=12, gap=gap)
    source = centres[truth] + np.random.default_rng(1).normal(0.5, size=X.shape)
    X, source = (read_only((each + 20).astype(np.float32)) for each in (X, source))
    return X, truth, Source(source, truth)


@every_method
@pytest.mark.parametrize("seed", range(3))
def test_well_separated_clusters_are_recovered(name, seed):
    X, truth, source = related()
    assert nmi(truth, fit(name, X, source, random_state=seed).labels_) > 0.95


@pytest.fixture(scope="module")
def mosaics(data):
    """Quadrants of four textures, and a source cut from elsewhere in them."""
    textures = [Image.open(data / f"brodatz/D{n}.gif").convert("L") for n in (3, 6, 21, 49)]
    truth = np.kron([[0, 1], [2, 3]], np.ones((32, 32), int))
    X, source = (
        gabor(
            np.choose(truth, [np.asarray(each)[at:, at:][:64, :64] / 255 for each in textures]),
            smoothing=3,  # the quadrants are only 32 pixels wide
        )
        for at in (0, 300)
    )
    return X.reshape(-1, 30), truth.ravel(), Source(source.reshape(-1, 30), truth.ravel())


@every_method
def test_a_clean_mosaic_is_segmented_well_above_chance(name, mosaics):
    X, truth, source = mosaics
    assert nmi(truth, fit(name, X, source).labels_) > 0.4  # chance is near 0


@every_method
def test_sharing_changes_no_result(name):
    X, _, source = related(n=200, gap=0.7)
    kept, known = Intermediates(10**8, sys.getsizeof), getattr(algorithms, name)().get_params()
    changes = [{}, {}, {"random_state": 1}, {"lam": 0.1}, {"kappa": 2}, {"gamma": 3}]
    changes += [{"n_neighbors": 9}, {"subsample": 150}, {"n_components": 2}, {"max_iter": 2}]
    for change in changes:
        if change.keys() <= known.keys():
            together, _ = kept.timed(lambda change=change: fit(name, X, source, **change))
            alone = fit(name, X, source, **change)
            for result in ("labels_", "objective_history_"):
                np.testing.assert_array_equal(
                    getattr(together, result, 0), getattr(alone, result, 0)
                )


@every_method
def test_memory_stays_far_below_an_n_by_n_array(name):
    X, _, source = related(n=4000, gap=1)
    fit(name, X[:200], Source(source.X[:200], source.labels[:200]), max_iter=2)  # compiles
    tracemalloc.start()
    fit(name, X, source, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2  # a byte for each pair


@every_method
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_clusters", [1, 5])
def test_fewer_distinct_samples_than_clusters_break_nothing(name, n_clusters):
    X = np.tile(np.eye(6)[:2], (60, 1))
    model = fit(name, X, Source(X, np.arange(120) % n_clusters), n_clusters)
    assert set(model.labels_) <= set(range(n_clusters))
    for result in ("objective_history_", "membership_", "cluster_centers_"):
        assert np.isfinite(getattr(model, result, 0)).all()


@pytest.mark.parametrize("name", ["TSC", "DRCC", "SFCM"])
def test_a_subsample_labels_every_sample_and_says_so(name):
    X, truth, source = related()
    model = fit(name, X, source, subsample=200)
    assert nmi(truth, model.labels_) > 0.95
    assert model.note_.startswith("fitted on 200 of 600 samples")
    assert fit(name, X, source).note_ == ""


@pytest.mark.parametrize("name", RAW)
def test_sources_are_pooled_or_refused_with_the_reason(name):
    X, _, source = related(n=200, gap=1)
    halves = [Source(source.X[part], source.labels[part]) for part in (slice(90), slice(90, None))]
    np.testing.assert_array_equal(fit(name, X, halves).labels_, fit(name, X, source).labels_)
    with pytest.warns(UserWarning, match="No source"):
        needs = fit(name, X, None).needs
    with pytest.raises(ValueError, match="not prototypes"):
        fit(name, X, X[:4])
    with pytest.raises(ValueError, match="source has 3 features"):
        fit(name, X, Source(X[:, :3]))
    if needs.source == "labels":
        with pytest.raises(ValueError, match="a label for each"):
            fit(name, X, Source(source.X))
    if needs.equal_clusters:
        with pytest.raises(ValueError, match="source has 4 clusters"):
            fit(name, X, source, n_clusters=3)


@pytest.mark.parametrize("name", ["CombKM", "CKM", "LSSMTC", "DRCC", "STC"])
def test_a_flat_image_is_reported_as_collapsed(name):
    X = np.full((60, 3), 7.0)
    with pytest.warns(CollapseWarning):
        assert fit(name, X, Source(X, np.zeros(60) if name == "CKM" else None), 2).collapsed_


def test_stc_says_that_it_cannot_tell_greys_apart():
    colours = np.random.default_rng(0).integers(1, 256, (5000, 3)).astype(np.float32)
    assert not fit("STC", colours, Source(colours)).collapsed_
    with pytest.warns(CollapseWarning, match="in proportion"):
        assert fit("STC", colours[:, [0, 0, 0]], Source(colours)).collapsed_


@pytest.mark.parametrize("name", [*RAW, "TFCM"])
def test_a_source_that_does_not_fit_the_target_is_refused(name):
    X = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["r", "g", "b"])
    model, labels = getattr(algorithms, name)(2), np.arange(40) % 2
    assert model.fit(X, source=Source(X, labels)).labels_.shape == (40,)
    with pytest.raises(ValueError, match=r"columns \['b', 'g', 'r'\]"):
        model.fit(X, source=Source(X[["b", "g", "r"]], labels))
    with pytest.raises(ValueError, match=r"2\.5"):
        model.fit(X, source=Source(X, labels, n_clusters=2.5))
