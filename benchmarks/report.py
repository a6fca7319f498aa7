"""What a report costs: the time of `fuzzsweep report`, start-up included, its size and memory.

    python benchmarks/report.py [quickstart] [kl_tfcm] [photographs] [thumbnails] [million]

Each section first makes its run. `kl_tfcm` needs the Brodatz textures.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scale import project
from timing import run_sections, timed_command, timed_python

METHOD = """
def threshold(image, cut=0.5):
    return image[..., 0] > cut
"""
ANEW = """
import gc, time, fuzzsweep, fuzzsweep.pipeline.run
gc.set_threshold(200_000)  # as the command does
results, start = fuzzsweep.load("run"), time.process_time()
results.report()
print(f"{time.process_time() - start:.2f}", end="")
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
        run = timed_command("run", sweep, "--out", "run", cwd=folder)
        best = min(timed_command("report", "run", cwd=folder) for _ in range(3))
        page = (folder / "run/report.html").stat().st_size
        rest = sum(
            f.stat().st_size for d in ("tables", "figures") for f in folder.glob(f"run/{d}/*")
        )
        print(f"{best.seconds:.1f} s and {best.own_bytes / 1e6:.0f} MB of memory")
        print(f"the run's driver, with its report: {run.own_bytes / 1e6:.0f} MB")
        print(f"CPU time that it adds to a run: {timed_python('-c', ANEW, cwd=folder).output} s")
        print(f"page {page / 1e6:.1f} MB; tables and figures {rest / 1e6:.1f} MB")
        print(f"with nothing new: {timed_python('-c', UP_TO_DATE, cwd=folder).output} s")


def write_images(folder, count, height, width):
    """Colour images, each a disc on a ground, and three trivial methods."""
    rows, columns = np.indices((height, width))
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for i in range(count):
        rng = np.random.default_rng(i)
        y, x = rng.uniform(0.2, 0.8, 2) * (height, width)
        disc = np.hypot(rows - y, columns - x) < 0.3 * height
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


def photographs():
    """500 images of 481 × 321 pixels, with three algorithms"""
    measure("sweep.yaml", partial(write_images, count=500, height=321, width=481))


def thumbnails():
    """5,000 images of 96 × 64 pixels, with three algorithms"""
    measure("sweep.yaml", partial(write_images, count=5000, height=64, width=96))


def million():
    """A million fits: 10 cases × 1,000 candidates × 100 trials"""
    measure("sweep.yaml", lambda folder: project(folder, 10, 1000, 100))


if __name__ == "__main__":
    run_sections(quickstart, kl_tfcm, photographs, thumbnails, million)
