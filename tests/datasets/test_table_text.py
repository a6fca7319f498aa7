"""Delimited text, as people and spreadsheets save it."""

import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from small_table import BODY, CSV, FRAME, FRENCH, check, from_text, table

from fuzzsweep.datasets.files.text import decode
from fuzzsweep.datasets.frames import read_frame

SAVED = {
    "plain": CSV,
    "mark": CSV.encode("utf-8-sig"),
    "windows": FRENCH.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CSV.replace(",", "\t").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "spaces": "  " + CSV.replace(",", "   "),
    "savetxt": "# " + CSV.replace(",", " "),
    "padded": CSV.replace(",", " , ").replace("hiver", '"hiver, froid" '),
    "quoted commas": '"' + FRENCH.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands": CSV.replace("1400.5", '"1,400.5"').replace("1200", '"1,200"'),
    "thousands points": FRENCH.replace("1400", "1.400").replace("1200", "1.200"),
    "thousands spaces": FRENCH.replace("1400", "1\u00a0400").replace("-", "−"),
    "title": "Mesures de 2024, site 3\n\n" + FRENCH,
    "padded title": "Mesures;;\n;;\n" + FRENCH + ";;\n;;\n",
    "details": "Exported by,me\nRows,4\n\n" + CSV,
    "separator line": "sep=;\n" + FRENCH,
    "empty rows and columns": "\n," + CSV.replace("\n", ",\n\n  \n,"),
    "decomposed": CSV.replace("été", "e\u0301te\u0301", 1).replace("è", "e\u0300"),
    "row names": FRAME.to_csv(),
    "R": FRAME.set_axis(list("1257")).to_csv(sep=" ", index_label=False, quoting=2),
    "R with names": FRAME.set_axis(list("dcba")).to_csv(sep="\t", index_label=False),
    "line break": CSV.replace("hiver", '"hi\nver"'),
}


@pytest.mark.parametrize("label", ["Espèce", -1])
@pytest.mark.parametrize("form", SAVED)
def test_text_as_spreadsheets_save_it(tmp_path, form, label):
    check(from_text(tmp_path, SAVED[form], label=label))


@pytest.mark.parametrize("text", [BODY, "Title\n" + BODY, FRENCH.partition("\n")[2]])
def test_no_header_loses_no_row(tmp_path, text):
    check(from_text(tmp_path, text, label=3))


