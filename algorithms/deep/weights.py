"""Finds a pretrained model's two files: in a folder, in the hub's cache, or else on the hub."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_MODEL = "facebook/dinov2-with-registers-small"
LIBRARIES = ("torch", "transformers")
_ARCHITECTURES = ("dinov2", "dinov2_with_registers")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")  # owner/model

_may_download = ContextVar("may_download", default=True)


class ModelFiles(NamedTuple):
    """All that is ever read of a model. Neither file can hold code."""

    config: Path
    weights: Path


@contextmanager
def without_downloads() -> Iterator[None]:
    """Within this, a model that is not on this machine is an error."""
    token = _may_download.set(False)
    try:
        yield
    finally:
        _may_download.reset(token)


def _from_hub(model: str, name: str) -> Path:
    """A cached file is used without asking for a newer one, so a name keeps its meaning."""
    from huggingface_hub import hf_hub_download

    try:
        with suppress(FileNotFoundError):
            return Path(hf_hub_download(model, name, local_files_only=True))
        return Path(hf_hub_download(model, name, local_files_only=not _may_download.get()))
    except Exception as error:  # each release of the hub's client has other kinds
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The model {model!r} is no folder, and its {name} could not be fetched from the "
            f"Hugging Face hub ({cause.rstrip('.')}). To work offline, give a folder with its "
            "config.json and model.safetensors as the features' `model`."
        ) from None


def _file(model: str | Path, name: str) -> Path:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if isinstance(model, str) and _HUB_NAME.fullmatch(model):
            return _from_hub(model, name)
        raise ValueError(
            f"The model {str(model)!r} is no folder. Give the one that holds its config.json and "
            f"model.safetensors, or a name on the hub, such as {DEFAULT_MODEL}."
        )
    if not (folder / name).is_file():
        raise ValueError(
            f"The model's folder {folder} has no {name}. It must hold config.json and "
            "model.safetensors; weights in other formats can run code, and are never loaded."
        )
    return folder / name


def read_config(file: Path) -> dict[str, Any]:
    """The settings in a config.json, which must be those of a DINOv2 model."""
    try:
        config = json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file} is not JSON: {error}") from None
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in _ARCHITECTURES:
        raise ValueError(f"{file} describes no DINOv2 model: its model_type is {kind!r}.")
    return dict(config)


def model_files(model: str | Path) -> ModelFiles:
    """The files of a model that is given as a folder, or as a name on the Hugging Face hub."""
    if missing := [name for name in LIBRARIES if find_spec(name) is None]:
        raise ValueError(
            f"dinov2 features need {' and '.join(missing)}. Install the extra: "
            'pip install "fuzzsweep[deep]".'
        )
    config = _file(model, "config.json")
    read_config(config)  # before the large file is fetched
    return ModelFiles(config, _file(model, "model.safetensors"))
