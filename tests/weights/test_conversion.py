import cv2
import numpy as np
import pytest

from shadegate.identity.embedder import Embedder
from shadegate.vision.faces import FaceFinder
from shadegate.vision.runner import Interpreter, Model
from shadegate_host.weights.calibrate import measure_ranges, run_float
from shadegate_host.weights.obtain import convert_embedder
from shadegate_host.weights.quantise import build_int8
from shadegate_host.weights.sface import read_sface, with_gains
from support.portraits import astronaut

# The first values that ONNX Runtime 1.32 gives for this pattern, from OpenCV's file.
PATTERN = (np.arange(112 * 112 * 3).reshape(112, 112, 3) // 7 % 256).astype(np.uint8)
ONNX_RUNTIME_ON_PATTERN = [0.42758, 0.35986, -0.27206, -0.10249, -0.17745, 0.06404]


@pytest.fixture(scope="module")
def layers(sface_onnx):
    return read_sface(sface_onnx)


@pytest.fixture(scope="module")
def chip(model_folder):
    (face,) = FaceFinder(model_folder).find(astronaut())
    grey = cv2.cvtColor(astronaut(), cv2.COLOR_RGB2GRAY)
    return Embedder(model_folder).chip(grey, face)


def exact(layers, chip):
    *_, embedding = run_float(layers, chip)
    return embedding.ravel()


def cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def test_the_float_network_is_opencvs(layers):
    first = exact(layers, PATTERN)[: len(ONNX_RUNTIME_ON_PATTERN)]
    assert first == pytest.approx(ONNX_RUNTIME_ON_PATTERN, abs=1e-4)


@pytest.mark.parametrize("light", [1, 0.3, np.linspace(0.05, 1, 112)[:, None]])
def test_the_pinned_int8_model_stays_close_to_it_in_any_light(layers, chip, model_folder, light):
    lit = (chip * light).astype(np.uint8)
    assert cosine(Embedder(model_folder).embed_chip(lit), exact(layers, lit)) > 0.98


def test_a_fresh_calibration_gives_a_working_model(layers, chip):
    measured = measure_ranges(layers, [chip, chip[:, ::-1]])
    model = Model(build_int8(with_gains(layers, measured["gains"]), measured["ranges"]))
    assert cosine(model((chip - 128.0) / 128)[0].ravel(), exact(layers, chip)) > 0.98


def test_no_tensor_is_floating_point(sface_onnx):
    tensors = Interpreter(model_content=convert_embedder(sface_onnx)).get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}
