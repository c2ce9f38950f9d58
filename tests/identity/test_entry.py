"""Another embedder needs only another entry in the manifest."""

import copy

import numpy as np
import pytest

from shadegate.errors import ShadegateError
from shadegate.identity import embedder, entry
from shadegate.identity.gallery import Gallery
from shadegate.vision.faces import FaceFinder
from shadegate.vision.manifest import manifest
from shadegate.vision.runner import Model
from shadegate_host.cli import main
from shadegate_host.commands.calibrate import calibration_from
from support.portraits import framed_astronaut

EYES_IN_CHIP = [[38.3, 51.7], [73.5, 51.7]]


class PlaneMeans(Model):
    """A 112-pixel, channels-first model, whose embedding shows what it was given."""

    def __init__(self):
        self.input_shape = 3, 112, 112
        self._input = {"quantization": (0, 0), "dtype": np.float32}

    def _run(self, tensor):
        assert tensor.shape == self.input_shape
        return [tensor.mean(axis=(1, 2))]


@pytest.fixture
def other(monkeypatch):
    edited = copy.deepcopy(manifest())
    table = edited["models"]["embedder"]
    table |= {"id": "other", "metric": "cosine"}
    table["input"] = {"channels": "bgr", "layout": "chw", "mean": 100.0, "scale": 0.01}
    table["alignment"] = {"vertices": [[33, 133], [362, 263]], "points": EYES_IN_CHIP}
    table["calibration"]["strangers"] = [[1e-5, 0.9], [1e-3, 1.1], [0.5, 1.4]]
    monkeypatch.setattr(entry, "manifest", lambda: edited)
    monkeypatch.setattr(embedder, "load_model", lambda *_: PlaneMeans())
    entry.embedder_entry.cache_clear()
    yield table
    entry.embedder_entry.cache_clear()


def test_input_metric_alignment_and_calibration_follow_the_entry(model_folder, other):
    model = embedder.Embedder()
    chip = np.full((112, 112, 3), (140, 100, 70), np.uint8)
    assert (model.model_id, model.chip_size_px) == ("other", 112)
    assert model.embed_chip(chip) == pytest.approx([-0.6, 0, 0.8], abs=1e-4)
    frame, truth = framed_astronaut((640, 480), 90, (300, 240), 20)
    transform = model.chip_transform(FaceFinder(model_folder).find(frame)[0])
    assert np.abs(truth[:2] @ transform[:, :2].T + transform[:, 2] - EYES_IN_CHIP).max() < 3
    gallery = Gallery({"a": [np.array([1.0, 0, 0])]})
    assert gallery.identify(np.array([0.6, 0.8, 0])).person == "a"
    assert gallery.identify(np.array([0.47, 0.883, 0])).person is None


def test_a_mistake_in_the_entry_is_named(other):
    other["alignment"]["points"] = EYES_IN_CHIP[:1]
    with pytest.raises(ShadegateError, match="alignment: give one point"):
        embedder.Embedder()


def test_calibration_counts_each_share_that_it_has_the_pairs_for():
    others = np.random.default_rng(0).power(10, 300_000)
    found = calibration_from(np.linspace(0, 0.5, 101), others)
    assert found.strangers[0][0] == 1e-4
    for share in (1e-4, 3e-3, 0.1):
        assert found.distance_at(share) == pytest.approx(share**0.1, abs=0.02)
    assert found.usable_distance == 0.4
    assert found.distance_at(1e-6) < 1e-6**0.1  # beyond the count, it errs on the safe side


def test_the_command_takes_folders_that_share_file_names(test_data, model_folder, capsys):
    folders = [str(test_data / "london" / each) for each in ("neutral", "smiling")]
    assert main(["calibrate", *folders]) == 0
    measured = entry.Calibration.model_validate_json(capsys.readouterr().out)
    shipped = entry.embedder_entry().calibration
    assert measured.distance_at(0.01) == pytest.approx(shipped.distance_at(0.01), abs=0.06)
