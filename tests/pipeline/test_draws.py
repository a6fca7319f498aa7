"""Independent draws of each noise, against what pandas makes of the fits."""

import numpy as np
import pandas as pd
import pytest
from sweeping import MOSAICS, assert_same_rows, forecast, planned, run_here

from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.pipeline.report.export import export


def bands(X, n_clusters):
    return np.argsort(np.argsort(X[:, 0], kind="stable")) * n_clusters // len(X)


bands.needs = Needs(random="never")
SCENE = ["dataset", "case", "noise", "level"]
GRID = {"name": "fcm", "grid": {"features.smoothing": [1, 2, 5]}}
SWEEP = {
    "datasets": [MOSAICS],
    "noise": ["none", {"kind": "gaussian", "std": 0.3}, {"kind": "jpeg", "quality": 20}],
    "metrics": ["nmi", "dice"],
    "algorithms": [GRID, bands],
    "trials": 2,
    "draws": 3,
}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return run_here(SWEEP, tmp_path_factory.mktemp("draws"), report=True)


def by_cell(fits, statistic, like):
    cells = fits.groupby([*SCENE, "algorithm"])["nmi"].agg(statistic)
    return cells.unstack().reindex_like(like)


def test_only_random_noise_is_drawn_again(drawn):
    assert drawn.fits.groupby("noise")["draw"].nunique().to_dict() == {
        "gaussian": 3,
        "jpeg": 1,
        "none": 1,
    }
    images = [drawn.prepared(scene) for scene in drawn.rows.draws[1]]
    noises = [(each.case.data - each.clean).ravel() for each in images]
    assert np.abs(np.corrcoef(noises) - np.eye(3)).max() < 0.15


def test_raising_draws_computes_only_the_new_ones(drawn, tmp_path):
    search = {"name": "fcm", "label": "searched"}
    search["optuna"] = {"evaluations": 3, "space": {"m": {"low": 1.1, "high": 3}}}
    sweep = SWEEP | {"algorithms": [*SWEEP["algorithms"], search]}
    one = run_here(sweep | {"draws": 1}, tmp_path)
    expected = forecast(sweep, tmp_path).todo
    three = run_here(sweep, tmp_path)
    later = three.fits[three.fits["draw"] > 0]
    assert_same_rows(three.fits[three.fits["draw"] == 0], one.fits)
    assert three.computed == len(later.drop_duplicates([*SCENE, "algorithm", "params", "seed"]))
    assert expected == len(later)
    assert three.chosen["searched"].equals(one.chosen["searched"])
    assert three.by_draw().notna().all(axis=None)


def test_means_and_spreads_take_in_every_draw(drawn):
    table, selected = drawn.table("nmi"), drawn.selected
    assert len(table) == 9
    pd.testing.assert_frame_equal(table, by_cell(selected, "mean", table))
    distinct = selected.drop_duplicates([*SCENE, "algorithm", "draw", "seed"])
    noisy = table.xs("gaussian", level="noise", drop_level=False)
    spread = drawn.table("nmi", "std").loc[noisy.index]
    pd.testing.assert_frame_equal(spread, by_cell(distinct, "std", noisy))
    assert (spread > 0).all(axis=None)
    each = selected.pivot_table("nmi", [*SCENE, "draw"], "algorithm")
    pd.testing.assert_frame_equal(drawn.by_draw("nmi"), each, check_like=True)
    classes = drawn.per_class("dice").groupby(SCENE).mean().reindex_like(table)
    pd.testing.assert_frame_equal(classes, drawn.table("dice"))


def test_a_spread_is_printed_only_where_something_was_repeated(drawn):
    repeated = drawn.repeated.groupby("noise").first()
    assert repeated["fcm"].tolist() == ["draws and trials", "trials", "trials"]
    assert repeated["bands"].tolist() == ["draws", "", ""]
    assert drawn.summary().map(lambda text: "±" in text).equals(drawn.repeated != "")


def test_draws_are_one_unit_and_never_choose_for_their_own_case(drawn):
    assert drawn.units.nunique() == 3
    fits = drawn.fits.query("algorithm == 'fcm'")
    means = fits.pivot_table("nmi", ["noise", "case"], "params")
    for (_, case, noise, _), params in drawn.chosen["fcm"].items():
        assert params == means.loc[noise].drop(case).mean().idxmax()
    assert (drawn.selected.groupby([*SCENE, "algorithm"])["params"].nunique() == 1).all()
    assert drawn.ois("nmi")["fcm"] == pytest.approx(means.max(axis=1).mean())
    assert drawn.ods("nmi")["fcm"] == pytest.approx(
        means.groupby("noise").mean().max(axis=1).mean()
    )


def test_exported_draws_come_back_as_masks(drawn, tmp_path):
    export(drawn, tmp_path)
    masks = str(tmp_path / "labels/bands/{dataset}/{case}_{noise}_{level}_{draw}.png")
    back = run_here(SWEEP | {"algorithms": [{"masks": masks}]}, tmp_path / "run")
    np.testing.assert_allclose(back.by_draw()["masks"], drawn.by_draw()["bands"])
    case = drawn.scenes[0][1]
    first, last = (drawn.labels("bands", case, "gaussian", draw=draw) for draw in (0, 2))
    assert not np.array_equal(first, last)
    with pytest.raises(ValueError, match="no draw 1: this case has 1"):
        drawn.labels("bands", case, "none", draw=1)


def test_a_cell_has_no_score_if_one_draw_lacks_it(drawn, tmp_path):
    export(drawn, tmp_path)
    next(tmp_path.glob("labels/bands/*/*_2.png")).unlink()
    masks = str(tmp_path / "labels/bands/{dataset}/{case}_{noise}_{level}_{draw}.png")
    back = run_here(SWEEP | {"algorithms": [{"masks": masks}]}, tmp_path / "run")
    assert back.table()["masks"].isna().sum() == 1


@pytest.mark.parametrize(
    "noise", ["none", {"kind": "jpeg", "quality": 20}, {"kind": "gaussian", "std": 0}]
)
def test_draws_without_random_noise_are_refused(noise, tmp_path):
    with pytest.raises(ValueError, match=r"draws.*every draw would be the same"):
        planned(SWEEP | {"noise": [noise]}, tmp_path)
