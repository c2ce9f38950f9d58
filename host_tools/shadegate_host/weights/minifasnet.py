"""Turn one of Silent-Face's MiniFASNets from a PyTorch state dict into a float TFLite model."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from shadegate.arrays import Array
from shadegate_host.weights.tflite import Graph
from shadegate_host.weights.torch_file import read_state_dict

INPUT_SHAPE = 1, 80, 80, 3
BATCH_NORM_EPSILON = 1e-5
# Each stage halves the picture, and then has so many residual blocks.
STAGES = ("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2)


def convert_minifasnet(original: bytes) -> bytes:
    saved = read_state_dict(original)
    weights = {name.removeprefix("module."): saved[name].astype(np.float64) for name in saved}
    return _Builder(weights).build()


class _Builder:
    """Each method adds layers after the tensor `source`, and returns their output."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self._weights, self._graph = weights, Graph()

    def build(self) -> bytes:
        last = self._graph.tensor(INPUT_SHAPE, np.float32)
        last = self._unit(self._unit(last, "conv1", stride=2), "conv2_dw")
        for halving, residuals, count in STAGES:
            last = self._bottleneck(last, halving, stride=2)
            for index in range(count):
                last = self._residual(last, f"{residuals}.model.{index}")
        last = self._unit(self._unit(last, "conv_6_sep"), "conv_6_dw")
        last = self._convolve(self._convolve(last, "linear", "bn"), "prob", None)
        return self._graph.serialise(last)

    def _residual(self, source: int, name: str) -> int:
        branch = self._bottleneck(source, name, stride=1)
        if f"{name}.se_module.fc1.weight" in self._weights:
            branch = self._squeeze_and_excite(branch, f"{name}.se_module")
        return self._elementwise("ADD", [source, branch], "AddOptions")

    def _bottleneck(self, source: int, name: str, stride: int) -> int:
        wide = self._unit(self._unit(source, f"{name}.conv"), f"{name}.conv_dw", stride)
        return self._unit(wide, f"{name}.project")

    def _squeeze_and_excite(self, source: int, name: str) -> int:
        graph = self._graph
        axes = graph.constant(np.array([1, 2], "<i4"))
        means = graph.tensor((1, 1, 1, graph.shape(source)[-1]), np.float32)
        graph.operator("MEAN", [source, axes], means, "ReducerOptions", keepDims=True)
        hidden = self._elementwise("RELU", [self._convolve(means, f"{name}.fc1", f"{name}.bn1")])
        gates = self._convolve(hidden, f"{name}.fc2", f"{name}.bn2")
        gates = self._elementwise("LOGISTIC", [gates])
        return self._elementwise("MUL", [source, gates], "MulOptions")

    def _unit(self, source: int, name: str, stride: int = 1) -> int:
        """A convolution, its batch normalisation and, if it has one, its PReLU."""
        output = self._convolve(source, f"{name}.conv", f"{name}.bn", stride)
        if (slopes := self._weights.get(f"{name}.prelu.weight")) is None:
            return output
        return self._elementwise("PRELU", [output, self._floats(slopes[None, None])])

    def _convolve(self, source: int, name: str, norm: str | None, stride: int = 1) -> int:
        kernel, bias = self._folded(name, norm)
        outputs, inputs, width, _ = kernel.shape
        if width == 3:  # the one larger kernel covers its whole input, unpadded
            source = self._pad(source)
        side = (self._graph.shape(source)[1] - width) // stride + 1
        output = self._graph.tensor((1, side, side, outputs), np.float32)
        options = {"padding": schema.Padding.VALID, "strideW": stride, "strideH": stride}
        if inputs == 1:
            operator, table, axes = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", (1, 2, 3, 0)
            options["depthMultiplier"] = 1
        else:
            operator, table, axes = "CONV_2D", "Conv2DOptions", (0, 2, 3, 1)
        operands = [source, self._floats(kernel.transpose(axes)), self._floats(bias)]
        return self._graph.operator(operator, operands, output, table, **options)

    def _folded(self, name: str, norm: str | None) -> tuple[Array, Array]:
        """Return a kernel and a bias that include the batch normalisation."""
        kernel = self._weights[f"{name}.weight"]
        if kernel.ndim == 2:  # a dense layer is a convolution over one pixel
            kernel = kernel[..., None, None]
        if not norm:
            return kernel, np.zeros(len(kernel))
        parts = "weight", "bias", "running_mean", "running_var"
        gain, bias, mean, variance = (self._weights[f"{norm}.{part}"] for part in parts)
        gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        return kernel * gain[:, None, None, None], bias - mean * gain

    def _pad(self, source: int) -> int:
        """TFLite's own padding is lopsided at a stride of two, where PyTorch's is not."""
        _, rows, columns, channels = self._graph.shape(source)
        amounts = self._graph.constant(np.array([[0, 0], [1, 1], [1, 1], [0, 0]], "<i4"))
        output = self._graph.tensor((1, rows + 2, columns + 2, channels), np.float32)
        return self._graph.operator("PAD", [source, amounts], output)

    def _elementwise(self, operator: str, operands: list[int], options: str = "") -> int:
        output = self._graph.tensor(self._graph.shape(operands[0]), np.float32)
        return self._graph.operator(operator, operands, output, options)

    def _floats(self, values: Array) -> int:
        return self._graph.constant(values.astype("<f4"))
