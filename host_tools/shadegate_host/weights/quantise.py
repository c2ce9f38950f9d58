"""Write SFace as a full int8 TFLite model, the same bytes on every machine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ai_edge_litert.schema_py_generated import Padding

from shadegate.arrays import Floats
from shadegate_host.weights.sface import CHIP_PX, Layer
from shadegate_host.weights.tflite import Graph


class Steps(NamedTuple):
    scale: float
    zero_point: int


INPUT_STEPS = Steps(1 / 128, 0)  # one for each level of a pixel


def build_int8(layers: Sequence[Layer], ranges: Sequence[Sequence[float]]) -> bytes:
    """Quantise, given the lowest and highest value that each convolution's output must hold."""
    graph, steps = Graph(), INPUT_STEPS
    last = _values(graph, [1, CHIP_PX, CHIP_PX, 3], steps)
    for layer, (low, high) in zip(layers, ranges, strict=True):
        if layer.padding and layer.stride > 1:
            last = _pad(graph, last, layer.padding, steps)
        steps = _steps(low, high)
        last = _convolve(graph, last, layer, steps)
        if layer.slopes is not None:
            last = _prelu(graph, last, layer.slopes, steps)
    return graph.serialise(last)


def _steps(low: float, high: float) -> Steps:
    scale = float(np.float32((high - low) / 255))
    return Steps(scale, round(-low / scale) - 128)


def _values(graph: Graph, shape: Sequence[int], steps: Steps) -> int:
    return graph.tensor(shape, np.int8, [steps.scale], steps.zero_point)


def _pad(graph: Graph, source: int, padding: int, steps: Steps) -> int:
    """With a stride, TFLite's own padding falls after the picture, where SFace's is before it."""
    _, rows, columns, channels = graph.shape(source)
    amounts = graph.constant(np.array([[0, 0], [padding, 0], [padding, 0], [0, 0]], "<i4"))
    output = _values(graph, [1, rows + padding, columns + padding, channels], steps)
    return graph.operator("PAD", [source, amounts], output)


def _convolve(graph: Graph, source: int, layer: Layer, steps: Steps) -> int:
    channels, size = layer.weights.shape[:2]
    keeps_size = bool(layer.padding) and layer.stride == 1
    side = graph.shape(source)[1]
    side = side if keeps_size else (side - size) // layer.stride + 1
    inputs = [source, *_kernel(graph, layer, graph.scale(source))]
    output = _values(graph, [1, side, side, channels], steps)
    options = {
        "padding": Padding.SAME if keeps_size else Padding.VALID,
        "strideW": layer.stride,
        "strideH": layer.stride,
    }
    if layer.is_depthwise:
        name, table = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"
        return graph.operator(name, inputs, output, table, depthMultiplier=1, **options)
    return graph.operator("CONV_2D", inputs, output, "Conv2DOptions", **options)


def _kernel(graph: Graph, layer: Layer, input_scale: float) -> tuple[int, int]:
    peaks = np.abs(layer.weights).max(axis=(1, 2, 3))
    # A dead channel still needs a scale, and one at which its bias fits 32 bits.
    floor = np.maximum(np.abs(layer.bias) / input_scale / 2**30, 1e-8)
    scales = np.maximum(peaks / 127, floor).astype(np.float32).astype(np.float64)
    weights = np.rint(layer.weights / scales[:, None, None, None]).astype(np.int8)
    bias = np.rint(layer.bias / (scales * input_scale)).astype("<i4")
    if layer.is_depthwise:
        weights = weights.transpose(3, 1, 2, 0)
    return graph.constant(weights, scales), graph.constant(bias, scales * input_scale)


def _prelu(graph: Graph, source: int, slopes: Floats, steps: Steps) -> int:
    """As x + relu((slope - 1) * x), since XNNPACK runs no int8 PRELU.

    The product is cut off at zero by its zero point. It has the scale of x, so the sum is exact.
    """
    shape, factor_steps = graph.shape(source), _steps(slopes.min() - 1, 0)
    levels = np.rint((slopes - 1) / factor_steps.scale) + factor_steps.zero_point
    factors = graph.constant(levels.astype(np.int8), [factor_steps.scale], factor_steps.zero_point)
    product = _values(graph, shape, Steps(steps.scale, -128))
    graph.operator("MUL", [source, factors], product, "MulOptions")
    return graph.operator("ADD", [source, product], _values(graph, shape, steps), "AddOptions")
