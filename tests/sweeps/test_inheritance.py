import numpy as np
import pytest
from sweeping import assert_same_rows, planned, run_here, write

from fuzzsweep.sweeps.sweep import open_sweep

BASE = """
trials: 2
metrics: [nmi, own.py:share]
datasets:
  - {name: pictures, kind: images, images: data/*.npy, truth: truth/*.npy, features: own.doubled}
noise: [none, {kind: own.py:darker}]
algorithms:
  - own.py:cut
  - {name: kmeans, features: {own.py:doubled: {by: 3}}}
  - {masks: "truth/{case}.npy", label: given}
"""
OWN = """
from pathlib import Path

def cut(image): return image > float(Path(__file__).with_name("cut.txt").read_text())
def doubled(image, by=2): return by * image[..., None]
def darker(image): return image / 2
def share(labels, truth): return float((labels == truth).mean())
"""


def test_what_a_sweep_inherits_is_found_from_the_file_that_names_it(tmp_path):
    base = write(tmp_path / "study/base.yaml", BASE)
    write(tmp_path / "study/own.py", OWN)
    cut = write(tmp_path / "study/cut.txt", "0.4")
    image = np.random.default_rng(0).random((12, 12))
    for folder, array in {"data": image, "truth": (image > 0.5).astype(np.uint8)}.items():
        (base.parent / folder).mkdir()
        np.save(base.parent / folder / "a.npy", array)
    write(tmp_path / "more/middle.yaml", "extends: ../study/base.yaml\ntrials: 1")
    child = write(tmp_path / "more/deeper/child.yaml", "extends: ../middle.yaml")

    expected = run_here(base, tmp_path / "a", set={"trials": 1})
    assert expected.counts["failed"] == 0
    assert_same_rows(run_here(child, tmp_path / "b").fits, expected.fits)
    assert run_here(child, tmp_path / "b").computed == 0
    cut.write_text("0.3")
    assert run_here(child, tmp_path / "b").computed == 2
    assert_same_rows(
        run_here({"extends": child}, tmp_path / "c").fits.tail(1), expected.fits.tail(1)
    )


def test_a_file_may_extend_one_that_extends_a_built_in_sweep(tmp_path):
    write(tmp_path / "a.yaml", "name: first\nextends: quickstart\ntrials: 7")
    sweep, _ = open_sweep(write(tmp_path / "b.yaml", "extends: a.yaml\nseed: 3"))
    assert (sweep.name, sweep.trials, sweep.seed) == ("b", 7, 3)
    assert sweep.algorithms == open_sweep("quickstart")[0].algorithms


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("seed: 1\nextends: a.yaml", "b.yaml, line 2 .*a.yaml extends b.yaml extends a.yaml"),
        ("extends: ./b.yaml", "b.yaml, line 1 .*extend each other"),
        ("extends: c.yaml", "b.yaml, line 1 .*There is no file"),
        ("extends: [quickstart]", "Name one sweep"),
        ("extends: quickstart\n\ntrials: 0", r"b.yaml, line 3 \(trials\)"),
        ("extends: quickstart\nalgorithms:\n- fcm\n- fmc", r"b.yaml, line 4 \(algorithms\[1\]"),
    ],
)
def test_a_mistake_is_blamed_on_the_file_that_holds_it(tmp_path, base, message):
    write(tmp_path / "b.yaml", base)
    with pytest.raises(ValueError, match=message):
        planned(write(tmp_path / "a.yaml", "extends: b.yaml"), tmp_path / "run")
