"""A network's Keras weights, kept beside its TFLite files for fine-tuning and for gradients."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from shadegate.errors import ShadegateError
from shadegate_host.lab.training.layers import build
from shadegate_host.lab.training.samples import views_shape

_FORMAT = 1


def weights_path(folder: Path, model: str) -> Path:
    return folder / f"{model}-weights.npz"


def save_weights(network: Any, folder: Path, model: str) -> None:
    """Kernels take half precision; BatchNorm's few numbers could overflow it."""
    weights = [one.astype("f2" if one.ndim > 1 else "f4") for one in network.get_weights()]
    np.savez(weights_path(folder, model), *weights, format=_FORMAT)


def load_network(folder: Path, model: str, architecture: str) -> Any:
    network, path = build(architecture, views_shape(model)[1:]), weights_path(folder, model)
    try:
        with np.load(path) as saved:
            if saved["format"] != _FORMAT:
                raise ValueError("a later release wrote it")
            network.set_weights([saved[f"arr_{n}"] for n in range(len(saved.files) - 1)])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ShadegateError(
            f"cannot take {model}'s weights from {path} ({str(error)[:80]}); "
            "name a folder that `train` wrote for the same model and classifier"
        ) from error
    return network
