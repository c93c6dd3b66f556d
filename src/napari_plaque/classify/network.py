"""A small neural network with one hidden layer, in plain arrays."""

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
