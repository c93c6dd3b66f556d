"""A small neural network in plain arrays, and the corrections that make its scores honest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress

HIDDEN = 64
RATE = 0.01
WARM_UP_STEPS = 30
# A label that the network finds less likely than this is taken as misplaced, and barely counts.
OUTLIER_PROBABILITY = 0.03
FACTORS = np.geomspace(0.3, 1.5, 22)
_ROUNDS = 25
_LARGEST_OFFSET = 3.0
# Scores multiplied by this choose nearly as the largest one does, and still vary smoothly.
_DECISIVE = 8.0


class Network(NamedTuple):
    """`direct` passes the inputs straight to the scores, beside the hidden layer."""

    inner: Floats
    inner_bias: Floats
    outer: Floats
    direct: Floats
    bias: Floats

    def hidden(self, inputs: Floats) -> Floats:
        found = inputs @ self.inner
        found += self.inner_bias
        return np.asarray(np.maximum(found, 0, out=found))

    def scores(self, inputs: Floats, hidden: Floats | None = None) -> Floats:
        hidden = self.hidden(inputs) if hidden is None else hidden
        return np.asarray(hidden @ self.outer + inputs @ self.direct + self.bias)

    def rescaled(self, factor: float, offsets: Floats) -> "Network":
        """The network whose scores are `factor` × these + `offsets`."""
        scaled = (self.outer * factor, self.direct * factor, self.bias * factor + offsets)
        return Network(self.inner, self.inner_bias, *(part.astype(np.float32) for part in scaled))


def train_network(
    draw: Callable[[], tuple[Floats, Array]],
    classes: int,
    steps: int,
    decay: float,
    progress: Progress,
) -> Network:
    """Adam with decoupled weight decay, on the batches of inputs and classes that `draw` gives."""
    width = draw()[0].shape[1]
    first = np.random.default_rng(0).standard_normal((width, HIDDEN)) / np.sqrt(width)
    shapes = HIDDEN, (HIDDEN, classes), (width, classes), classes
    network = Network(first.astype(np.float32), *(np.zeros(each, np.float32) for each in shapes))
    moments = [np.zeros((2, *part.shape), np.float32) for part in network]
    for step in range(1, steps + 1):
        if step % 50 == 0:
            progress.report(step / steps)
        rate = RATE * min(step / WARM_UP_STEPS, 1 - step / steps)
        gradients = _gradients(network, *draw())
        for part, gradient, (mean, square) in zip(network, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square + 1e-20)
            if part.ndim > 1:
                part *= 1 - rate * decay
            part -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return network


def _gradients(network: Network, inputs: Floats, classes: Array) -> Network:
    hidden = network.hidden(inputs)
    errors = softmax(network.scores(inputs, hidden), axis=1)
    own = np.arange(len(classes)), classes
    trust = errors[own] / (errors[own] + OUTLIER_PROBABILITY)
    errors[own] -= 1
    errors *= trust[:, None] / len(classes)
    back = (errors @ network.outer.T) * (hidden > 0)
    return Network(
        inputs.T @ back, back.sum(axis=0), hidden.T @ errors, inputs.T @ errors, errors.sum(axis=0)
    )


def best_factor(scores: Floats, classes: Array, weights: Floats) -> float:
    """The multiple of held-out `scores` whose probabilities have the least Brier score."""
    truth = np.eye(scores.shape[1], dtype=np.float32)[classes].T
    by_class = np.ascontiguousarray(scores.T)
    losses = [
        np.square(softmax(by_class * float(factor), axis=0) - truth).sum(axis=0) @ weights
        for factor in FACTORS
    ]
    return float(FACTORS[np.argmin(losses)])


def share_offsets(scores: Floats, classes: Array, weights: Floats) -> Floats:
    """Added to the scores, these make each class's mean probability equal its true share."""
    return _matching(scores, classes, weights, lambda moved: softmax(moved, axis=0))


def area_offsets(scores: Floats, classes: Array, weights: Floats) -> Floats:
    """Added to the scores, these make each class win as many voxels as it truly has."""
    return _matching(scores, classes, weights, lambda moved: softmax(moved * _DECISIVE, axis=0))


def _matching(
    scores: Floats, classes: Array, weights: Floats, assign: Callable[[Floats], Floats]
) -> Floats:
    by_class = np.ascontiguousarray(scores.T)
    wanted = np.bincount(classes, weights, len(by_class))
    offsets = np.zeros(len(by_class), dtype=np.float32)
    for _ in range(_ROUNDS):
        found = assign(by_class + offsets[:, None]) @ weights
        offsets += 0.6 * np.log(wanted / found).clip(-0.5, 0.5)
    return np.asarray((offsets - offsets[wanted.argmax()]).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET))
