"""OpenCV's SFace, read from its ONNX file into a chain of convolutions.

Arithmetic here is element by element, or exactly rounded, so that every machine gets the same bits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from shadegate.arrays import Array, Floats

CHIP_PX = 112
# These nodes scale the pixels, which the manifest describes, or do nothing outside training.
_PASSED_OVER = {"Sub", "Mul", "Constant", "Dropout", "Flatten"}


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution, and then a PReLU if it has `slopes`."""

    weights: Floats  # outputs, rows, columns, inputs (one, if depthwise)
    bias: Floats
    stride: int = 1
    padding: int = 0
    slopes: Floats | None = None

    @property
    def is_depthwise(self) -> bool:
        return self.weights.shape[3] == 1


def read_sface(content: bytes) -> list[Layer]:
    """Return the layers in order, from RGB in -1..1 to a 1x1x128 embedding."""
    graph = onnx.load_from_string(content).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    layers: list[Layer] = []
    scaling = np.ones(1), np.zeros(1)  # what lies between the last PReLU and the dense layer
    for node in (node for node in graph.node if node.op_type not in _PASSED_OVER):
        given = [constants[name].astype(np.float64) for name in node.input if name in constants]
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        match node.op_type:
            case "DequantizeLinear":
                constants[node.output[0]] = dequantised(given, options)
            case "Reshape":
                constants[node.output[0]] = given[0].reshape(given[1].astype(int))
            case "Conv":
                weights = given[0].transpose(0, 2, 3, 1)
                stride, padding = options["strides"][0], options["pads"][0]
                layers.append(Layer(weights, np.zeros(len(weights)), stride, padding))
            case "BatchNormalization" if layers[-1].slopes is None:
                layers[-1] = _scaled(layers[-1], *_gain_and_shift(given, options))
            case "BatchNormalization":
                scaling = _gain_and_shift(given, options)
            case "PRelu":
                layers[-1] = replace(layers[-1], slopes=given[0].ravel())
            case "Gemm":
                layers.append(_dense(given[0], given[1], *scaling))
            case other:
                raise ValueError(f"SFace has no {other} node")
    return _with_slopes_up_to_one(layers)


def dequantised(given: list[Floats], options: dict[str, Any]) -> Floats:
    values, *per_block = given
    axis = options["axis"]
    scales, zero_points = (each.repeat(options["block_size"], axis) for each in per_block)
    return (values - zero_points) * scales


def _gain_and_shift(given: list[Floats], options: dict[str, Any]) -> tuple[Floats, Floats]:
    gamma, beta, mean, variance = given
    gain = gamma / np.sqrt(variance + options["epsilon"])
    return gain, beta - mean * gain


def _scaled(layer: Layer, gain: Array, shift: Array | float = 0.0) -> Layer:
    weights = layer.weights * gain[:, None, None, None]
    return replace(layer, weights=weights, bias=layer.bias * gain + shift)


def _dense(matrix: Floats, bias: Floats, gain: Floats, shift: Floats) -> Layer:
    """As a convolution that covers its whole input, with that input's scaling folded in."""
    side = math.isqrt(matrix.shape[1] // len(gain))
    weights = matrix.reshape(len(matrix), len(gain), side, side).transpose(0, 2, 3, 1)
    offsets = [math.fsum((output * shift).ravel().tolist()) for output in weights]
    return Layer(weights * gain, bias + np.array(offsets))


def _with_slopes_up_to_one(layers: list[Layer]) -> list[Layer]:
    """The int8 form of a PReLU needs that.

    For a slope `a` over 1, prelu(x, a) is -prelu(-a * x, 1 / a); the next layer takes the sign.
    """
    for position in range(len(layers) - 1):
        slopes = layers[position].slopes
        assert slopes is not None
        gains = np.where(slopes > 1, -slopes, 1)
        layers[position] = replace(
            _scaled(layers[position], gains), slopes=slopes / (gains * gains)
        )
        layers[position + 1] = _with_inputs_divided(layers[position + 1], np.sign(gains))
    return layers


def with_gains(layers: Sequence[Layer], gains: Sequence[Sequence[float]]) -> list[Layer]:
    """The same network, with each channel of its first layers amplified by a positive gain."""
    result = list(layers)
    for position, own in enumerate(map(np.array, gains)):
        result[position] = _scaled(result[position], own)
        result[position + 1] = _with_inputs_divided(result[position + 1], own)
    return result


def _with_inputs_divided(layer: Layer, divisors: Array) -> Layer:
    by_input = divisors[:, None, None, None] if layer.is_depthwise else divisors
    return replace(layer, weights=layer.weights / by_input)
