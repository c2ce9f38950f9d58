"""The peer: OpenCV's YuNet and SFace with Minivision's Silent-Face, on one frame and one thread."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import onnx
import onnxruntime

from benchmarks.timing import median_ms
from shadegate.arrays import Array, Floats
from shadegate.identity.entry import embedder_entry
from shadegate.vision.alignment import fit_similarity
from shadegate.vision.manifest import manifest
from shadegate_host.photos import silent_face
from shadegate_host.weights.obtain import obtain_models, obtain_optional
from shadegate_host.weights.sface import dequantised
from shadegate_host.weights.sources import from_package

log = logging.getLogger(__name__)

YUNET_FILE = "face_detection_yunet_2023mar_int8bq.onnx"
SEARCHED_PX = 320  # the long side of what YuNet sees, as in OpenCV's own example
STRIDES_PX = 8, 16, 32
MIN_SCORE = 0.6
CHIP_PX = 112
TRIALS = 15

Network = Callable[[Array], Array | None]


class Peer:
    """YuNet and SFace each run on whichever of OpenCV and ONNX Runtime is faster on `sample`."""

    def __init__(self, sample: Array) -> None:
        small = _shrunk(sample)
        yunet = _weights(YUNET_FILE)
        self._detect = _fastest("YuNet", small, _OpenCvYuNet(yunet, small), _OnnxYuNet(yunet))
        sface = _weights(manifest()["models"]["embedder"]["original"]["file"])
        chip = cv2.resize(sample, (CHIP_PX, CHIP_PX))
        self._embed = _fastest("SFace", chip, _OpenCvSFace(sface), _OnnxSFace(sface))
        self._points_in_chip = np.array(embedder_entry().alignment.points)
        self.silent_face = _silent_face()

    def decide(self, picture: Array, check_liveness: bool = True) -> Floats | None:
        """Return the embedding of the clearest face in an RGB picture, whatever its liveness."""
        if (found := self._detect(_shrunk(picture))) is None:
            return None
        points = found.reshape(-1, 2) * max(picture.shape) / SEARCHED_PX
        if self.silent_face and check_liveness:
            self.silent_face.score(picture, (*points[0], *(points[0] + points[1])))
        transform = fit_similarity(points[2:], self._points_in_chip)
        return self._embed(cv2.warpAffine(picture, transform, (CHIP_PX, CHIP_PX)))


class _OpenCvYuNet:
    """Returns the box's corner and size, and five landmarks."""

    def __init__(self, weights: bytes, small: Array) -> None:
        model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
        size_px = small.shape[1::-1]
        self._net = cv2.FaceDetectorYN.create("onnx", model, no_config, size_px, MIN_SCORE)

    def __call__(self, small: Array) -> Array | None:
        faces = self._net.detect(small)[1]
        return None if faces is None else faces[0, :14]


class _OnnxYuNet:
    def __init__(self, weights: bytes) -> None:
        model = onnx.load_from_string(weights)
        # The file is fixed at 640x640, though its layers take any size.
        for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
            dimension.Clear()
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        self._session = _session(model)

    def __call__(self, small: Array) -> Array | None:
        below, right = (-side % STRIDES_PX[-1] for side in small.shape[:2])
        padded = cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_CONSTANT)
        outputs = self._session.run(None, {"input": cv2.dnn.blobFromImage(padded)})
        classes, objects, boxes, landmarks = (outputs[at : at + 3] for at in (0, 3, 6, 9))
        scores = [(one * other).ravel() for one, other in zip(classes, objects, strict=True)]
        level = int(np.argmax([each.max() for each in scores]))
        cell, stride_px = int(scores[level].argmax()), STRIDES_PX[level]
        if scores[level][cell] < MIN_SCORE**2:
            return None
        origin = divmod(cell, padded.shape[1] // stride_px)[::-1]
        centre, log_size = boxes[level][0, cell].reshape(2, 2)
        size, points = np.exp(log_size), landmarks[level][0, cell].reshape(5, 2)
        return stride_px * np.vstack([origin + centre - size / 2, size, origin + points]).ravel()


class _OpenCvSFace:
    def __init__(self, weights: bytes) -> None:
        self._net = cv2.dnn.readNetFromONNX(np.frombuffer(weights, np.uint8))

    def __call__(self, chip: Array) -> Array:
        self._net.setInput(cv2.dnn.blobFromImage(chip))
        return self._net.forward().ravel()


class _OnnxSFace:
    def __init__(self, weights: bytes) -> None:
        self._session = _session(onnx.load_from_string(weights))

    def __call__(self, chip: Array) -> Array:
        return np.ravel(self._session.run(None, {"data": cv2.dnn.blobFromImage(chip)})[0])


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3  # errors
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _fastest(name: str, sample: Array, opencv: Network, onnx_runtime: Network) -> Network:
    opencv_ms, onnx_ms = (median_ms(partial(one, sample), TRIALS) for one in (opencv, onnx_runtime))
    log.info("%s takes %.1f ms on OpenCV and %.1f ms on ONNX Runtime", name, opencv_ms, onnx_ms)
    return opencv if opencv_ms < onnx_ms else onnx_runtime


def _shrunk(picture: Array) -> Array:
    scale = SEARCHED_PX / max(picture.shape)
    return cv2.cvtColor(cv2.resize(picture, None, fx=scale, fy=scale), cv2.COLOR_RGB2BGR)


def _weights(name: str) -> bytes:
    """With its weights unpacked to floats now, and not by the runtime for every frame."""
    sface = manifest()["models"]["embedder"]["original"]
    member = PurePosixPath(sface["member"]).with_name(name)
    model = onnx.load_from_string(from_package(sface | {"member": str(member)}).content)
    graph = model.graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in list(graph.node):
        given = [constants[name].astype(np.float64) for name in node.input if name in constants]
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "DequantizeLinear":
            constants[node.output[0]] = dequantised(given, options).astype(np.float32)
        elif node.op_type == "Reshape" and node.input[0] in constants:
            constants[node.output[0]] = given[0].reshape(given[1].astype(int)).astype(np.float32)
        else:
            continue
        graph.node.remove(node)
    used = {name for node in graph.node for name in node.input} & constants.keys()
    del graph.initializer[:], graph.input[1:], graph.value_info[:]
    graph.initializer.extend(onnx.numpy_helper.from_array(constants[name], name) for name in used)
    return bytes(model.SerializeToString())


def _silent_face() -> silent_face.SilentFace | None:
    folder = obtain_models()
    if supplied := os.environ.get("SHADEGATE_TEST_WEIGHTS"):
        folder = Path("build/peer")
        list(obtain_optional(folder, Path(supplied)))
    if silent_face.is_installed(folder):
        return silent_face.SilentFace(folder)
    log.warning(
        "the peer checks no liveness, since Silent-Face's weights are absent; run "
        "`shadegate-host models`, or name their folder in SHADEGATE_TEST_WEIGHTS"
    )
    return None
