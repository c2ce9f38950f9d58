"""Assemble a TFLite model with LiteRT's own schema classes."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from shadegate.arrays import Array

SCHEMA_VERSION = 3


class Graph:
    """Tensors are known by their numbers. The first is the input."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[int] = []
        self._buffers = [schema.BufferT()]  # the first is empty by convention

    def tensor(
        self, shape: Sequence[int], dtype: type, scales: Sequence[float] | Array = (), zero: int = 0
    ) -> int:
        """Quantised if it has `scales`: one for all, or one for each output channel."""
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"tensor_{len(self._tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if len(scales):
            tensor.quantization = steps = schema.QuantizationParametersT()
            steps.scale, steps.zeroPoint = np.array(scales, "<f4"), [zero] * len(scales)
            # A depthwise kernel has its outputs last, and everything else has them first.
            steps.quantizedDimension = 0 if len(scales) in {1, shape[0]} else len(shape) - 1
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def constant(self, values: Array, scales: Sequence[float] | Array = (), zero: int = 0) -> int:
        number, buffer = (
            self.tensor(values.shape, values.dtype.type, scales, zero),
            schema.BufferT(),
        )
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self._tensors[number].buffer = len(self._buffers)
        self._buffers.append(buffer)
        return number

    def operator(
        self, name: str, inputs: Sequence[int], output: int, options: str = "", **values: int
    ) -> int:
        """`name` and `options` are as in the schema, such as ADD and AddOptions."""
        code, operator = getattr(schema.BuiltinOperator, name), schema.OperatorT()
        self._codes += [] if code in self._codes else [code]
        operator.opcodeIndex = self._codes.index(code)
        operator.inputs, operator.outputs = list(inputs), [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _table(options, **values)
        self._operators.append(operator)
        return output

    def shape(self, tensor: int) -> list[int]:
        return self._tensors[tensor].shape

    def scale(self, tensor: int) -> float:
        return float(self._tensors[tensor].quantization.scale[0])

    def serialise(self, output: int) -> bytes:
        parts = {"tensors": self._tensors, "operators": self._operators}
        subgraph = _table("SubGraph", **parts, inputs=[0], outputs=[output])
        codes = [
            _table("OperatorCode", deprecatedBuiltinCode=n, builtinCode=n) for n in self._codes
        ]
        model = _table("Model", version=SCHEMA_VERSION, operatorCodes=codes, subgraphs=[subgraph])
        model.buffers = self._buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _table(name: str, **fields: Any) -> Any:
    """Only the latest releases of these classes take their fields as arguments."""
    table = getattr(schema, f"{name}T")()
    vars(table).update(fields)
    return table
