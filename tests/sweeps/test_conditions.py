"""Optuna spaces in which a parameter is drawn only beside certain choices."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sweeping import run_here

import fuzzsweep
from fuzzsweep.sweeps.adaptive import corners
from fuzzsweep.sweeps.sweep import Search

X, Y = make_blobs(40, 3, centers=3, random_state=1)
TABLE = {"kind": "table", "data": X, "label": Y}
SPACE = {
    "offset": {"low": 0, "high": 1, "when": {"degree": 3}},
    "kernel": ["linear", "rbf", "poly"],
    "gamma": {"low": 0.1, "high": 9, "log": True, "when": {"kernel": ["rbf", "poly"]}},
    "degree": {"choices": [2, 3], "when": {"kernel": "poly"}},
}


def cut(X, kernel, gamma=None, degree=None, offset=None):
    return X[:, 0] > (gamma or 0)


def searched(folder, space, name=cut, params=None, **search):
    entry = {"name": name, "params": params, "optuna": {"space": space} | search}
    return run_here({"datasets": [TABLE], "algorithms": [entry]}, folder)


def is_consistent(point):
    return (
        ("gamma" in point) == (point["kernel"] != "linear")
        and ("degree" in point) == (point["kernel"] == "poly")
        and ("offset" in point) == (point.get("degree") == 3)
    )


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
def test_a_parameter_is_drawn_exactly_when_its_condition_holds(tmp_path, sampler):
    results = searched(tmp_path, SPACE, sampler=sampler, evaluations=28)
    points = list(map(json.loads, results.fits.params))
    assert all(map(is_consistent, points))
    assert {len(point) for point in points} == {1, 2, 3, 4}
    (study,) = fuzzsweep.load(tmp_path).studies.values()
    assert len(study.trials) == 28
    assert all(is_consistent(trial.params) for trial in study.trials)
    assert not searched(tmp_path, SPACE, sampler=sampler, evaluations=28).counts["computed"]


@given(st.permutations(list(SPACE)))
def test_the_corners_hold_every_example_in_any_order_of_writing(names):
    space = Search(space={name: SPACE[name] for name in names}).space
    points = list(corners(space))
    assert all(map(is_consistent, points))
    for name, each in space.items():
        assert {point[name] for point in points if name in point} == set(each.examples)


def test_a_fixed_value_serves_where_the_condition_fails(tmp_path):
    points = map(json.loads, searched(tmp_path, SPACE, params={"gamma": 20}).fits.params)
    assert {(p["kernel"] == "linear", p["gamma"] == 20) for p in points} == {(1, 1), (0, 0)}


def test_a_condition_on_a_step_of_a_pipeline(tmp_path):
    pca = PCA()
    space = {
        "pca": ["passthrough", pca],
        "pca__n_components": {"low": 1, "high": 2, "type": "int", "when": {"pca": pca}},
    }
    results = searched(tmp_path, space, make_pipeline(pca, KMeans(3)), evaluations=12)
    assert results.fits.status.tolist() == ["ok"] * 3
    (study,) = fuzzsweep.load(tmp_path).studies.values()
    assert {len(trial.params) for trial in study.trials} == {1, 2}


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({"kernal": "rbf"}, r"offset.when.kernal.*Did you mean 'kernel'"),
        ({"kernel": "RBF"}, "none of the choices of 'kernel'"),
        ({"gamma": 1}, "'gamma' is a range"),
        ({"kernel": "rbf", "degree": 2}, "'offset' is never drawn"),
        ({"offset": 0}, "in a circle"),
    ],
)
def test_a_condition_that_cannot_hold_is_refused(tmp_path, when, message):
    with pytest.raises(ValueError, match=message):
        searched(tmp_path, SPACE | {"offset": {"choices": [0, 1], "when": when}})
