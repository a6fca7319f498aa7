import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import color, data, filters

from fuzzsweep.algorithms.imaging.features import lab, pixels
from fuzzsweep.algorithms.imaging.gabor import gabor

IMAGE = data.brick()[:45, :62] / 255


@pytest.mark.parametrize(("bandwidth", "smoothing"), [(1, 0), (1.5, 2.5), (1, 20)])
def test_the_bank_agrees_with_scikit_image(bandwidth, smoothing):
    responses = [
        np.hypot(*filters.gabor(IMAGE, 0.46 / 2 ** (scale / 2), turn * np.pi / 6, bandwidth))
        for scale in range(5)
        for turn in range(6)
    ]
    expected = np.dstack([gaussian_filter(each, smoothing) for each in responses])
    ours = gabor(IMAGE, bandwidth=bandwidth, smoothing=smoothing, scaling="none")
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_scalings():
    standard, minmax = (gabor(IMAGE, scaling=s).reshape(-1, 30) for s in ("standard", "minmax"))
    np.testing.assert_allclose([standard.mean(axis=0), standard.std(axis=0) - 1], 0, atol=1e-4)
    np.testing.assert_allclose([minmax.min(axis=0), minmax.max(axis=0) - 1], 0, atol=1e-6)
    assert not gabor(np.full((20, 20), 0.5), scaling="standard").any()


def test_colour_features():
    image = data.astronaut()[:20, :30]
    np.testing.assert_array_equal(pixels(image.astype(np.float32) / 255), image)
    np.testing.assert_allclose(lab(image / 255), color.rgb2lab(image), atol=1e-3)
    np.testing.assert_allclose(gabor(image / 255), gabor(color.rgb2gray(image)), atol=1e-4)
