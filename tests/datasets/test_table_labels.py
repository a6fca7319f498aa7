"""Which labels are one class, and which columns would give the classes away."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.datasets import load_iris
from small_table import CODES, CSV, FRAME, X, check, from_text, table

from fuzzsweep import score


def test_a_masked_label_is_refused():
    with pytest.raises(ValueError, match="masked values"):
        table(data=X, label=np.ma.masked_equal(CODES, CODES[0]))


def test_long_codes_stay_apart(tmp_path):
    codes = 2**60 + CODES
    check(from_text(tmp_path, FRAME.assign(espèce=codes).to_csv(), label=-1))
    check(table(data=X, label=codes.astype(object)))


def test_what_would_give_away_or_split_the_classes_is_refused(tmp_path):
    rows = np.delete(np.arange(1001, 1031), [4, 17])
    gapped = pd.DataFrame({"sample_id": rows, "x": np.sin(rows)})
    with pytest.raises(ValueError, match="only numbers the rows"):
        table(data=gapped)
    assert table(data=gapped.assign(sample_id=np.uint8(rows % 7))).data.shape == (28, 2)
    assert table(data=gapped.rename(columns={"sample_id": "year"})).data.shape == (28, 2)
    with pytest.raises(ValueError, match=r"Row 6, 'Total', is the sum of the others"):
        from_text(tmp_path, CSV + "13.6,2645.75,Total\n", label=-1)
    for slip in ("Hiver", "hiver."):
        with pytest.raises(ValueError, match=f"Row 5.*'{slip}' beside 'hiver'"):
            from_text(tmp_path, CSV.replace("45,hiver", f"45,{slip}"), label=-1)
    assert table(data=X, label=["AA", "Aa", "aa", "aa"]).n_clusters == 3


def test_the_labels_are_refused_as_a_feature():
    iris = load_iris(as_frame=True)
    species = iris.target_names[iris.target]
    frame = iris.frame.assign(species=species)
    for written in (
        {"data": frame, "label": "species"},
        {"data": iris.frame, "truth": species},
        {"data": iris.frame.assign(target=np.sign(iris.target) * 2 - 1), "label": iris.target > 0},
    ):
        with pytest.raises(ValueError, match="'target' only repeats the labels"):
            table(**written)
        assert table(**written, drop="target").data.shape == (150, 4)
    assert table(data=iris.frame.to_numpy(), label=species).data.shape == (150, 5)
    for real in (iris.target // 2, iris.target * 2.5, iris.target.shift(fill_value=0)):
        assert table(data=frame.assign(target=real), label="species").data.shape == (150, 5)


@pytest.mark.parametrize(("suffix", "save"), [("csv", "to_csv"), ("xlsx", "to_excel")])
def test_a_table_and_its_labels_may_both_have_the_numbers_of_pandas_on_top(tmp_path, suffix, save):
    for name, values in {"x": pd.DataFrame(X), "y": pd.Series(CODES), "named": FRAME}.items():
        getattr(values, save)(tmp_path / f"{name}.{suffix}", index=False)
    check(table(tmp_path, path=f"x.{suffix}", truth=f"y.{suffix}", header=True))
    with pytest.raises(ValueError, match="It has 5 labels"):
        table(tmp_path, path=f"named.{suffix}", truth=f"y.{suffix}", drop=-1)


def test_ignore_must_match_a_label_of_a_table_that_is_alone():
    with pytest.raises(ValueError, match=r"matches no row.*Did you mean 'hiver'"):
        table(data=FRAME, label=-1, ignore="hivre")
    check(table(data={"one of a suite": FRAME}, label=-1, ignore="noise"))


def test_whole_numbers_in_the_two_spellings_of_pandas_are_refused(tmp_path):
    part = FRAME.iloc[:, :2].assign(c=CODES)
    joined = part.to_csv(index=False) + part.astype(float).to_csv(index=False, header=False)
    with pytest.raises(ValueError, match=r"Row 6.*'1.0' beside '1'"):
        from_text(tmp_path, joined, label="c")


CLOSE_CODES = [
    ("1", "1.0"),
    ("1.1", "1.10"),
    ("01", "1"),
    ("1000", "1e3"),
    ("+1", "1"),
    (str(10**25), str(10**25 + 1)),
    (str(2**63), str(2**63 + 1)),
]


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.xlsx", "t.arff", "t.parquet", "t.mat"])
@pytest.mark.parametrize("codes", CLOSE_CODES)
def test_codes_that_are_equal_only_as_numbers_stay_apart(tmp_path, name, codes):
    labels, path = np.array(codes, object)[CODES], tmp_path / name
    frame = FRAME.iloc[:, :2].assign(c=labels)
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute c string\n@data\n"
    {
        "t.csv": lambda: frame.to_csv(path, index=False),
        "t.txt": lambda: frame.to_csv(path, sep=";", decimal=",", index=False, header=False),
        "t.xlsx": lambda: frame.to_excel(path, index=False),
        "t.arff": lambda: path.write_text(head + frame.to_csv(index=False, header=False)),
        "t.parquet": lambda: frame.to_parquet(path),
        "t.mat": lambda: savemat(path, {"x": X, "c": labels}),
    }[name]()
    check(case := table(tmp_path, path=name, label=-1))
    assert case.truths[0].names == codes


@pytest.mark.parametrize("other", [-1, 0.5, "x"])
@pytest.mark.parametrize("long", [2**60, 2**63, 10**25])
@pytest.mark.parametrize("holder", [list, lambda labels: pd.Series(labels, dtype=object)])
def test_long_codes_stay_apart_beside_any_other(other, long, holder):
    labels = holder([long, long + 1, other, other])
    assert table(data=X, label=labels).n_clusters == 3
    assert (
        score([0, 1, 2, 2], labels, ["ari"]) == score(labels, [0, 1, 2, 2], ["ari"]) == {"ari": 1}
    )
