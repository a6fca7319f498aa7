"""The real model, which is downloaded at the first run, and tiny ones with random weights."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from skimage import data as pictures
from sklearn.metrics import adjusted_rand_score
from sweeping import MOSAICS, command, planned, run_here, write_sweep

import fuzzsweep
from fuzzsweep.algorithms import DeepRegions
from fuzzsweep.algorithms.deep import network
from fuzzsweep.algorithms.deep.features import dinov2
from fuzzsweep.algorithms.deep.weights import DEFAULT_MODEL, model_files, without_downloads
from fuzzsweep.datasets.store import Store
from fuzzsweep.pipeline.report.methods import methods
from fuzzsweep.sweeps.tools import extract, extractor

CAT = pictures.chelsea()[::2, ::2]


def save_tiny(folder, seed=0):
    torch.manual_seed(seed)
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture
def tiny(tmp_path):
    return save_tiny(tmp_path / "tiny")


def sweep_with(model, *algorithms, **params):
    features = {"dinov2": {"model": str(model), "patches": 16} | params}
    entries = [{"name": name, "features": features} for name in algorithms]
    return {"datasets": [MOSAICS], "algorithms": entries, "trials": 1}


def test_the_features_are_those_of_the_librarys_own_pipeline():
    image = pictures.astronaut()[:140, 130:326]
    folder = model_files(DEFAULT_MODEL).config.parent
    standard = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(standard, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.inference_mode():
        maps = transformers.Dinov2WithRegistersBackbone.from_pretrained(folder)(batch).feature_maps[
            -1
        ][0]
    expected = torch.nn.functional.normalize(maps, dim=0).permute(1, 2, 0)
    found = dinov2(image, patches=140, components=None, denoise=False)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_all_components_keep_the_distances(tiny):
    tokens, scores = (dinov2(CAT, model=tiny, patches=24, components=n) for n in (None, 99))
    gaps = [np.linalg.norm(each - each[0, 0], axis=2) for each in (tokens, scores)]
    np.testing.assert_allclose(*gaps, atol=1e-5)


@pytest.mark.parametrize("variance", [0, 0.04])
def test_it_finds_a_cat_on_gravel(variance):
    y, x = np.indices(CAT.shape[:2])
    inside = np.hypot(y - 75, (x - 105) / 1.3) < 55
    image = np.where(inside[..., None], CAT, pictures.gravel()[:150, :226, None]) / 255
    image += np.random.default_rng(0).normal(0, variance**0.5, image.shape)
    labels = DeepRegions(2).fit(image=image.clip(0, 1)).labels_
    assert np.mean(labels == inside.ravel()) > 0.95


def test_the_estimator_the_function_the_command_and_a_sweep_agree(tmp_path):
    Image.fromarray(CAT).save(tmp_path / "cat.png")
    expected = DeepRegions().fit(image=CAT).labels_
    assert 2 < expected.max() < 40
    write_sweep(
        tmp_path,
        datasets=[{"kind": "images", "images": "cat.png"}],
        algorithms=["deep-regions"],
    )
    segment = ["segment", "cat.png", "--algorithm", "deep-regions", "-o", "labels.npy"]
    for words in (segment, ["run", "sweep.yaml", "--workers", "1", "--out", "run"]):
        result = command(*words, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    for labels in (
        fuzzsweep.segment(CAT, algorithm="deep-regions"),
        np.load(tmp_path / "labels.npy"),
        fuzzsweep.load(tmp_path / "run").labels("deep-regions", "cat"),
    ):
        assert adjusted_rand_score(expected, labels.ravel()) > 0.99


def test_the_manuals_example_runs():
    """Its block is marked `py`, which the tests of the other pages pass over."""
    page = (Path(__file__).parents[2] / "docs/deep-regions.md").read_text("utf-8")
    scope = {}
    exec(re.search(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1], scope)
    cup, saucer, table, other_corner = scope["cup"][[100, 300, 10, 390], [300, 150, 590, 10]]
    assert cup == saucer != table == other_corner
    assert scope["finer"].max() >= scope["model"].n_clusters_


def test_on_berkeley_it_passes_region_merging_by_far(data, tmp_path):
    cases = sorted(each.stem for each in data.glob("bsds500/**/images/val/*.jpg"))[:8]
    sweep = {
        "datasets": [{"kind": "bsds", "cases": cases}],
        "algorithms": [{"name": "deep-regions", "params": {"n_clusters": None}}, "region-merging"],
        "metrics": ["voi"],
        "trials": 1,
    }
    voi = run_here(sweep, tmp_path).fits.groupby("algorithm", observed=True).voi.mean()
    assert voi["deep-regions"] < voi["region-merging"] - 0.2


def test_a_case_is_embedded_once_for_all_methods_and_stored_by_patch(tiny, tmp_path, monkeypatch):
    calls, embed = [], network.embed
    monkeypatch.setattr(network, "embed", lambda *a: calls.append(a) or embed(*a))
    for algorithms in (["fcm", "deep-regions"], ["fcm", "deep-regions", "kmeans"]):
        results = run_here(sweep_with(tiny, *algorithms), tmp_path / "run")
        assert set(results.fits.status) == {"ok"}
        assert len(calls) == 4  # three mosaics, and the source that they share
    stored = list((tmp_path / "run").rglob("features-*.zip"))
    shapes = [Store(str(each.parent)).load(each.name).arrays["data"].shape for each in stored]
    assert shapes == [(4, 4, 20)] * 4


def test_the_report_credits_the_network_where_it_was_used(tiny, tmp_path):
    sweep = sweep_with(tiny, "fcm")
    assert "Oquab" in " ".join(methods(run_here(sweep, tmp_path / "with")))
    assert "Oquab" not in " ".join(
        methods(run_here(sweep | {"algorithms": ["fcm"]}, tmp_path / "without"))
    )


def test_the_key_follows_the_weights_and_not_their_place(tiny, tmp_path):
    def keys(model):
        return set(planned(sweep_with(model, "fcm"), tmp_path / "run").candidates)

    before, features = keys(tiny), dinov2(CAT, model=tiny)
    assert keys(shutil.copytree(tiny, tmp_path / "copy")) == before
    planned_with = extractor({"dinov2": {"model": "tiny"}}, tmp_path).with_model(tmp_path)
    save_tiny(tiny, seed=1)
    assert keys(tiny) != before
    assert not np.allclose(dinov2(CAT, model=tiny), features, atol=0.01)
    with pytest.raises(ValueError, match="other files here"):
        extract(planned_with, CAT)


def test_planning_and_other_methods_import_no_torch(tiny, tmp_path):
    code = f"""
