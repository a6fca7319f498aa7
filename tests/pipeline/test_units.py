"""Copies and groups are one unit, and every unit counts once."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components
from sweeping import MOSAICS, command, run_here

from fuzzsweep.datasets.identity import image_digest, table_digest
from fuzzsweep.sweeps.selection import splits_of
from fuzzsweep.sweeps.units import SceneInfo, units_of

TRUTH = np.tile(np.arange(16) >= 8, (16, 1)).astype(np.uint8)


def bright(shade=0):
    """Only a cut at 0.8 splits this."""
    return TRUTH * 50 + 180 + shade


def dark(shade=0):
    """Only a cut at 0.5 splits this."""
    return TRUTH * 130 + 50 + shade


def cut(image, t=0.5):
    return image > t


def images(pictures, name="d", **keys):
    truth = dict.fromkeys(pictures, TRUTH)
    return {"name": name, "kind": "images", "images": pictures, "truth": truth, **keys}


def run(out, *datasets, algorithms=(cut,), **keys):
    sweep = {"metrics": ["nmi", "voi"], "datasets": list(datasets), "algorithms": list(algorithms)}
    return run_here(sweep | keys, out)


GRID = {"name": cut, "grid": {"t": [0.5, 0.8]}}
SEARCH = {"name": cut, "optuna": {"evaluations": 8, "prune": False, "space": {"t": [0.5, 0.8]}}}


@pytest.mark.parametrize("tuned", [GRID, SEARCH])
def test_a_copy_does_not_choose_for_its_original(tmp_path, tuned):
    cases = images({"a": bright(), "a copy": bright(), "a too": bright(), "b": dark()})
    results = run(tmp_path, cases, algorithms=[tuned], select="held-out")
    assert results.table()["cut"].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("tuned", [GRID, SEARCH])
def test_a_large_group_has_one_vote_in_selection(tmp_path, tuned):
    many = {f"a{i}": bright(i) for i in range(5)}
    cases = images(many | {"b": dark(), "c": dark(1), "d": dark(2)}, group="^.")
    results = run(tmp_path, cases, algorithms=[tuned])
    assert results.table()["cut"].tolist() == [0] * 5 + [1] * 3
    assert results.overall().tolist() == [0.75]


def test_copies_in_other_formats_and_named_groups_link_datasets(tmp_path):
    Image.fromarray(dark()).convert("RGB").save(tmp_path / "scan.bmp")
    results = run(
        tmp_path / "run",
        images({"p1_a": bright(), "p2_a": bright(1)}, "t1", group=r"p\d"),
        images({"p1": dark(), "p3": dark(1)}, "t2", group=r"p\d"),
        images({"p2": dark(2)}, "ungrouped"),
        images({"p2": dark(3)}, "also ungrouped"),
        {"kind": "images", "images": str(tmp_path / "scan.bmp"), "truth": TRUTH},
    )
    assert results.units.tolist() == [0, 1, 0, 2, 3, 4, 0]


def test_a_table_is_one_unit_however_it_is_saved_or_scaled(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("xyz"))
    frame["kind"] = np.arange(30) % 2
    frame.iloc[::-1, ::-1].to_csv(tmp_path / "turned.csv", index=False)
    table = {"kind": "table", "label": "kind"}
    results = run(
        tmp_path / "run",
        table | {"name": "a", "data": frame},
        table | {"name": "b", "path": str(tmp_path / "turned.csv"), "scale": "minmax"},
        table | {"name": "c", "data": frame.assign(x=frame.x.to_numpy()[::-1])},
        algorithms=["kmeans"],
    )
    assert results.units.tolist() == [0, 0, 1]


@given(st.integers(0, 10_000))
def test_one_changed_value_changes_a_digest(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(3, size=(6, 5, 3)).astype(np.float32)
    other = values.copy()
    other[tuple(rng.integers(values.shape))] += 1
    assert image_digest(values, 2) != image_digest(other, 2)
    assert table_digest(values.reshape(-1, 3)) != table_digest(other.reshape(-1, 3))


@given(st.lists(st.tuples(*map(st.sampled_from, ("xyz", "abcdef", "12345678"))), min_size=1))
def test_units_are_connected_components_and_never_cross_a_split(cases):
    scenes = [SceneInfo(d, g, ("none", 0), True, d != "z", data) for d, g, data in cases]
    linked = [
        [a[2] == b[2] or (a[1] == b[1] and (a[0] == "z") == (b[0] == "z")) for a in cases]
        for b in cases
    ]
    components = connected_components(np.array(linked))[1]
    assert units_of(scenes) == components.tolist()
    for split in splits_of(scenes, "held-out", 3):
        if split.selection == "held-out":
            assert not set(components[list(split.train)]) & set(components[list(split.test)])


def test_a_source_never_gives_a_case_its_own_truth(tmp_path):
    def copier(X, source):
        return np.zeros(len(X), int) if source.labels is None else source.labels

    cases = images({"a": dark(), "b": dark(1)}, source={"path": dark(), "truth": TRUTH})
    results = run(tmp_path, cases, algorithms=[copier, "sfcm"])
    assert results.table()["copier"].tolist() == [0, 1]
    assert results.problems[["case", "algorithm", "status"]].to_numpy().tolist() == [
        ["a", "sfcm", "skipped"]
    ]


@pytest.mark.parametrize("metric", ["nmi", "covering"])
def test_copies_change_no_mean_and_no_ranking(tmp_path, metric):
    cases = {"a": bright(), "b": dark(), "c": dark(1)}
    keys = {"algorithms": [cut, {"name": cut, "label": "high", "params": {"t": 0.8}}]}
    keys["metrics"] = [metric]
    once = run(tmp_path / "once", images(cases), **keys)
    more = images({f"copy {i}": bright() for i in range(4)}, "more")
    often = run(tmp_path / "often", images(cases), more, **keys)
    pd.testing.assert_series_equal(often.overall(), once.overall())
    pd.testing.assert_series_equal(often.rank(), once.rank())
    printed = json.loads(command("rank", often.folder, "--json", cwd=tmp_path).stdout)["ranking"]
    assert {each["name"]: each["score"] for each in printed} == pytest.approx(dict(once.rank()))
    assert "have identical data and count as one" in often._repr_html_()


def test_optimism_is_the_oracles_gain_however_the_run_was_selected(tmp_path):
    cases = images({"a": bright(), "b": dark(), "c": dark(1), "d": dark(2)})
    results = run(tmp_path, cases, algorithms=[GRID])
    oracle = results.reselected("oracle")
    for each in (results, oracle):
        assert each.optimism().loc["cut"].tolist() == [1, 0.75, 0.25]
        low, high, gain = each.optimism("voi").loc["cut"]
        assert gain == high - low > 0
    assert oracle.optimism().attrs["selections"] == ["held-out"]
    with pytest.raises(ValueError, match="oracle"):
        results.reselected("orcale")


def test_only_a_noise_that_vanishes_starts_from_the_clean_image(tmp_path):
    gaussian = {"kind": "gaussian", "std": [0.1, 0.2]}
    noise = [
        "none",
        gaussian,
        {"label": "speckle", "steps": [gaussian, {"kind": "salt-pepper", "amount": 0.3}]},
        {"kind": "jpeg", "quality": [10, 50]},
        {"kind": "poisson", "peak": [5, 20]},
    ]
    results = run(tmp_path, MOSAICS | {"clusters": 2, "features": "pixels"}, noise=noise)
    levels = [axes.lines[0].get_xdata().tolist() for axes in results.figures()["noise"].axes]
    assert levels == [[0, 0.1, 0.2], [0.1, 0.2], [10, 50], [5, 20]]


def test_the_verdict_says_when_a_baseline_wins_only_if_pooled(tmp_path):
    large = np.zeros((64, 64), np.uint8)
    large[:2] = 1
    cases = images({"a": dark(), "b": dark(1), "c": np.tile(dark(), (4, 4))})
    cases["truth"]["c"] = large
    results = run(tmp_path, cases, metrics=["covering"])
    assert results.table()["cut"].mean() > results.baselines()["one cluster"].mean()
    assert " if pooled, which cut does not beat" in results._repr_html_()
