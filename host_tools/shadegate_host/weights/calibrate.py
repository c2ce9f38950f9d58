"""Run SFace in floating point, to measure the ranges that its int8 form must hold."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from shadegate.arrays import Array, Floats
from shadegate_host.weights.sface import Layer, with_gains

# The share of a layer's values that may be clipped, since the steps are finer without the peaks.
# A PReLU shrinks what is below zero, so clipping costs less there.
CLIPPED_BELOW, CLIPPED_ABOVE = 1e-4, 1e-5
EMBEDDING_HEADROOM = 1.25  # a clipped embedding would pull different people together
EVENED_LAYERS = 4
VALUES_KEPT = 20_000  # of each layer, for each chip


def measure_ranges(layers: Sequence[Layer], chips: Sequence[Array]) -> dict[str, list[list[float]]]:
    """Return the `gains` and `ranges` of embedder_ranges.json.

    The first layers' channels differ fivefold in range, and later layers magnify their rounding.
    So each gets a gain that evens that out. Every other chip is shown in hard light.
    """
    random = np.random.default_rng(0)
    lit = [in_hard_light(chip, random) if n % 2 else chip for n, chip in enumerate(chips)]
    peaks = [
        np.quantile(abs(values), 1 - CLIPPED_BELOW, axis=0)
        for values in _sampled(layers[:EVENED_LAYERS], lit, random)
    ]
    gains = [(own.max() / own).astype(np.float64).round(2).tolist() for own in peaks]
    *hidden, embeddings = _sampled(with_gains(layers, gains), lit, random)
    ranges = [np.quantile(values, (CLIPPED_BELOW, 1 - CLIPPED_ABOVE)) for values in hidden]
    ranges.append(abs(embeddings).max() * EMBEDDING_HEADROOM * np.array([-1, 1]))
    return {"gains": gains, "ranges": np.array(ranges, np.float64).round(2).tolist()}


def _sampled(layers: Sequence[Layer], chips: Sequence[Array], random: Generator) -> list[Floats]:
    """For each layer, its channels' values at random places in every chip."""
    by_chip = []
    for chip in chips:
        places = (values.reshape(-1, values.shape[2]) for values in run_float(layers, chip))
        by_chip.append([random.choice(each, VALUES_KEPT // each.shape[1]) for each in places])
    return [np.concatenate(values) for values in zip(*by_chip, strict=True)]


def in_hard_light(chip: Array, random: Generator) -> Array:
    """Lit from one side, too dark or too bright, and noisy."""
    offsets = np.indices(chip.shape[:2]).T / len(chip) - 0.5
    shading = np.exp(offsets @ random.normal(0, 1.5, 2) + random.normal(0, 0.4))
    lit = 255 * (chip / 255 * shading[..., None]) ** random.uniform(0.7, 1.8)
    return random.normal(lit, random.uniform(0, 8)).clip(0, 255).astype(np.uint8)


def run_float(layers: Sequence[Layer], chip: Array) -> Iterator[Floats]:
    """Yield the output of every convolution, before its PReLU, for one RGB chip."""
    values = (chip.astype(np.float32) - 127.5) / 128
    for layer in layers:
        values = _convolve(values, layer)
        yield values
        if layer.slopes is not None:
            values = np.where(values > 0, values, values * layer.slopes.astype(np.float32))


def _convolve(values: Floats, layer: Layer) -> Floats:
    weights, edges = layer.weights.astype(np.float32), (layer.padding,) * 2
    padded = np.pad(values, (edges, edges, (0, 0)))
    windows = sliding_window_view(padded, weights.shape[1:3], (0, 1))
    windows = windows[:: layer.stride, :: layer.stride]
    if layer.is_depthwise:
        sums = np.einsum("yxcij,ijc->yxc", windows, weights[..., 0].transpose(1, 2, 0).copy())
    else:
        sums = np.tensordot(windows, weights, ((3, 4, 2), (1, 2, 3)))
    return sums + layer.bias.astype(np.float32)