from pathlib import Path
from sweeping import MOSAICS, planned, run_here
run_here({{"datasets": [MOSAICS], "algorithms": ["fcm"]}}, {str(tmp_path / "plain")!r})
assert "huggingface_hub" not in sys.modules
planned({sweep_with(tiny, "deep-regions", "kmeans")}, Path({str(tmp_path / "deep")!r}))
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}{code}"], check=True)


def test_a_source_is_not_compared_in_another_images_components(tiny, tmp_path):
    for components, status in ((8, "skipped"), (None, "ok")):
        sweep = sweep_with(tiny, "kl-tfcm-c", components=components)
        for name, image in (("cat", CAT[:32, :32]), ("source", CAT[32:64, :32])):
            Image.fromarray(image).save(tmp_path / f"{name}.png")
        files = {"images": str(tmp_path / "cat.png"), "source": str(tmp_path / "source.png")}
        sweep["datasets"] = [{"kind": "images", "clusters": 2} | files]
        sweep["algorithms"].append("fcm")
        fits = run_here(sweep, tmp_path / status).fits
        assert set(fits.query("algorithm == 'kl-tfcm-c'").status) == {status}


def test_the_outside_of_a_region_and_a_lone_axis_change_nothing(tiny):
    roi = np.hypot(*(np.indices(CAT.shape[:2]) - 70)) < 50
    expected = dinov2(CAT, model=tiny, roi=roi)
    spoilt = np.where(roi[..., None], CAT, np.nan)
    np.testing.assert_array_equal(dinov2(spoilt[None], model=tiny, roi=roi[None]), expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (5, 7)])
def test_images_of_any_shape_have_features(tiny, shape):
    image = np.random.default_rng(0).random(shape)
    assert fuzzsweep.segment(image, 1, "fcm", features={"dinov2": {"model": tiny}}).shape == shape


def test_only_safetensors_are_loaded(tiny):
    torch.save(load_file(tiny / "model.safetensors"), tiny / "pytorch_model.bin")
    (tiny / "model.safetensors").unlink()
    with pytest.raises(ValueError, match=r"no model\.safetensors"):
        dinov2(CAT, model=tiny)


def test_code_beside_a_model_is_not_run(tiny):
    expected = dinov2(CAT, model=tiny)
    (tiny / "custom.py").write_text("raise SystemExit('the code beside the model was run')")
    config = json.loads((tiny / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}
    (tiny / "config.json").write_text(json.dumps(config))
    np.testing.assert_array_equal(dinov2(CAT, model=tiny), expected)


def test_a_damaged_model_is_named_and_never_filled_with_random_weights(tiny):
    file = tiny / "model.safetensors"
    weights = {name: each.clone() for name, each in load_file(file).items()}
    save_file(weights | {"layernorm.weight": torch.ones(3)}, file)
    with pytest.raises(ValueError, match="Cannot load the weights"):
        dinov2(CAT, model=tiny)
    del weights["layernorm.weight"]
    save_file(weights, file)
    with pytest.raises(ValueError, match="lacks 1 weights"):
        dinov2(CAT, model=tiny)
    file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(ValueError, match="Cannot load the weights"):
        dinov2(CAT, model=tiny)
    (tiny / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ValueError, match="no DINOv2 model"):
        dinov2(CAT, model=tiny)


@pytest.mark.parametrize("model", ["nobody/nothing", "/no/such/folder"])
def test_a_model_that_is_not_here_is_named(model):
    with without_downloads(), pytest.raises(ValueError, match=f"{model}' is no folder"):
        dinov2(CAT, model=model)


@pytest.mark.parametrize("model", ["dino", "./dino", "~/dino", "a/b/dino", Path("models/dino")])
def test_a_mistyped_folder_is_not_sought_on_the_hub(model, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a, **_: asked.append(a))
    with pytest.raises(ValueError, match="Give the one that holds"):
        fuzzsweep.segment(CAT, 2, "fcm", {"dinov2": {"model": model}})
    assert not asked
