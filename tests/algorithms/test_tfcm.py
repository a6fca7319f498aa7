import numpy as np
import pytest
import rough_equations as plain
from equations import assert_same_centres, blobs, fcm

from fuzzsweep.algorithms import FCM, TFCM, Source

X, LABELS, CENTRES = blobs()
S = CENTRES + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_follows_its_equations_and_never_climbs(dtype):
    samples = X.astype(dtype)
    ours = TFCM(4, m=1.8, lam1=0.5, lam2=2, max_iter=8, tol=0).fit(samples, source=S)
    centres, objectives = plain.tfcm(samples.astype(float), S, 0.5, 2, 8, 1.8)
    assert_same_centres(ours.cluster_centers_, centres, samples)
    np.testing.assert_allclose(ours.objective_history_, objectives, 1e-5)
    assert (np.diff(ours.objective_history_) <= 1e-6 * objectives[0]).all()


def test_the_limits_are_fcm_and_the_source():
    free = TFCM(4, lam1=0, lam2=0, max_iter=8, tol=0).fit(X, source=S)
    assert_same_centres(free.cluster_centers_, fcm(X, S, 2, 8), X)
    assert_same_centres(TFCM(4, lam2=1e10).fit(X, source=S).cluster_centers_, S, X)


def test_fcms_centres_are_a_fixed_point_and_the_default_source():
    settled = fcm(X, S, 2, 200)
    assert_same_centres(TFCM(4).fit(X, source=settled).cluster_centers_, settled, X)
    alone = FCM(4, m=2, random_state=0).fit(X).labels_
    assert (TFCM(4, random_state=0).fit(X).labels_ == alone).all()
    assert (TFCM(4, knowledge="own", random_state=0).fit(X, source=S[:2]).labels_ == alone).all()


def test_a_sources_samples_are_clustered():
    ours = TFCM(4, init=S).fit(X, source=Source(X + 1, LABELS))
    np.testing.assert_allclose(ours.source_centers_, fcm(X + 1, S, 2, 200), atol=1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (S[:3], "source has 3 clusters.*target's 4"),
        (Source(X, n_clusters=7), "source has 7 clusters.*target's 4"),
        (S[:, :2], "2 features"),
        ([S, S], "one source, not 2"),
        (None, "one source, not 0"),
    ],
)
def test_an_unfit_source_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        TFCM(4, knowledge="source").fit(X, source=source)
