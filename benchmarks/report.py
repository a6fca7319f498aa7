"""What a report costs: wall time of `fuzzsweep report`, start-up included, and its size.

    python benchmarks/report.py [quickstart] [kl_tfcm] [images] [million]

Each section first makes its run. `kl_tfcm` needs the Brodatz textures.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scale import project
from timing import run_sections, timed_command, timed_python

METHOD = """
def threshold(image, cut=0.5):
    return image[..., 0] > cut
"""
UP_TO_DATE = """
import time, fuzzsweep
from fuzzsweep.pipeline.report.write import write_report
results, start = fuzzsweep.load("run"), time.perf_counter()
write_report(results)
print(f"{time.perf_counter() - start:.3f}", end="")
"""


def measure(sweep, prepare=lambda folder: None):
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        timed_command("run", sweep, "--out", "run", cwd=folder)
        best = min(timed_command("report", "run", cwd=folder) for _ in range(3))
        page = (folder / "run/report.html").stat().st_size
        rest = sum(
            f.stat().st_size for d in ("tables", "figures") for f in folder.glob(f"run/{d}/*")
        )
        print(f"{best.seconds:.1f} s and {best.own_bytes / 1e6:.0f} MB of memory")
        print(f"page {page / 1e6:.1f} MB; tables and figures {rest / 1e6:.1f} MB")
        print(f"with nothing new: {timed_python('-c', UP_TO_DATE, cwd=folder).output} s")


def write_images(folder, count=500):
    """Colour images of Berkeley's size, each a disc on a ground, and three trivial methods."""
    rows, columns = np.indices((321, 481))
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for i in range(count):
        rng = np.random.default_rng(i)
        disc = np.hypot(rows - rng.uniform(80, 240), columns - rng.uniform(80, 400)) < 90
        image = rng.integers(120, size=(*disc.shape, 3)) + 100 * disc[..., None]
        Image.fromarray(image.astype(np.uint8)).save(folder / f"images/{i}.png", compress_level=0)
        Image.fromarray(disc).save(folder / f"masks/{i}.png")
    (folder / "method.py").write_text(METHOD)
    sweep = {
        "datasets": [
            {"name": "discs", "kind": "images", "images": "images/*", "truth": "masks/*"},
        ],
        "algorithms": [
            {"name": "method.py:threshold", "label": f"cut {cut}", "params": {"cut": cut}}
            for cut in (0.4, 0.45, 0.5)
        ],
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep))


def quickstart():
    """The quickstart sweep"""
    measure("quickstart")


def kl_tfcm():
    """The kl-tfcm sweep"""
    measure("kl-tfcm")


def images():
    """500 images of 481 × 321 pixels, with three algorithms"""
    measure("sweep.yaml", write_images)


def million():
    """A million fits: 10 cases × 1,000 candidates × 100 trials"""
    measure("sweep.yaml", lambda folder: project(folder, 10, 1000, 100))


if __name__ == "__main__":
    run_sections(quickstart, kl_tfcm, images, million)
