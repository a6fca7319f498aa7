"""Each reader on a small and a large input beside its peers, in CPU time on one thread.

    python benchmarks/readers.py [images] [tables] [public] [memory]

Needs `pip install opencv-python-headless polars openpyxl`. `public` reads $FUZZSWEEP_DATA.
Peers are told the format and check nothing; they end with the same numbers in NumPy.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import cv2
import numpy as np
import pandas as pd
import polars as pl
import tifffile
from PIL import Image
from scipy.io import arff, loadmat, savemat
from skimage import data

from fuzzsweep.datasets.frames import read_frame
from fuzzsweep.datasets.images import read_image
from fuzzsweep.datasets.kinds import dataset_from
from fuzzsweep.datasets.masks import read_mask
from fuzzsweep.datasets.settings import data_folder

cv2.setNumThreads(1)
rng = np.random.default_rng(0)


def compare(title, path, ours, **peers):
    """Prints our best time of three, taking turns, and that of the fastest peer."""
    calls = {"ours": ours} | peers
    best = dict.fromkeys(calls, np.inf)
    for _ in range(3):
        for name, call in calls.items():
            start = process_time()
            call(path)
            best[name] = min(best[name], process_time() - start)
    peer = min(peers, key=best.get)
    print(f"| {title} | {1e3 * best['ours']:.1f} | {1e3 * best[peer]:.1f} | {peer} |", flush=True)


def photograph(width, height):
    smooth = np.asarray(Image.fromarray(data.astronaut()).resize((width, height)))
    return smooth ^ rng.integers(0, 8, smooth.shape, np.uint8)


def unit(values):
    return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32)


def opencv(path):
    return unit(cv2.imread(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH))


def pillow(path):
    return unit(np.asarray(Image.open(path)))


def images(folder):
    for width, height in [(481, 321), (6000, 4200)]:
        pixels, size = photograph(width, height), f"{width} × {height}"
        for format in ("JPEG", "PNG"):
            Image.fromarray(pixels).save(path := folder / "image", format, compress_level=1)
            compare(f"{format}, {size}", path, read_image, OpenCV=opencv, Pillow=pillow)
        tifffile.imwrite(path, pixels * np.uint16(257))
        peers = {"OpenCV": opencv, "tifffile": lambda p: unit(tifffile.imread(p))}
        compare(f"16-bit TIFF, {size}", path, read_image, **peers)
        np.save(path := folder / "image.npy", unit(pixels))
        compare(f"float32 NPY, {size}", path, read_image, NumPy=np.load)
        mask = Image.fromarray(data.camera() // 64 * 64).resize((width, height), Image.NEAREST)
        mask.save(path := folder / "mask.png")
        unique = {"Pillow, np.unique": lambda p: np.unique(Image.open(p), return_inverse=True)}
        compare(f"Mask, {size}", path, read_mask, **unique)


def tables(folder):
    for rows in (150, 200_000):
        frame = pd.DataFrame(rng.normal(size=(rows, 10)).round(6)).add_prefix("x")
        labelled = frame.assign(label=rng.choice(["red", "green", "blue"], rows))
        path, size = folder / "table.csv", f"{rows:,} × 11"
        for name, separator, decimal, title in [
            ("CSV", ",", ".", ""),
            ("CSV with a title and decimal commas", ";", ",", "Title\n"),
        ]:
            path.write_text(title + labelled.to_csv(sep=separator, decimal=decimal, index=False))
            ours = {"sep": separator, "decimal": decimal, "skiprows": bool(title) * 1}
            theirs = {
                "separator": separator,
                "decimal_comma": bool(title),
                "skip_rows": bool(title),
            }
            peers = {
                "pandas": lambda p, options=ours: pd.read_csv(p, **options),
                "Polars": lambda p, options=theirs: pl.read_csv(p, **options).to_pandas(),
            }
            compare(f"{name}, {size}", path, read_frame, **peers)
        head = "".join(f"@attribute {name} real\n" for name in frame)
        body = frame.to_csv(header=False, index=False)
        (path := folder / "table.arff").write_text(f"@relation r\n{head}@data\n{body}")
        compare(f"ARFF, {rows:,} × 10", path, read_frame, SciPy=arff.loadarff)
        savemat(path := folder / "table.mat", {"X": frame.to_numpy()})
        compare(f"MAT, {rows:,} × 10", path, read_frame, SciPy=loadmat)
        labelled.to_parquet(path := folder / "table.parquet")
        compare(f"Parquet, {size}", path, read_frame, pandas=pd.read_parquet)
        sheet = labelled[:10_000]
        sheet.to_excel(path := folder / "table.xlsx", index=False)
        calamine = {"pandas, calamine": lambda p: pd.read_excel(p, engine="calamine")}
        compare(f"Excel, {len(sheet):,} × 11", path, read_frame, **calamine)


def public(folder):
    """Whole cases, listing included, beside decoding their files and no more."""
    decoders = {".mat": loadmat, ".seg": lambda path: np.loadtxt(path, int, skiprows=11)}

    def decode(files):
        for file in files:
            decoders.get(file.suffix, pillow)(file)

    for title, written in [
        ("BSDS500", {"kind": "bsds", "split": "val"}),
        ("BSDS300", {"kind": "bsds", "version": 300}),
        ("Weizmann", {"kind": "weizmann"}),
    ]:
        cases = list(dataset_from(written, data_folder()).named_cases(0))
        for some in (cases[:1], cases):
            dataset = dataset_from(written | {"cases": [c.name for c in some]}, data_folder())
            reads = [case.recipe.args[0] for case in some]
            files = [file for read in reads for file in (read.args[0], *read.args[1])]
            compare(
                f"{title}, {len(some)} of its cases",
                files,
                lambda _, dataset=dataset: [case.recipe().form for case in dataset.named_cases(0)],
                **{"decoding alone": decode},
            )


def memory(folder):
    Image.fromarray(photograph(6000, 4200)).save(path := folder / "large.png", compress_level=1)
    script = (
        "import sys; from pathlib import Path; from fuzzsweep.datasets.images import read_image\n"
        "read_image(Path(sys.argv[1]))\n"
        "print(*[line for line in open('/proc/self/status') if 'VmHWM' in line])"
    )
    print("\nPeak of a process that reads 6000 × 4200 RGB, whose result is 302 MB:", flush=True)
    subprocess.run([sys.executable, "-c", script, path], check=True)


if __name__ == "__main__":
    print("| Input | Ours (ms) | Fastest peer (ms) | Peer |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["images", "tables", "public", "memory"]:
            globals()[part](Path(scratch))
