"""Large grey images, beside another installation of fuzzsweep, such as an earlier release.

    python benchmarks/grey.py OTHER_PYTHON [fcm] [family] [flicm] [command]

Each job runs in both interpreters in turn. Times are the least CPU time on one thread, of fits of
40 iterations with K = 4. The labels' agreement is taken whatever the clusters' numbers.
"""

import os
import pickle
import resource
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from skimage import data, transform
from timing import best_times

import fuzzsweep
from fuzzsweep import algorithms

K, STOP = 4, {"max_iter": 40, "tol": 0}
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
FAMILY = ("KLTFCM", "TFCM", "MEC", "FCQR", "PCM", "PFCM", "KFCM", "RCM", "RFCM", "MKTRFCCA")


def picture(side, dtype):
    """A photograph, enlarged and given sensor noise, so that it uses nearly all of its levels."""
    smooth = transform.resize(data.camera(), (side, side), order=1)
    noisy = smooth + np.random.default_rng(0).normal(0, 0.02, smooth.shape)
    return np.rint(noisy.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def fit(name, image):
    X, given = image.reshape(-1, 1), {}
    if name == "FLICM":
        given["image_shape"] = image.shape
    if name == "KLTFCM":
        given["source"] = np.linspace(image.min(), image.max(), K)[:, None]
    return getattr(algorithms, name)(K, random_state=0, **STOP).fit(X, **given).labels_


def segment(name, image, **options):
    return fuzzsweep.segment(image, K, name, **options, **STOP)


def perform(file):
    """In either interpreter: replace the pickled job by its time and labels."""
    warnings.simplefilter("ignore")
    job = pickle.loads(Path(file).read_bytes())
    if job.func is fit and not hasattr(algorithms, job.args[0]):
        Path(file).write_bytes(pickle.dumps((np.nan, None)))
        return
    seconds = best_times(job)[0]
    Path(file).write_bytes(pickle.dumps((seconds, job())))


def agreement(first, second):
    table = np.bincount(first.ravel().astype(int) * 256 + second.ravel(), minlength=256 * K)
    return table.reshape(-1, 256).max(axis=1).sum() / first.size


def report(title, theirs, ours):
    line = f"{title:40} {theirs[0]:7.3f} s {ours[0]:7.3f} s {theirs[0] / ours[0]:5.1f} times"
    same = "" if theirs[1] is None else f", {agreement(theirs[1], ours[1]):.5%} of labels agree"
    print(line + same, flush=True)


def compare(title, job, their_job=None):
    results = []
    with TemporaryDirectory() as folder:
        file = Path(folder, "job")
        for python, each in ((sys.argv[1], their_job or job), (sys.executable, job)):
            file.write_bytes(pickle.dumps(each))
            subprocess.run([python, __file__, "--perform", file], check=True, env=ONE_THREAD)
            results.append(pickle.loads(file.read_bytes()))
    report(title, *results)


def fcm():
    """FCM on 5 million samples"""
    for dtype in (np.uint8, np.uint16):
        image, kind = picture(2240, dtype), dtype.__name__
        compare(f"FCM.fit, {kind}", partial(fit, "FCM", image))
        compare(f"FCM.fit, {kind} as float32", partial(fit, "FCM", image.astype(np.float32)))
        flat = partial(segment, "fcm", image)
        compare(f"segment, {kind}", flat)
        # Version 0.1 reads no volumes, so the other interpreter gets the same samples as a picture.
        volume = partial(segment, "fcm", image.reshape(100, 224, 224), axes="zyx")
        compare(f"segment, {kind} volume", volume, flat)


def family():
    """The other methods that see only a pixel's value, on 5 million of 8 bits, as float32"""
    image = picture(2240, np.uint8).astype(np.float32)
    for name in FAMILY:
        compare(f"{name}.fit", partial(fit, name, image))


def flicm():
    """FLICM on 4 million pixels"""
    image = picture(2000, np.uint8)
    compare("FLICM.fit, uint8", partial(fit, "FLICM", image))
    compare("segment, uint8", partial(segment, "flicm", image))


def command_time(python, folder):
    stop = [f"--param={name}={value}" for name, value in STOP.items()]
    line = ["segment", "in.tif", "-k", str(K), "-a", "fcm", *stop, "-o", "out.npy"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = partial(subprocess.run, cwd=folder, check=True, env=ONE_THREAD, capture_output=True)
    run([python, "-m", "fuzzsweep", *line])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    labels = np.load(Path(folder, "out.npy"))
    Path(folder, "out.npy").unlink()
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, labels


def command():
    """`fuzzsweep segment -a fcm` on a TIFF, with Python's start and the imports"""
    for side, dtype in ((64, np.uint8), (2240, np.uint8), (2240, np.uint16)):
        with TemporaryDirectory() as folder:
            Image.fromarray(picture(side, dtype)).save(Path(folder, "in.tif"))
            pythons = sys.argv[1], sys.executable
            rounds = [[command_time(python, folder) for python in pythons] for _ in range(3)]
        best = (min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True))
        report(f"{side} x {side}, {dtype.__name__}", *best)


if __name__ == "__main__":
    if sys.argv[1] == "--perform":
        perform(sys.argv[2])
        sys.exit()
    for section in (fcm, family, flicm, command):
        if section.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            print(f"\n## {section.__doc__}: theirs, ours", flush=True)
            section()
