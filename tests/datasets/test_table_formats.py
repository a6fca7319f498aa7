"""Tables in spreadsheets, ARFF, MAT, NPY and Parquet."""

from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from rasters import mat73
from scipy.io import savemat
from scipy.sparse import csc_array
from small_table import BODY, CODES, FRAME, X, check, table

from fuzzsweep.datasets.frames import read_frame


def test_a_percent_sign_that_ends_an_arff_value_is_no_comment(tmp_path):
    head = "@relation r\n@attribute a real\n@attribute c {5%,5}\n@data\n"
    (tmp_path / "t.arff").write_text(f"{head}1.5,5%\n2.5,5 % remark\n")
    assert table(tmp_path, path="t.arff", label=-1).truths[0].names == ("5", "5%")


def test_only_the_table_gives_features(tmp_path):
    savemat(tmp_path / "t.mat", {"fea": X, "gnd": CODES, "fold": [1, 2, 1, 2]})
    assert_array_equal(table(tmp_path, path="t.mat").data, X)
    check(table(tmp_path, path="t.mat", label="gnd"))
    FRAME.set_index([[1, 1, 2, 2], "espèce"]).to_parquet(tmp_path / "t.parquet")
    check(table(tmp_path, path="t.parquet", label="espèce"))
    numbered = FRAME.assign(espèce=CODES).set_axis([list("aabb"), list("wxyz")])
    numbered.set_index("espèce", append=True).to_parquet(tmp_path / "t.parquet")
    check(table(tmp_path, path="t.parquet", label="espèce"))
    assert_array_equal(table(tmp_path, path="t.parquet").data, X)
    savemat(tmp_path / "t.mat", {"fea": X[:, :1], "fold": [1, 2, 1, 2]})
    assert_array_equal(table(tmp_path, path="t.mat", variable="fea").data, X[:, :1])


def test_mat_73_with_numbers_text_cells_and_a_sparse_matrix(tmp_path):
    def classed(item, kind):
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    def text(file, name, *rows):
        codes = np.array([[ord(letter) for letter in row] for row in rows], np.uint16)
        return classed(file.create_dataset(name, data=codes.T), "char")

    path = mat73(tmp_path / "t.mat", fea=X, gnd=CODES[:, None])
    assert_array_equal(table(tmp_path, path="t.mat").data, X)
    with h5py.File(path, "r+") as file:
        text(file, "padded", *FRAME["espèce"].str.ljust(5))
        names = [text(file, f"#refs#/{i}", name).ref for i, name in enumerate(FRAME["espèce"])]
        classed(file.create_dataset("cells", data=[names], dtype=h5py.ref_dtype), "cell")
        classed(file.create_group("options"), "struct")
        sparse, group = csc_array(X), classed(file.create_group("sparse"), "double")
        group.attrs["MATLAB_sparse"] = np.uint64(len(X))
        group["data"] = sparse.data
        group["ir"], group["jc"] = np.uint64(sparse.indices), np.uint64(sparse.indptr)
    check(table(tmp_path, path="t.mat", variable="sparse", label="gnd"))
    for label in ("gnd", "padded", "cells"):
        check(table(tmp_path, path="t.mat", variable="fea", label=label))
    with h5py.File(path, "r+") as file:
        classed(file.create_dataset("huge", (10**6, 10**6), "f8", chunks=True), "double")
    with pytest.raises(ValueError, match=r"t\.mat.*limit"):
        table(tmp_path, path="t.mat", variable="fea")


def test_stored_numbers_are_numbers(tmp_path):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False)
    check(table(tmp_path, path="t.xlsx", label=-1, decimal=","))
    exact = FRAME.assign(long=[Decimal(str(each)) for each in X[:, 0]])
    exact.to_parquet(tmp_path / "t.parquet")
    check(table(tmp_path, path="t.parquet", label=-1))


def test_other_formats(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame(["Measured in 2024"]).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    FRAME.set_axis([9, 7, 5, 3]).to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", np.c_[X, CODES])
    savemat(tmp_path / "one.mat", {"data": np.c_[X, CODES]})
    savemat(tmp_path / "two.mat", {"y": FRAME["espèce"].to_numpy(object), "X": X, "k": 2})
    head = "% note\n@RELATION r\n@attribute 'la long' real\n@ATTRIBUTE m REAL\n@attribute c {a,b}\n"
    arff = head + "@DATA\n% note\n" + BODY.replace("hiver", " 'l\\'hiver, 2%'") + "% end"
    arff = arff.replace("été", "été % note", 1)
    (tmp_path / "t.arff").write_text(arff, "utf-8")
    for name in ("t.xlsx", "t.parquet", "t.npy", "one.mat", "two.mat", "t.arff"):
        check(table(tmp_path, path=name, label=-1))
    assert read_frame(tmp_path / "t.xlsx").index.tolist() == [4, 5, 6, 7]
    assert read_frame(tmp_path / "t.arff").loc[10].to_dict() == {
        "la long": 7,
        "m": 0.25,
        "c": "l'hiver, 2%",
    }


def test_several_tables_in_a_file_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        FRAME[::-1].to_excel(book, sheet_name="old", index=False)
        FRAME.to_excel(book, sheet_name="new", index=False)
    savemat(tmp_path / "t.mat", {"old": X, "new": np.c_[X, CODES]})
    for name, key in [("t.xlsx", "sheet"), ("t.mat", "variable")]:
        with pytest.raises(ValueError, match=f"`{key}` to one of old, new"):
            table(tmp_path, path=name)
        check(table(tmp_path, path=name, label=3, **{key: "new"}))


def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_laid_out(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        FRAME.to_excel(book)
        book.sheets["Sheet1"]["XFD10000"] = 1
    with pytest.raises(ValueError, match="163,840,000 cells are past the limit"):
        read_frame(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": X, "c": np.arange(5)}, "'c' has 5 values.* 4 rows"),
        ({"x": X.T, "c": CODES}, "'c' has 4 values.*transposed"),
        ({"c": np.arange(5), "x": X[:, 0], "y": X[:, 1]}, "'c' has 5 values.* 4 rows"),
    ],
)
def test_a_label_vector_of_another_length_is_named(tmp_path, variables, message):
    savemat(tmp_path / "t.mat", variables)
    with pytest.raises(ValueError, match=message):
        table(tmp_path, path="t.mat", label="c")


def test_the_label_may_be_the_first_of_a_mat_files_vectors(tmp_path):
    savemat(tmp_path / "t.mat", {"c": CODES, "x": X[:, 0], "y": X[:, 1]})
    check(table(tmp_path, path="t.mat", label="c"))
