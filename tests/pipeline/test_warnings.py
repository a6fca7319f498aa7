import numpy as np
from PIL import Image
from sweeping import command


def test_a_warning_is_one_plain_line(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(
        tmp_path / "a.png"
    )
    rows, columns = np.indices((32, 32)) - 15.5
    disc = Image.fromarray(2 * (np.hypot(rows, columns) < 5).astype(np.uint8))
    mask = np.array(disc.resize((64, 64), Image.Resampling.BILINEAR))
    mask[:12] = 1
    Image.fromarray(mask).save(tmp_path / "mask.png")
    (tmp_path / "s.yaml").write_text(
        "datasets:\n"
        "  - {name: one, kind: images, images: a.png, truth: mask.png, clusters: 2}\n"
        "  - {name: two, kind: images, images: a.png, truth: mask.png, clusters: 3}\n"
        "algorithms: [kmeans]\n"
    )
    done = command("plan", "s.yaml", cwd=tmp_path)
    assert done.returncode == 0
    (line,) = done.stderr.splitlines()
    assert line.startswith("fuzzsweep: warning: The mask ")
    assert line.endswith("do that again by nearest neighbour.")


def test_a_workers_warning_reaches_the_user_in_the_same_way(tmp_path):
    np.save(tmp_path / "t.npy", np.arange(12.0).reshape(6, 2))
    (tmp_path / "m.py").write_text(
        "import warnings\n"
        "def halves(X, n_clusters, cut=5):\n"
        "    warnings.warn('Be careful.')\n"
        "    return (X[:, 0] > cut).astype(int)\n"
    )
    (tmp_path / "s.yaml").write_text(
        "datasets: [{kind: table, path: t.npy, clusters: 2}]\n"
        "algorithms: [{name: 'm.py:halves'}, {name: 'm.py:halves', label: b, params: {cut: 3}}]\n"
    )
    done = command("run", "s.yaml", "--workers", "1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    said = [line for line in done.stderr.splitlines() if "careful" in line]
    assert said == ["fuzzsweep: warning: Be careful."]