@pytest.mark.parametrize(
    ("text", "written", "message"),
    [
        ("Title\n\n" + CSV.replace("1200", ""), {}, "Row 5, column 'masse' has a missing value"),
        (BODY.replace("5.1,1400.5", "NA,?"), {}, "Row 1, column 1 has a missing value"),
        (BODY.replace("5.1", "about 5"), {}, "Row 1, column 1 has 'about 5'"),
        (CSV.replace("5.1,1400.5", "cm,g"), {}, "Row 2, column 'long' has 'cm'"),
        (CSV.replace("45", "inf"), {}, "Row 5, column 'masse' has 'inf'"),
        (CSV.replace("45,hiver", "45"), {}, "Row 5, column 'espèce' .* needs a label"),
        (CSV, {"label": None}, "Row 2, column 'espèce' has 'été', which is not a number"),
        (CSV, {"label": "espece"}, "Did you mean 'espèce'"),
        (CSV, {"label": 0}, "count from 1 to 3"),
        (CSV, {"drop": [1, 2]}, "No column is left"),
        (CSV.replace("0.25", "0,25"), {}, "row 4 has more cells"),
        (CSV.replace(",espèce", ""), {}, "row 2 has more cells"),
        (CSV.replace("hiver", '"hiver', 1), {}, "quotation mark in row 4"),
        (CSV.replace("masse", "long"), {}, "two columns named 'long'"),
        (FRENCH.replace("6,4", "6.4"), {}, "row 5 has '6.4' and row 2 has '5,1'"),
        ("a;b\n1,234;x\n5;y", {}, "'1,234' in row 2 may be a fraction or thousands"),
        ("a;b\n1.234;x\n5;y", {}, "'1.234' in row 2 may be a fraction or thousands"),
        ("x\n1,5\n2,5\n3,25", {"label": None}, "`separator`"),
        ("0,1,2\n" + BODY, {}, "set `header`"),
        ("Id,a,b\n1,5,x\n2,3,x\n3,9,y", {}, "'Id' only numbers the rows"),
        ("a,sample_id,b\n5,12,x\n3,11,x\n9,13,y", {}, "'sample_id' only numbers the rows"),
        (",Unnamed: 0,a,b\n0,7,5,x\n1,2,3,x\n2,40,9,y", {}, "'Unnamed: 0' only numbers the rows"),
        ("400,410,class\n" + BODY, {}, "set `header`"),
        ("400,410,class\n" + BODY.replace("été", "0").replace("hiver", "1"), {}, "set `header`"),
        ("a,b\n", {}, "no rows"),
        ("\n \n", {}, "empty"),
        (CSV.encode("utf-16-le"), {}, "`encoding`"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named(tmp_path, text, written, message):
    with pytest.raises(ValueError, match=rf"t\.csv.*{message}"):
        from_text(tmp_path, text, **{"label": -1} | written)


def test_one_column_from_r_is_not_a_title_above_two(tmp_path):
    assert from_text(tmp_path, '"a"\n"1" 5.1\n"2" 4.9\n').data.tolist() == [[5.1], [4.9]]
    assert from_text(tmp_path, "Sales\n2001,5.1\n2002,4.9\n").data.shape == (2, 2)


def test_the_name_of_a_lone_column_may_have_spaces(tmp_path):
    assert from_text(tmp_path, "petal length\n5.1\n4.9\n").data.tolist() == [[5.1], [4.9]]


def test_a_rising_first_column_is_not_taken_for_rs_row_names(tmp_path):
    assert from_text(tmp_path, "Growth curve\n1,5.1\n2,4.9\n3,7.7\n").data.shape == (3, 2)
    for header in ("age,weight,", "age,weight"):
        with pytest.raises(ValueError, match="more cells than the header"):
            from_text(tmp_path, f"{header}\n21,60.5,0\n25,70.1,0\n33,80.2,1\n")


def test_options_settle_doubts(tmp_path):
    for decimal, value in [(",", 1.234), (".", 1234)]:
        assert from_text(tmp_path, "a;b\n1,234;1\n5;2", decimal=decimal).data[0, 0] == value
    check(from_text(tmp_path, "1,2,3\n0,1,2\n" + BODY, skip=1, header=True, label=-1))
    case = from_text(
        tmp_path, CSV.replace("è", "e").replace("été", "夏").encode("gbk"), label=3, encoding="gbk"
    )
    assert case.truths[0].names == ("hiver", "夏")


def test_a_frame_keeps_numbers_text_and_gaps_apart(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Scores\n\n;3096;8068;note\nFCM 2;0,5;1;\nPCM;n/a;2;ok\n3;1;3;4"
    )
    frame = read_frame(tmp_path / "t.csv", header=True)
    expected = {"": ["FCM 2", "PCM", 3], "3096": [0.5, np.nan, 1], "8068": [1, 2, 3]}
    expected = pd.DataFrame(expected | {"note": [np.nan, "ok", 4]}, [4, 5, 6])
    pd.testing.assert_frame_equal(frame, expected)
    assert frame[""].map(str).tolist() == ["FCM 2", "PCM", "3"]


@given(
    values=arrays(float, (5, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    marks=st.sampled_from([",.", ";,", "\t,", "\t.", " .", "|."]),
    header=st.booleans(),
)
def test_floats_survive_exactly(tmp_path_factory, values, marks, header):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    frame = pd.DataFrame(values, columns=["a", "b", "c"])
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    assert_array_equal(read_frame(path, decimal=marks[1]).to_numpy(float), values)


@pytest.mark.parametrize("odd", ["", '7;8; "a;b"\n', '7;8;"a\nb"\n', "7;8\n", "\n"])
def test_a_long_file_reads_as_pandas_reads_it(tmp_path, odd):
    body = FRENCH.partition("\n")[2] * 500
    (path := tmp_path / "t.csv").write_bytes(f"Title\n{FRENCH}{body}{odd}{body}".encode())
    expected = pd.read_csv(path, sep=";", decimal=",", skiprows=1, skipinitialspace=True)
    frame = read_frame(path)
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), expected)
    assert frame.index[-1] == 4006 + bool(odd)


def test_gzip_is_unpacked_and_other_containers_are_named(tmp_path):
    (tmp_path / "t.data.gz").write_bytes(gzip.compress(CSV.encode()))
    check(table(tmp_path, path="t.data.gz", label=-1))
    with pytest.raises(ValueError, match="compressed with bzip2"):
        from_text(tmp_path, bz2.compress(CSV.encode()))
    (tmp_path / "t.npy.gz").write_bytes(gzip.compress(b"\x93NUMPY"))
    with pytest.raises(ValueError, match="compressed with gzip"):
        table(tmp_path, path="t.npy.gz")


@pytest.mark.parametrize("rows", [2, 30_000])
@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [
        ("cp1251", "Длина", "зима"),
        ("cp1251", "length", "да"),
        ("cp1252", "Größe", "Ação"),
        ("cp1252", "area m²", "café"),
        ("cp1252", "price €", "6.84×10 ± 1†"),
        ("utf-8", "length", "é"),
        ("utf-8", "µm²", "夏"),
        ("utf-16", "Длина", "é"),
    ],
)
def test_the_encoding_is_found_from_a_word_among_many_numbers(
    tmp_path, encoding, name, label, rows
):
    text = f"{name},class\n" + "1.25,plain\n" * rows + f"2.5,{label}\n"
    (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
    frame = read_frame(path)
    assert (frame.columns[0], frame.iloc[-1, 1]) == (name, label)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cf"])))
def test_unicode_is_never_taken_for_a_code_page(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert decode(text.encode(encoding)) == text
    assert decode(f"\ufeff{text}".encode("utf-16-be")) == text


def test_two_encodings_in_one_file_are_refused(tmp_path):
    with pytest.raises(ValueError, match="not all utf-8 text; set its `encoding`"):
        from_text(tmp_path, CSV.encode() + "1,2,été\n".encode("cp1252"), label=-1)


@pytest.mark.parametrize(
    "form", [{}, {"fmt": "%12.4f"}, {"fmt": "%.3f", "delimiter": " \t", "newline": " \n"}]
)
def test_a_long_file_between_spaces_reads_as_numpy_reads_it(tmp_path, form):
    np.savetxt(path := tmp_path / "t.data.gz", np.sin(np.arange(9000)).reshape(-1, 3), **form)
    assert_array_equal(read_frame(path, decimal=".").to_numpy(), np.loadtxt(path))


def test_the_limit_holds_for_the_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzzsweep.datasets.files.text.MAX_BYTES", 1000)
    (path := tmp_path / "t.labels0.gz").write_bytes(gzip.compress(b"1\n2\n" * 250))
    assert read_frame(path)[1].tolist() == [1, 2] * 250
    path.write_bytes(gzip.compress(b"1\n2\n" * 251))
    with pytest.raises(ValueError, match="unpacks to more than the limit of 1,000 bytes"):
        read_frame(path)
