"""A setting takes effect, or is refused."""

import numpy as np
import pytest
from sweeping import MOSAICS, command, planned, write_sweep, write_table

import fuzzsweep
from fuzzsweep.algorithms import Needs

TABLE = {"kind": "table", "data": np.arange(12.0).reshape(6, 2), "label": [0, 0, 0, 1, 1, 1]}
NOISE = {"kind": "gaussian", "std": 0.1}


def fcm(**keys):
    return {"algorithms": [{"name": "fcm"} | keys]}


@pytest.mark.parametrize(
    ("datasets", "keys", "place"),
    [
        ([TABLE], {"noise": NOISE}, "noise"),
        ([MOSAICS | {"noise": "none"}], {"noise": NOISE}, "noise"),
        ([TABLE | {"features": "gabor"}], {}, "features"),
        ([TABLE | {"skip": 1}], {}, "skip"),
        ([{"kind": "table", "path": "t.csv", "sheet": "a"}], {}, "sheet"),
        ([{"kind": "table", "path": "t.npy", "skip": 1}], {}, "skip"),
        ([{"kind": "images", "images": np.eye(8), "clusters": 2, "ignore": 0}], {}, "ignore"),
        ([TABLE], fcm(features="gabor"), "features"),
        ([TABLE], fcm(grid={"features.smoothing": [1, 2]}), "grid.features.smoothing"),
        ([TABLE, MOSAICS], fcm(params_for={"table": {"features": "lab"}}), "table.features"),
        ([MOSAICS], fcm(name="region-merging", features="gabor"), "features"),
        ([MOSAICS], fcm(name=lambda image: image > 0, features="gabor"), "features"),
        ([MOSAICS], fcm(features="lab", params={"features": "gabor"}), "features"),
        ([MOSAICS | {"source": {"truth": "mask.png"}}], {}, "source"),
        ([TABLE], fcm(params={"m": 3}, grid={"m": [2, 4]}), "params.m"),
        ([TABLE], fcm(params_for={"table": {"m": 3}}, optuna={"space": {"m": [2]}}), "table.m"),
        ([TABLE], fcm(optuna={"space": {"m": {"choices": [2], "log": True}}}), "m.log"),
    ],
)
def test_a_setting_that_no_fit_would_receive_is_refused(
    tmp_path, monkeypatch, datasets, keys, place
):
    monkeypatch.chdir(tmp_path)
    for name in ("t.csv", "t.npy"):
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match=rf"{place}\): "):
        planned({"datasets": datasets, "algorithms": "fcm"} | keys, tmp_path / "run")


def test_a_fixed_value_may_serve_the_grids_that_do_not_search_it(tmp_path):
    entry = fcm(params={"m": 3}, grid=[{"m": [4]}, {"max_iter": [5]}])
    listed = planned({"datasets": [TABLE]} | entry, tmp_path).listed[0, 0]
    assert [each.params for each in listed] == ['{"m": 4}', '{"m": 3, "max_iter": 5}']


def test_beside_images_tables_stay_clean_and_plan_says_so(tmp_path):
    datasets = [write_table(tmp_path / "blobs.csv"), MOSAICS]
    write_sweep(tmp_path, datasets=datasets, noise=NOISE, **fcm(features="lab"))
    said = command("plan", "sweep.yaml", cwd=tmp_path).stdout
    assert "blobs: tables stay clean, without the noise and features" in said
    inheriting = planned({"extends": "quickstart", "datasets": [TABLE]}, tmp_path / "run")
    assert "tables stay clean" in inheriting.notes[0]


@pytest.mark.parametrize("keys", [{"features": "gabor"}, {"features.smoothing": 2}])
def test_segment_refuses_features_that_its_method_would_not_see(keys):
    with pytest.raises(ValueError, match=r"cannot reach it|Unknown parameter 'smoothing'"):
        fuzzsweep.segment(np.eye(8), 2, **keys)


@pytest.mark.parametrize("key", ["metrics", "noise"])
def test_needs_are_refused_on_a_metric_and_on_noise(tmp_path, key):
    def mine(first):
        return first

    mine.needs = Needs(gpus=1)
    with pytest.raises(ValueError, match="mine sets `needs`, which has no effect"):
        planned({"datasets": [MOSAICS], "algorithms": ["fcm"], key: [mine]}, tmp_path)
