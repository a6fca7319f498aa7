"""Many tables as one dataset, with labels in files of their own."""

import gzip

import numpy as np
import pandas as pd
import pytest

from fuzzsweep.datasets.kinds import dataset_from

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 2)).round(3)
Y = np.repeat([1, 2, 0], 4)
WORDS = np.array(["noise", "oak", "elm"])[Y]


def cases(folder, **keys):
    dataset = dataset_from({"kind": "table"} | keys, folder)
    return {case.name: case.recipe() for case in dataset.named_cases(0)}


def labels_of(case):
    return [[(*names, None)[code] for code in codes] for codes, names in case.truths]


@pytest.fixture
def suite(tmp_path):
    """Laid out as Gagolewski's is, with names of which one adds to another."""
    for shift, name in enumerate(["ring", "ring_noisy", "x1"]):
        np.savetxt(tmp_path / f"{name}.data.gz", X + shift)
        np.savetxt(tmp_path / f"{name}.labels0.gz", np.roll(Y, shift), "%d")
        (tmp_path / f"{name}.txt").write_text("Made for a test.")
    np.savetxt(tmp_path / "x1.labels1.gz", np.arange(12) // 3 + 1, "%d")
    (tmp_path / "README.txt").write_text("Three tables.")
    return tmp_path


@pytest.mark.parametrize("path", ["*.data.gz", ".", "*", ["r*.data.gz", "x1.data.gz"]])
@pytest.mark.parametrize("truth", ["*.labels?.gz", "."])
def test_each_table_gets_its_own_labels(suite, path, truth):
    found = cases(suite, path=path, truth=truth, ignore=0)
    assert list(found) == ["ring", "ring_noisy", "x1"]
    for shift, case in enumerate(found.values()):
        np.testing.assert_allclose(case.data, X + shift)
        np.testing.assert_array_equal(case.truths[0].codes, np.roll(Y, shift) - 1)
    assert [len(case.truths) for case in found.values()] == [1, 1, 2]
    assert [case.clusters_by_truth for case in found.values()] == [False, False, True]
    assert found["x1"].n_clusters == 2


def test_a_stated_number_of_clusters_serves_every_truth(suite):
    case = cases(suite, path="*.data.gz", truth="*.labels?.gz", clusters=5)["x1"]
    assert (case.n_clusters, case.clusters_by_truth) == (5, False)


def test_a_lone_table_has_the_datasets_name_and_labels_of_any_name(suite):
    with pytest.raises(ValueError, match="has no labels"):  # those are another table's
        cases(suite, path="ring.data.gz", truth="x1.labels?.gz")
    (suite / "x1.data.gz").unlink()
    found = cases(suite, name="mine", path="ring.data.gz", truth="x1.labels?.gz")
    assert [len(case.truths) for case in found.values()] == [2]
    assert list(found) == ["mine"]


@pytest.mark.parametrize("path", ["x1.data.gz", "x*.data.gz"])
def test_the_labels_of_tables_that_were_left_out_are_passed_over(suite, path):
    (case,) = cases(suite, path=path, truth="*.labels?.gz").values()
    assert [len(truth.names) for truth in case.truths] == [3, 4]


@pytest.mark.parametrize(
    ("truth", "classes"),
    [([Y, WORDS == "oak"], [3, 2]), (np.c_[Y, Y > 0].tolist(), [3, 2]), (["1.a", "1/b"] * 6, [2])],
)
def test_a_list_is_of_truths_or_of_labels(tmp_path, truth, classes):
    case = cases(tmp_path, data=X, truth=truth)["table"]
    assert [len(each.names) for each in case.truths] == classes


def test_dicts_name_the_cases_and_take_arrays(suite):
    tables = {"a": "ring.data.gz", "b": pd.DataFrame(X, columns=["u", "v"])}
    truth = {"a": ["x1.labels0.gz", "x1.labels1.gz"], "b": WORDS.tolist()}
    found = cases(suite, data=tables, truth=truth, ignore="Noise")
    assert len(found["a"].truths) == 2
    assert labels_of(found["b"]) == [["oak"] * 4 + ["elm"] * 4 + [None] * 4]


def test_tables_and_labels_may_share_a_folder_and_an_extension(tmp_path):
    for name in ("a", "b"):
        pd.DataFrame(X, columns=["u", "v"]).to_csv(tmp_path / f"{name}.csv", index=False)
        pd.Series(Y, name="kind").to_csv(tmp_path / f"{name}_labels.csv", index=False)
    for truth in ("*_labels.csv", "."):
        found = cases(tmp_path, path=".", truth=truth)
        assert list(found) == ["a", "b"]
        assert all(labels_of(case) == [list(map(str, Y))] for case in found.values())


def test_a_case_may_be_read_in_its_own_way_and_have_its_own_source(tmp_path):
    pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": Y}).to_csv(tmp_path / "a.csv", index=False)
    other = pd.DataFrame({"class": WORDS, "w": 10 * X[:, 0]})
    other.to_csv(tmp_path / "b.csv", index=False)
    other.assign(w=other["w"] / 2).to_csv(tmp_path / "old.tsv", sep="\t", index=False)
    own = {"name": "b", "label": "class", "ignore": "noise", "source": "old.tsv"}
    found = cases(tmp_path, path="*.csv", label="kind", scale="standard", cases=["a", own])
    assert [case.n_clusters for case in found.values()] == [3, 2]
    assert found["b"].sources[0].data.std() == pytest.approx(0.5)
    assert found["b"].sources[0].n_clusters == 2


@pytest.mark.parametrize("labels", [Y, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize(
    "save",
    [
        lambda y, file: file.write_text("\n".join(map(str, y))),
        lambda y, file: file.write_text(",".join(map(str, y))),
        lambda y, file: file.write_text("Class\r\n" + "\r\n".join(map(str, y)) + "\r\n\r\n"),
        lambda y, file: file.write_bytes(gzip.compress("\n".join(map(str, y)).encode())),
        lambda y, file: pd.Series(y, name="kind").to_csv(file),
        lambda y, file: pd.Series(y).to_csv(file),
        lambda y, file: pd.DataFrame({"id": range(1, 13), "x": y}).to_csv(file, index=False),
    ],
    ids=["column", "row", "header", "gzip", "pandas", "unnamed", "numbered"],
)
def test_labels_as_people_save_them(tmp_path, labels, save):
    save(labels, tmp_path / "y.csv")
    assert labels_of(cases(tmp_path, data=X, truth="y.csv")["table"]) == [list(map(str, labels))]


@pytest.mark.parametrize("header", ["", "true class\n"])
@pytest.mark.parametrize(
    "names", [("Iris setosa", "Iris virginica"), ("oak", "red elm"), ("type 1", "type 2"), "12"]
)
def test_spaces_within_labels_part_no_columns(tmp_path, header, names):
    (tmp_path / "y.txt").write_text(header + "\n".join([*names] * 6))
    assert labels_of(cases(tmp_path, data=X, truth="y.txt")["table"]) == [[*names] * 6]


@pytest.mark.parametrize(
    ("row", "truths"),
    [("{0} x{1}", [["x0", "x1"]]), ('"x{1}" "y {1}"', [["x0", "x1"], ["y 0", "y 1"]]),
     ('"x{1}" {1}', [["x0", "x1"], ["0", "1"]]), ("{1} 1{1}", [["0", "1"], ["10", "11"]])],
)  # fmt: skip
def test_spaces_part_numbers_quoted_labels_and_a_count_of_the_rows(tmp_path, row, truths):
    (tmp_path / "y.txt").write_text("\n".join(row.format(i, i % 2) for i in range(12)))
    assert labels_of(cases(tmp_path, data=X, truth="y.txt")["table"]) == [t * 6 for t in truths]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,checked\n2,checked\n" * 6, "column 2 has one value"),
        ("1\n2\n" * 6 + "1", "13 labels, but its table 12 rows"),
        ("Survey of 2024\nkind\n" + "oak\nelm\n" * 6, "'Survey of 2024': remove any title"),
        ("1\n2\n" * 5, "10 labels, but its table 12 rows"),
        ("kind\n" + "oak\nelm\n" * 5 + "oak\n", "11 labels, but its table 12 rows"),
        ("id,y\n" + "".join(f"{5 * i % 12},{i % 2}\n" for i in range(12)), "in the order of"),
        ("1\n2\n" * 5 + "NA\n1\n", "Row 11.*every row needs a label"),
    ],
)
def test_labels_that_do_not_fit_their_table_are_refused(tmp_path, text, message):
    (tmp_path / "y.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"y\.csv.*{message}"):
        cases(tmp_path, data=X, truth="y.csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"truth": "r*.labels0.gz"}, r"x1\.data\.gz has no labels"),
        ({"truth": ["ring.labels0.gz", "README.txt"]}, "README.txt does not show which"),
        ({"path": "x*.data.gz", "truth": "x*.data.gz"}, "find the same files"),
        ({"truth": {"rign": "ring.labels0.gz"}}, "Unknown table 'rign'.*ring"),
        ({"truth": Y}, "give a dict"),
        ({"truth": None, "ignore": 0}, "'ignore' is about labels"),
        ({"ignore": [0, 1, 2]}, "leaves no labelled row"),
        ({"path": "*.csv"}, "Found no table"),
    ],
)
def test_mistakes_are_named(suite, keys, message):
    written = {"path": "*.data.gz", "truth": "*.labels?.gz"} | keys
    with pytest.raises(ValueError, match=message):
        cases(suite, **{key: value for key, value in written.items() if value is not None})


@pytest.mark.parametrize("path", ["a/*.data.gz", "*/x1.data.gz", ["a/x1.data.gz"], "a/x1.data.gz"])
def test_labels_beside_a_table_are_its_own_however_wide_their_pattern(tmp_path, path):
    for folder, name, labels in [("a", "x1", Y), ("b", "x2", Y > 0), ("b", "x3", Y > 1)]:
        (tmp_path / folder).mkdir(exist_ok=True)
        np.savetxt(tmp_path / folder / f"{name}.data.gz", X)
        np.savetxt(tmp_path / folder / f"{name}.labels0.gz", labels, "%d")
    (case,) = cases(tmp_path, path=path, truth="*/*.labels?.gz").values()
    assert labels_of(case) == [list(map(str, Y))]


def test_a_dict_of_truths_takes_globs(suite):
    found = cases(suite, path={"a": "x1.data.gz"}, truth={"a": "x1.labels?.gz"})
    assert [len(truth.names) for truth in found["a"].truths] == [3, 4]


def test_a_key_of_the_format_reaches_the_tables_that_have_it(tmp_path):
    np.savetxt(tmp_path / "a.txt", X, header="7 8", comments="")
    np.save(tmp_path / "b.npy", X)
    for case in cases(tmp_path, path=".", skip=1).values():
        np.testing.assert_array_equal(case.data, X)
    with pytest.raises(ValueError, match="'sheet' has no meaning"):
        cases(tmp_path, path=".", sheet="first")
    with pytest.raises(ValueError, match=r"'skip' has no meaning for b\.npy"):
        cases(tmp_path, path=".", cases=[{"name": "b", "skip": 1}])


@pytest.mark.parametrize(
    "keys", [{"data": {"a": (X, Y)}}, {"data": [X, X]}, {"data": {"a": X}, "label": {"a": Y}}]
)
def test_other_ways_to_give_several_tables_are_pointed_to_dicts(tmp_path, keys):
    with pytest.raises(ValueError, match="dict in `truth`"):
        cases(tmp_path, **keys)


def test_only_the_labels_of_a_table_that_exists_are_passed_over(tmp_path):
    for name in ("tables/oak", "tables/elm", "tables/elm_old"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, X)
    (tmp_path / "labels").mkdir()
    for name in ("oak", "elm", "elm_old"):
        np.save(tmp_path / "labels" / name, Y)
    assert list(cases(tmp_path, path="tables/???.npy", truth="labels")) == ["elm", "oak"]
    np.save(tmp_path / "labels/oak_expert", Y > 0)
    with pytest.raises(ValueError, match=r"oak_expert\.npy does not show"):
        cases(tmp_path, path="tables/???.npy", truth="labels")
