"""Runs DINOv2 (Oquab et al. 2024; Darcet et al. 2024), on a GPU if this process has one."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from fuzzsweep.algorithms.deep.weights import ModelFiles, read_config

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet, as in training


def device() -> str:
    """Where the network runs."""
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _from_files(files: ModelFiles) -> Any:
    """transformers gets values and no path, so nothing in a model's folder can point it to code."""
    written = read_config(files.config)
    kind = transformers.CONFIG_MAPPING[written["model_type"]]
    architectural = kind().to_dict().keys() - transformers.PretrainedConfig().to_dict().keys()
    config = kind(**{name: written[name] for name in architectural & written.keys()})
    try:
        network, report = transformers.MODEL_MAPPING[kind].from_pretrained(
            None,
            config=config,
            state_dict=load_file(files.weights),
            attn_implementation="sdpa",
            output_loading_info=True,
        )
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"Cannot load the weights in {files.weights}: {error}") from None
    if missing := report["missing_keys"]:  # transformers would go on with random ones
        raise ValueError(f"{files.weights} lacks {len(missing)} weights, such as {min(missing)}.")
    return network


@lru_cache(maxsize=2)
def _loaded(files: ModelFiles, stamps: tuple[int, ...]) -> Any:
    """`stamps` are there so that a file which has been written to is read again."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):  # building the layers draws numbers
            return _from_files(files).to(device(), torch.float32).eval()
    finally:
        if had_bars:
            logging.enable_progress_bar()


def embed(files: ModelFiles, rgb: NDArray[Any], rows: int, columns: int) -> NDArray[np.float32]:
    """The last layer's tokens (rows, columns, D) of an image (H, W, 3) on a 0-1 scale.

    The image is resized so that this many patches tile it.
    """
    network = _loaded(files, tuple(file.stat().st_ctime_ns for file in files))
    side = network.config.patch_size
    standard = ((rgb - _MEAN) / _DEVIATION).astype(np.float32)
    with torch.inference_mode():
        batch = torch.nn.functional.interpolate(
            torch.from_numpy(standard).permute(2, 0, 1)[None],
            (rows * side, columns * side),
            mode="bicubic",
            antialias=True,
        )
        tokens = network(batch.to(network.device)).last_hidden_state[0]
    patches = tokens[-rows * columns :]  # the class token and any registers come first
    return np.asarray(patches.reshape(rows, columns, -1).cpu().numpy())
