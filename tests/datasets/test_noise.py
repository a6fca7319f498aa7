from functools import partial

import numpy as np
import pytest
from scipy import stats

from fuzzsweep.datasets import noise

GREY = np.full((300, 300, 3), 0.4001, np.float32)


def noisy(function, image=GREY, **level):
    return noise.disturb(image, [partial(function, rng=np.random.default_rng(0), **level)])


@pytest.mark.parametrize(
    ("function", "level", "distribution"),
    [
        (noise.gaussian, {"std": 0.05}, stats.norm(0.4001, 0.05)),
        (noise.gaussian, {"var": 0.0025}, stats.norm(0.4001, 0.05)),
        (noise.speckle, {"std": 0.1}, stats.norm(0.4001, 0.04001)),
        (noise.rician, {"std": 0.1}, stats.rice(4.001, scale=0.1)),
    ],
)
def test_noise_has_its_distribution(function, level, distribution):
    assert stats.kstest(noisy(function, **level).ravel(), distribution.cdf).statistic < 0.005


def test_poisson_noise_has_the_variance_of_its_counts():
    counts = noisy(noise.poisson, peak=100) * 100
    assert (counts.mean(), counts.var()) == pytest.approx((40, 40), rel=0.02)


def test_salt_and_pepper_hit_each_band_on_its_own():
    image = noisy(noise.salt_pepper, amount=0.1)
    assert ((image == 0).mean(), (image == 1).mean()) == pytest.approx((0.05, 0.05), abs=0.002)
    assert (image != GREY).all(axis=2).mean() == pytest.approx(0.001, abs=0.0005)


def test_an_eight_bit_picture_stays_so_and_a_finer_one_is_not_rounded():
    assert noise.is_eight_bit(noisy(noise.gaussian, np.full((9, 9), 0.4, np.float32), std=0.5))
    assert noisy(noise.gaussian, std=1e-4).std() == pytest.approx(1e-4, rel=0.02)


def test_lower_jpeg_quality_loses_more():
    image = noisy(noise.gaussian, GREY[..., 0], std=0.1)
    errors = [np.abs(noisy(noise.jpeg, image, quality=q) - image).mean() for q in (100, 75, 10)]
    assert errors[0] < 0.003 < errors[1] < errors[2]
