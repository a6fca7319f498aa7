import inspect
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sweeping import MOSAICS, run_here, write, write_table

import fuzzsweep
from fuzzsweep.algorithms import FCM


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    image = np.random.default_rng(0).random((20, 24))
    image[:5] = 0
    np.save(folder / "holed.npy", image)
    holed = {"kind": "images", "images": str(folder / "holed.npy"), "roi": "nonzero", "clusters": 2}
    return {
        "trials": 2,
        "datasets": [MOSAICS, holed | {"name": "holed"}, write_table(folder / "blobs.csv")],
        "noise": [{"kind": "gaussian", "std": [0.1]}],
        "algorithms": ["kmeans", {"name": "fcm", "grid": {"m": [1.5, 2]}}],
    }


def test_parameters_are_columns(tmp_path):
    grid = {"m": [1.5, 2], "features": ["pixels", {"gabor": {"orientations": 2}}]}
    sweep = {"datasets": [MOSAICS], "algorithms": ["kmeans", {"name": "fcm", "grid": grid}]}
    results = run_here(sweep, tmp_path)
    fits = results.fits.join(results.parameters)
    assert fits.query("algorithm == 'kmeans'").param_m.isna().all()
    fcm = fits.query("algorithm == 'fcm'")
    assert list(fcm.param_m) == [json.loads(text)["m"] for text in fcm.params]
    assert list(fcm.groupby(["param_m", "param_features"]).size()) == [3] * 4
    pd.testing.assert_frame_equal(
        results.selected.join(results.parameters), fits.loc[results.selected.index]
    )


def test_a_map_that_was_not_kept_equals_the_kept_one(sweep, tmp_path):
    kept = run_here(sweep | {"label_maps": "all"}, tmp_path / "all")
    bare = run_here(sweep | {"label_maps": "none"}, tmp_path / "none")
    assert kept.rows.has_map.all()
    assert not bare.rows.has_map.any()
    for row in kept.fits.index:
        np.testing.assert_array_equal(bare.label_map(row), kept.label_map(row), strict=True)


def test_a_map_that_cannot_be_had_is_an_error_with_the_cause(tmp_path, monkeypatch):
    code = write(tmp_path / "m.py", "def halves(X): return X[:, 0] > 0\ndef broken(X): 1 / 0")
    names = ["fcm", f"{code}:halves", f"{code}:broken"]
    sweep = {"datasets": [write_table(tmp_path / "t.csv")], "algorithms": names}
    results = run_here(sweep | {"label_maps": "none"}, tmp_path / "run")
    for row, cause in {1: "only a built-in", 2: "ZeroDivision", 3: "index", -1: "index"}.items():
        with pytest.raises(ValueError, match=cause):
            results.label_map(row)

    fit = FCM.fit

    def as_by_another_library(self, X, y=None):
        fit(self, X)
        self.labels_ = np.roll(self.labels_, 7)
        return self

    monkeypatch.setattr(FCM, "fit", as_by_another_library)
    with pytest.raises(ValueError, match="other labels"):
        results.label_map(0)
    shutil.rmtree(tmp_path / "run/cases.zarr")
    with pytest.raises(ValueError, match="not in the run's store"):
        results.label_map(0)


def test_every_public_method_describes_its_parameters():
    for name, member in vars(fuzzsweep.Results).items():
        if not name.startswith("_"):
            assert member.__doc__, name
            if inspect.isfunction(member):
                assert "Returns\n" in member.__doc__, name
                for parameter in list(inspect.signature(member).parameters)[1:]:
                    assert parameter in member.__doc__, (name, parameter)
