import os

import numpy as np
import pytest
import zarr

from fuzzsweep.datasets.case import Case, Truth
from fuzzsweep.datasets.store import Prepared, Unreadable, read_prepared, write_prepared
from fuzzsweep.pipeline.results.label_maps import read_map, write_map

rng = np.random.default_rng(0)
IMAGE = rng.random((600, 500), np.float32)
FEATURES = rng.random((600, 500, 8), np.float32)
SOURCE = Case("prototypes", rng.random((3, 8)))
CASE = Case("image", IMAGE, (Truth.of(IMAGE > 0.5), Truth.of(IMAGE > 0.2)), 2, (SOURCE,))


@pytest.fixture
def store(tmp_path):
    write_prepared(str(tmp_path), "a", Prepared(CASE, IMAGE / 2, (FEATURES, None)), {"case": "one"})
    return tmp_path


def test_a_case_comes_back_whole_and_plain_zarr_opens_it(store):
    back = read_prepared(str(store), "a")
    np.testing.assert_array_equal(back.case.data, IMAGE)
    np.testing.assert_array_equal(back.clean, IMAGE / 2)
    np.testing.assert_array_equal(back.case.truths[1].codes, IMAGE > 0.2)
    np.testing.assert_array_equal(back.case.sources[0].data, SOURCE.data)
    plain = zarr.open(store, mode="r")["a/features"]
    assert plain.nchunks > 1
    np.testing.assert_array_equal(plain[...], FEATURES)


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "harm", [flip, lambda f: f.unlink(), lambda f: f.write_bytes(f.read_bytes()[:9])]
)
def test_a_missing_cut_or_altered_chunk_is_never_read(store, harm):
    harm(store / "a/features/c/1/0/0")
    with pytest.raises(Unreadable):
        read_prepared(str(store), "a")


@pytest.mark.parametrize("text", ["", "{}", '{"zarr_format": 3, "node_type": "group"}'])
@pytest.mark.parametrize("file", ["a/zarr.json", "a/image/zarr.json"])
def test_unfinished_metadata_is_never_read_and_can_be_written_over(store, file, text):
    (store / file).write_text(text)
    with pytest.raises(Unreadable):
        read_prepared(str(store), "a")
    write_prepared(str(store), "a", Prepared(CASE, None, (None, None)), {})
    np.testing.assert_array_equal(read_prepared(str(store), "a").case.data, IMAGE)


def test_cases_share_their_source_and_survive_damage_to_it(tmp_path):
    source = Case("image", IMAGE[::-1])
    prepared = Prepared(Case("image", IMAGE[:9], sources=(source,)), None, (None, FEATURES))

    def add(name):
        write_prepared(str(tmp_path), name, prepared, {})
        np.testing.assert_array_equal(read_prepared(str(tmp_path), name).features[1], FEATURES)
        return sum(file.stat().st_size for file in tmp_path.rglob("*"))

    first = add("a")
    assert add("b") < 1.02 * first
    flip(next(tmp_path.glob("source-*/c/1/0/0")))
    with pytest.raises(Unreadable):
        read_prepared(str(tmp_path), "a")
    add("a")


@pytest.mark.parametrize("name", ["run#2", "run;2", "run?", "run::2"])
def test_a_folder_is_never_taken_for_a_url(tmp_path, name):
    if os.name == "nt" and set(name) & set("?:"):
        pytest.skip("Windows has no such folders")
    (tmp_path / name).mkdir()
    write_prepared(str(tmp_path / name / "cases.zarr"), "a", Prepared(SOURCE, None, (None,)), {})
    write_map(tmp_path / name, "a", np.eye(3, dtype=np.uint8))
    np.testing.assert_array_equal(read_map(tmp_path / name, "a"), np.eye(3))
    assert [each.name for each in tmp_path.iterdir()] == [name]
