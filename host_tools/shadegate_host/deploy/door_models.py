"""The models that go into doors' releases, loaded here first as each door will load them."""

from functools import cache, cached_property
from pathlib import Path

from shadegate.camera.assessment import Assessor
from shadegate.liveness.model_folder import deployable_files
from shadegate.vision.manifest import manifest
from shadegate_host.deploy.door_config import LIVENESS_FOLDER, MODEL_FOLDER, DoorConfig
from shadegate_host.deploy.release import Files


class DoorModels:
    def __init__(self, model_folder: Path) -> None:
        self._model_folder = model_folder
        self._tried = cache(self._try)  # most of a site's doors are alike

    def files_for(self, door: DoorConfig) -> Files:
        """Raises whatever would stop that door from starting."""
        if not door.config.door.uses_camera:
            return {}
        files, needs_card = self._tried(door.liveness_folder, door.config.ring.plain)
        if needs_card:
            door.config.require_card_reader()
        return files

    def _try(self, liveness_folder: Path | None, plain_ring: bool) -> tuple[Files, bool]:
        paths = deployable_files(liveness_folder) if liveness_folder else []
        needs_card = Assessor(self._model_folder, liveness_folder, plain_ring).needs_card
        own = {f"{LIVENESS_FOLDER}/{path.name}": path.read_bytes() for path in paths}
        return {**self._third_party, **own}, needs_card

    @cached_property
    def _third_party(self) -> Files:
        paths = [self._model_folder / entry["file"] for entry in manifest()["models"].values()]
        return {f"{MODEL_FOLDER}/{path.name}": path.read_bytes() for path in paths}
