"""Find the third-party models, and load only the exact bytes that the manifest pins."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_data_path

from shadegate.errors import ShadegateError
from shadegate.vision.manifest import manifest
from shadegate.vision.runner import Model, Shape

OBTAIN_REMEDY = "run `shadegate-host models` and give the door the folder that it fills"


def default_model_folder() -> Path:
    named = os.environ.get("SHADEGATE_MODELS")
    return Path(named).expanduser() if named else user_data_path("shadegate", False) / "models"


def load_model(name: str, folder: Path | None = None, input_shape: Shape | None = None) -> Model:
    """Load "detector", "landmarks" or "embedder"."""
    entry = manifest()["models"][name]
    path = (folder or default_model_folder()) / entry["file"]
    with _verified(path, entry["sha256"], OBTAIN_REMEDY):
        # Mapped, so that the weights need not stay in memory once the runtime has repacked them.
        return Model(path, input_shape)


def load_verified(path: Path, sha256: str, remedy: str) -> Model:
    """Load a copy of a model, whose file training may then overwrite."""
    with _verified(path, sha256, remedy) as file:
        return Model(file.read())


@contextmanager
def _verified(path: Path, sha256: str, remedy: str) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise ShadegateError(
                    f"the model {path} is damaged or from another release (its SHA-256 differs); "
                    f"{remedy}"
                )
            file.seek(0)
            yield file
    except FileNotFoundError:
        raise ShadegateError(f"the model {path} is missing; {remedy}") from None
    except OSError as error:
        raise ShadegateError(f"cannot read the model {path}: {error.strerror}; {remedy}") from None
