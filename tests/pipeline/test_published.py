"""A table of published values loses no row to a slip."""

from pathlib import Path

import pandas as pd
import pytest
from sweeping import write

from fuzzsweep import sweeps
from fuzzsweep.pipeline.plan.published import read_published


def read(folder, row):
    file = write(folder / "p.csv", f"case,metric,algorithm,value\na,nmi,kmeans,0.5\n{row}\n")
    return read_published(file, ["nmi", "covering"], ["kmeans", "kl-tfcm-f"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,nmi,k-means,0.6", "Write 'kmeans'"),
        ("a,nmi,KL_TFCM_F,0.6", "Write 'kl-tfcm-f'"),
        ("b,nim,kmeans,0.6", "Write 'nmi'"),
        ("a,coverng,kmeans,0.6", "Write 'covering'"),
        ("a,NMI,KMeans,0.6", "another value"),
        ("Total,,,0.5", "metric is missing"),
        ("b,nmi,,0.5", "algorithm is missing"),
    ],
)
def test_a_slip_is_named(tmp_path, row, message):
    with pytest.raises(ValueError, match=f"row 3.*{message}"):
        read(tmp_path, row)


@pytest.mark.parametrize(
    "row", ["a,nmi,kmeans2,0.6", "b,nmi,kl-tfcm-c,0.6", "b,nmi,unet,0.6", "b,purity,kmeans,0.6"]
)
def test_other_methods_and_metrics_are_passed_over(tmp_path, row):
    assert [each.value for each in read(tmp_path, row)] == [0.5]


def test_a_built_in_noise_is_found_in_any_case(tmp_path):
    rows = (f"a,{noise},nmi,fcm,0.5" for noise in ("Gaussian", "NONE", "MyBlur", ""))
    file = write(tmp_path / "p.csv", "case,noise,metric,algorithm,value\n" + "\n".join(rows))
    found = read_published(file, ["nmi"], ["fcm"])
    assert [each.noise for each in found] == ["gaussian", "none", "MyBlur", None]


@pytest.mark.parametrize("name", ["kl-tfcm.csv", "mkt-rfcca.csv"])
def test_a_built_in_table_serves_any_one_of_its_algorithms(name):
    file = next(Path(sweeps.__file__).parent.rglob(name))
    for algorithm, rows in pd.read_csv(file).groupby("algorithm"):
        assert len(read_published(file, set(rows.metric), [algorithm])) == len(rows)
