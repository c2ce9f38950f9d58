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


def to_tflite(network: Any, calibration: Floats | None) -> bytes:
    """Return a full int8 model, or a float one when there are no inputs to calibrate on."""
    inputs = keras.Input(network.input_shape[1:], batch_size=1)
    model = keras.Model(inputs, keras.ops.clip(network(inputs), -_LOGIT_LIMIT, _LOGIT_LIMIT))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        signature = [tf.TensorSpec(inputs.shape, tf.float32)]
        model.export(folder, input_signature=signature)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if calibration is None:
            converter.target_spec.supported_types = [tf.float16]  # stored so; sums stay float32
        else:
            converter.representative_dataset = lambda: ([sample[None]] for sample in calibration)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return converter.convert()
