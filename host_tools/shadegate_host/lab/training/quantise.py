"""Convert a Keras network to TFLite with a batch of one."""

import contextlib
import io
import tempfile
import warnings
from typing import Any

import keras
import tensorflow as tf

from shadegate.arrays import Floats

# Scores are decided near zero, so the output's eight bits are spent there.
_LOGIT_LIMIT = 12.0


def to_tflite(network: Any, calibration: Floats) -> tuple[bytes, bytes]:
    """Return a full int8 model, and the same before quantising."""
    inputs = keras.Input(network.input_shape[1:], batch_size=1)
    model = keras.Model(inputs, keras.ops.clip(network(inputs), -_LOGIT_LIMIT, _LOGIT_LIMIT))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        model.export(folder, input_signature=[tf.TensorSpec(inputs.shape, tf.float32)])
        int8, unquantised = (tf.lite.TFLiteConverter.from_saved_model(folder) for _ in range(2))
        int8.optimizations = unquantised.optimizations = [tf.lite.Optimize.DEFAULT]
        int8.representative_dataset = lambda: ([sample[None]] for sample in calibration)
        int8.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        int8.inference_input_type = int8.inference_output_type = tf.int8
        unquantised.target_spec.supported_types = [tf.float16]  # stored so; sums stay float32
        return int8.convert(), unquantised.convert()
