"""Fit a network, with a checkpoint after every stretch of steps."""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from shadegate.liveness.network import WEAKEST_CELLS
from shadegate_host.lab.training.augment import VARIETIES, Batch
from shadegate_host.lab.training.plan import Stage
from shadegate_host.lab.training.recipe import Design
from shadegate_host.parallel import progress_bar

_STEPS_PER_CHECKPOINT = 250
_REFRESH_BATCHES = 100
_PLAIN_SHARE = 0.4  # of the steps: relief learns the rendered face before the roughened one
_DOUBT = 0.02  # in each label, which keeps a small network from learning its few people by heart
_UNREADABLE_SHARE = 0.1

_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def fit(network: Any, design: Design, stage: Stage, seed: int, checkpoint_folder: Path) -> None:
    warm_up = math.ceil(stage.steps / 30)
    peak = design.learning_rate / (8 if stage.is_fine_tuning else 1)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, stage.steps - warm_up, warmup_target=peak, warmup_steps=warm_up
    )
    optimiser = keras.optimizers.AdamW(rate, weight_decay=design.weight_decay, global_clipnorm=2.0)
    optimiser.build(network.trainable_variables)
    state = tf.train.Checkpoint(network=network, optimiser=optimiser)
    checkpoints = tf.train.CheckpointManager(state, checkpoint_folder, max_to_keep=1)
    state.restore(checkpoints.latest_checkpoint)
    losses = {"relief": _cell_loss, "eyes": _glint_loss, "svm": _hinge_loss}
    loss_of = losses.get(design.architecture, _face_loss)

    # AutoGraph would spend seconds rewriting Keras, and nothing here branches on a tensor.
    @tf.function(autograph=False)  # type: ignore[untyped-decorator]
    def learn(features: Any, artificial: Any, is_live: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(network(features, training=True)[..., 0], artificial, is_live)
        optimiser.apply(tape.gradient(loss, network.trainable_variables))
        return loss

    done = int(optimiser.iterations)
    with progress_bar() as bar:
        task = bar.add_task(stage.name, total=stage.steps, completed=done)
        for step in range(done, stage.steps):
            is_late = stage.is_fine_tuning or step >= stage.steps * _PLAIN_SHARE
            # Seeded by the step, so that a resumed run sees the same batches.
            batch = _draw_batch(stage, design, np.random.default_rng([seed, step]), is_late)
            loss = learn(batch.features, batch.artificial, batch.is_live)
            bar.update(task, advance=1, description=f"{stage.name}, loss {float(loss):.3f}")
            if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == stage.steps:
                _save(checkpoints)


def _save(checkpoints: Any) -> None:
    try:
        checkpoints.save()
    except tf.errors.OpError as error:  # as for a full disk
        raise OSError(error.message) from error


def refresh_statistics(network: Any, design: Design, stage: Stage, seed: int) -> None:
    """Replace BatchNorm's running averages, which remember ten batches, with a mean of many."""
    layers = [one for one in network.layers if isinstance(one, keras.layers.BatchNormalization)]
    for layer in layers:
        layer.momentum = 0.0
    variables = [one for layer in layers for one in (layer.moving_mean, layer.moving_variance)]
    observe = tf.function(lambda features: network(features, training=True), autograph=False)
    rng, history = np.random.default_rng([seed, stage.steps]), []
    for _ in range(min(_REFRESH_BATCHES, stage.steps // 10 + 1)):
        observe(_draw_batch(stage, design, rng, True).features)
        history.append([variable.numpy() for variable in variables])
    for variable, values in zip(variables, zip(*history, strict=True), strict=True):
        variable.assign(np.mean(values, axis=0))


def _face_loss(logits: Any, _artificial: Any, is_live: Any) -> Any:
    return tf.reduce_mean(_cross_entropy(_DOUBT + (1 - 2 * _DOUBT) * is_live, logits))


def _glint_loss(logits: Any, _artificial: Any, is_live: Any) -> Any:
    """Some real eyes show nothing, and must not teach the network to pass without a glint."""
    missed = -tf.math.log(_UNREADABLE_SHARE + (1 - _UNREADABLE_SHARE) * tf.sigmoid(logits))
    errors = is_live * missed + (1 - is_live) * tf.nn.softplus(logits)
    return tf.reduce_mean(errors + 1e-3 * tf.square(tf.maximum(logits, -6)))


def _hinge_loss(logits: Any, _artificial: Any, is_live: Any) -> Any:
    return tf.reduce_mean(tf.nn.relu(1 - (2 * is_live - 1) * logits))


def _cell_loss(logits: Any, artificial: Any, is_live: Any) -> Any:
    """Teach each cell what it lies on, and the weakest cells what the whole burst is."""
    on_skin = tf.cast(artificial < 0.5, tf.float32)
    off_the_edge = tf.cast((artificial < 0.1) | (artificial >= 0.5), tf.float32)
    # A patch is a small part of a face, so its cells count for more.
    cell_weights = off_the_edge * (2 - on_skin)
    cell_loss = tf.reduce_mean(cell_weights * _cross_entropy(on_skin, logits))
    weakest = -tf.math.top_k(-tf.reshape(logits, (logits.shape[0], -1)), WEAKEST_CELLS).values
    return 2 * cell_loss + tf.reduce_mean(_cross_entropy(is_live, tf.reduce_mean(weakest, axis=1)))


def _draw_batch(stage: Stage, design: Design, rng: Generator, is_late: bool) -> Batch:
    size = design.batch // len(stage.pools)
    drawn = [pool.subset(rng.integers(len(pool), size=size)) for pool in stage.pools]
    parts = [(*one.read(), one.is_live.astype(np.float32)) for one in drawn]
    batch = Batch(*map(np.concatenate, zip(*parts, strict=True)))
    return VARIETIES[design.variety](batch, rng, is_late)
