"""format-1 is a run as release 0.1.0 stored it, and fits.csv is what it showed. Never remake it."""

import shutil
from pathlib import Path

import pandas as pd

import fuzzsweep


def test_a_run_of_format_1_opens_whole(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    results, expected = fuzzsweep.load(run), pd.read_csv(run / "fits.csv").fillna({"note": ""})
    fits = results.fits.assign(selected=results.fits.index.isin(results.selected.index))
    pd.testing.assert_frame_equal(fits[expected.columns], expected)
    assert [len(study.trials) for study in results.studies.values()] == [2, 2, 2]
    assert results.report().is_file()
