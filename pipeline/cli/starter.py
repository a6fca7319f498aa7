"""Your methods. Editing this file recomputes their fits, and no others."""

from typing import Any

from scipy.ndimage import gaussian_filter
from sklearn.cluster import KMeans


def blurred_kmeans(image: Any, n_clusters: int, random_state: int, blur: float = 1.0) -> Any:
    """Name any of X, image, image_shape, n_clusters, random_state and source to receive it.

    X holds the features (N, D), and `image` is (H, W) or (H, W, bands) on a 0-1 scale. Other
    arguments are parameters for the sweep to set. Return labels (N,) or (H, W).
    """
    smooth = gaussian_filter(image, blur, axes=(0, 1))
    pixels = smooth.reshape(image.shape[0] * image.shape[1], -1)
    return KMeans(n_clusters, random_state=random_state).fit_predict(pixels)
