"""The networks. Each ends in a logit that rises with life; the score is its sigmoid."""

from typing import Any

import keras
from keras import layers

from shadegate.liveness.glints import SPOTS_A_WINDOW, TOO_FAINT

_MOMENTUM = 0.9


class PlaceBias(layers.Layer):  # type: ignore[misc]
    """Tells each cell where on the face it is: a plane suits a cheek better than an eye."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.bias = self.add_weight(shape=(1, *input_shape[1:]), initializer="zeros")

    def call(self, features: Any) -> Any:
        return features + self.bias


def _normalised(features: Any) -> Any:
    return layers.BatchNormalization(momentum=_MOMENTUM)(features)


def _convolve(
    features: Any, channels: int, side: int = 3, stride: int = 1, ceiling: int | None = None
) -> Any:
    features = layers.Conv2D(channels, side, stride, "same", use_bias=False)(features)
    return layers.ReLU(ceiling)(_normalised(features))


def _pooled(features: Any, *widths: int, side: int = 3) -> Any:
    for channels in widths:
        features = _convolve(features, channels, side)
    return layers.MaxPooling2D()(features)


def _connect(features: Any, *widths: int) -> Any:
    for neurons in widths:
        features = layers.Dense(neurons, use_bias=False)(layers.Flatten()(features))
        features = layers.ReLU()(_normalised(features))
    return features


def _logit(features: Any) -> Any:
    return layers.Dense(1, dtype="float32")(features)


def relief(slopes: Any) -> Any:
    """A small U that rates every cell of the face as skin or artefact."""

    def convolve(features: Any, channels: int, side: int = 3, stride: int = 1) -> Any:
        return _convolve(features, channels, side, stride, ceiling=6)

    fine = convolve(convolve(slopes, 32, side=4, stride=2), 32)
    cells = convolve(PlaceBias()(convolve(fine, 48, stride=2)), 48)
    wide = convolve(cells, 64, stride=2)
    wide = wide + convolve(convolve(wide, 64), 64)
    context = layers.UpSampling2D()(convolve(wide, 48, side=1))
    return layers.Conv2D(1, 1, dtype="float32")(convolve(cells + context, 32))


def eyes(spots: Any) -> Any:
    """Rates each spot in the eyes, knowing what else shines there and on the nose."""

    def connect(features: Any, neurons: int) -> Any:
        return layers.ReLU(6)(_normalised(layers.Dense(neurons, use_bias=False)(features)))

    traits = connect(connect(spots, 96), 48)
    in_eyes, on_nose = traits[:, :-SPOTS_A_WINDOW], traits[:, -SPOTS_A_WINDOW:]
    pooled = [layers.GlobalAveragePooling1D()(in_eyes), layers.GlobalMaxPooling1D()(on_nose)]
    context = connect(layers.Concatenate()(pooled), 16)
    both = layers.Dense(32)(in_eyes) + layers.Reshape((1, 32))(layers.Dense(32)(context))
    # No training can make a spot count that is too faint for a cornea's.
    ceiling = 6 - 12 * keras.ops.relu(spots[:, :-SPOTS_A_WINDOW, -1:] - TOO_FAINT / 2)
    return layers.GlobalMaxPooling1D()(keras.ops.minimum(_logit(layers.ReLU()(both)), ceiling))


def svm(vector: Any) -> Any:
    """A linear support vector machine, once it is fitted with the hinge loss and weight decay."""
    return _logit(vector)


def fc(vector: Any) -> Any:
    """The first paper's Table V."""
    return _logit(_connect(vector, 32, 32, 32))


def patch_dnn(patch: Any) -> Any:
    """The first paper's Table VI."""
    return _logit(_connect(_pooled(_pooled(_pooled(patch, 50, side=5), 75), 100), 20, 20))


def face_dnn(face: Any) -> Any:
    """The first paper's Table VII."""
    features = _pooled(face, 32, 32)
    for channels in (64, 64, 128, 256, 64):
        features = _pooled(features, channels)
    return _logit(_connect(layers.Dropout(0.5)(_connect(features, 256)), 124))


def ib_dnn(ib: Any) -> Any:
    """The first paper's Table VIII, less the pooling that it lists after a dense layer."""
    features = _pooled(ib, 16, 16)
    for channels in (32, 64, 128):
        features = _pooled(features, channels)
    return _logit(_connect(layers.Dropout(0.5)(_connect(features, 64)), 64))


def light_cnn(crop: Any) -> Any:
    """The second paper's Table 1. Its two-way softmax is the sigmoid of the two logits' gap."""
    features = crop
    for channels in (16, 32):
        features = layers.Dropout(0.1)(_pooled(features, *[channels] * 4))
    latent = layers.Dense(64, activation="relu")(layers.Flatten()(features))
    # With the usual epsilon a silent neuron gets so large a weight that int8 rounds the rest to 0.
    latent = layers.BatchNormalization(momentum=_MOMENTUM, epsilon=1.0)(latent)
    logits = layers.Dense(2, dtype="float32")(layers.Dropout(0.3)(latent))
    return logits[:, :1] - logits[:, 1:]


def build(architecture: str, input_shape: tuple[int, ...]) -> Any:
    by_name = {
        f.__name__: f for f in (relief, eyes, svm, fc, patch_dnn, face_dnn, ib_dnn, light_cnn)
    }
    inputs = keras.Input(input_shape)
    return keras.Model(inputs, by_name[architecture](inputs))
