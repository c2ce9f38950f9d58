import json

import numpy as np
import pytest

from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.features import FEATURES, INPUT_LIMIT
from shadegate.liveness.model_folder import SHIPPED_FOLDER, models_in, network_path
from shadegate.liveness.models import LivenessModels
from shadegate.vision.runner import Interpreter, Model
from shadegate_host.cli import main
from shadegate_host.lab.training.recipe import DESIGNS
from shadegate_host.lab.training.samples import views_shape
from support.bursts import simulated
from support.recordings import in_colour, photos


def tensor_types(content):
    return {tensor["dtype"] for tensor in Interpreter(model_content=content).get_tensor_details()}


def test_the_shipped_models_are_int8_throughout_and_say_that_they_are_simulated():
    assert models_in(SHIPPED_FOLDER) == ["relief", "eyes", "ib-dnn", "light-cnn"]
    for manifest in LivenessModels().own.values():
        assert manifest.simulated
        content = network_path(SHIPPED_FOLDER, manifest.model).read_bytes()
        assert tensor_types(content) == {np.int8, np.int32}


def test_quantising_leaves_light_cnns_scores_alone():
    for photo in photos(0, ["live", "live", "print", "screen", "wrap"]):
        features = BurstFeatures(photo, photo.landmarks)
        int8, unquantised = (
            LivenessModels(None, kind).texture.score(features) for kind in ("int8", "float")
        )
        assert int8 == pytest.approx(unquantised, abs=0.06)


def test_every_model_has_features_that_fit_a_byte():
    assert DESIGNS.keys() == FEATURES.keys()
    burst = in_colour(simulated())
    for name, feature in FEATURES.items():
        views = feature.views(BurstFeatures(burst, burst.landmarks))
        assert views.shape == views_shape(name)
        assert 0.3 < np.abs(views).max() <= INPUT_LIMIT + 1e-6, name


@pytest.mark.parametrize(
    ("model", "views", "kernels"),
    [
        ("ib-fc", (1, 2576), [32, 32, 32, 1]),
        ("patch-dnn", (25, 64, 64, 3), [50, 75, 100, 20, 20, 1]),
        ("face-dnn", (1, 480, 480, 3), [32, 32, 64, 64, 128, 256, 64, 256, 124, 1]),
        ("ib-dnn", (1, 224, 186, 1), [16, 16, 32, 64, 128, 64, 64, 1]),
        ("light-cnn", (2, 32, 32, 3), [16] * 4 + [32] * 4 + [64, 2]),
    ],
)
def test_networks_follow_their_tables_and_export_to_int8(tensorflow, model, views, kernels):
    from shadegate_host.lab.training.layers import build
    from shadegate_host.lab.training.quantise import to_tflite

    assert views_shape(model) == views
    network = build(DESIGNS[model].architecture, views[1:])
    assert [one.kernel.shape[-1] for one in network.layers if hasattr(one, "kernel")] == kernels
    if model in models_in(SHIPPED_FOLDER):
        assert model != "light-cnn" or 165_000 < network.count_params() < 175_000
        return
    inputs = np.random.default_rng(0).normal(0, 1, (1, *views[1:])).astype(np.float32)
    content, _ = to_tflite(network, inputs)
    assert tensor_types(content) <= {np.int8, np.int32}
    assert Model(content)(inputs[0])[0] == pytest.approx(network(inputs).numpy()[0], abs=0.15)


def test_training_resumes_and_ends_in_a_model_that_the_door_loads(
    tensorflow, tmp_path, capsys, monkeypatch
):
    from shadegate_host.lab.training import fit

    draw_batch, batches = fit._draw_batch, []

    def interrupted_once(*arguments):
        batches.append(draw_batch(*arguments))
        if len(batches) == 8:
            raise KeyboardInterrupt
        return batches[-1]

    monkeypatch.setattr(fit, "_draw_batch", interrupted_once)
    monkeypatch.setattr(fit, "_STEPS_PER_CHECKPOINT", 5)
    out = tmp_path / "model"
    command = ["train", "relief", "--out", str(out), "--work", str(tmp_path / "work")]
    command += ["--people", "20", "--development-people", "20", "--steps", "10", "--no-vetting"]

    assert main(command) == 130
    assert not (out / "relief.json").exists()
    assert main(command) == 0
    assert len(batches) == 8 + 5 + 2
    assert np.array_equal(batches[8].features, batches[5].features)

    assert json.loads(capsys.readouterr().out) == LivenessModels(out).relief.manifest.model_dump()
    assert tensor_types((out / "relief.tflite").read_bytes()) == {np.int8, np.int32}
    views = batches[0].features[:1]
    scores = [LivenessModels(out, kind).relief.score_views(views) for kind in ("int8", "float")]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["light-cnn", "--classifier", "fc"], "--classifier is for flash-lbp, lbp-gray"),
        (["light-cnn", "--data", "nowhere"], "nowhere is not a folder"),
        (["lbp-gray", "--from", str(SHIPPED_FOLDER)], "cannot take lbp-gray's weights"),
        (["eyes", "--data", "anywhere"], "eyes learns from the simulator alone"),
        (["ib-fc"], "holds ib-dnn, which does the same job"),
    ],
)
def test_mistakes_are_named_before_any_work(tensorflow, tmp_path, capsys, words, cause):
    (tmp_path / "ib-dnn.json").write_bytes((SHIPPED_FOLDER / "ib-dnn.json").read_bytes())
    assert main(["train", *words, "--out", str(tmp_path), "--work", str(tmp_path / "work")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "work").exists()
