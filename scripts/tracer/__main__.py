"""Train the in vivo tracer from the images in PLAQUE_TEST_DATA, and write its weights.

python -m scripts.tracer [--out FILE]
"""

import argparse
import copy
import os
import time
import warnings
from collections import deque
from importlib.resources import files
from itertools import cycle, pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from napari_plaque.vessel.tracing.network import INPUT_CHANNELS, PATCH, WEIGHTS
from scripts.tracer.backgrounds import load_backgrounds
from scripts.tracer.examples import example
from scripts.tracer.scenes import drawn_scene, phantom_scene

SEED, BATCH = 0, 16
STEPS, FINISHING_STEPS = 24_000, 3_000
WIDTHS = (16, 32, 56, 80)
PHANTOM_SHARE = 0.25


def convolution(inputs, outputs, stride=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        pairs = list(pairwise(WIDTHS))
        self.first = convolution(INPUT_CHANNELS, WIDTHS[0])
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, 2), convolution(coarse, coarse))
            for fine, coarse in pairs
        )
        widest = WIDTHS[-1]
        self.bottom = nn.Sequential(convolution(widest, widest), convolution(widest, widest))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs[::-1])
        self.up = nn.ModuleList(convolution(fine, fine) for fine, _ in pairs[::-1])
        self.last = nn.Conv2d(WIDTHS[0], 3, 3, padding=1)
        # Most of a patch is background.
        self.last.bias.data = torch.tensor([3.0, 0.0, 0.0])

    def forward(self, channels):
        levels = [self.first(channels)]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        features = features + self.bottom(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return self.last(features)


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalized steps. PyTorch's own takes no convolutions."""

    def __init__(self, weights, lr):
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                step = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
                step /= step.norm() + 1e-9
                for _ in range(4):
                    gram = step @ step.T
                    step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
                weight.mul_(1 - 0.03 * group["lr"]).sub_(step.view(weight.shape), alpha=group["lr"])


def loss_of(logits, labels):
    """Scored between the pixels too, since outlines are read off the interpolated logits."""
    logs = functional.interpolate(
        logits.contiguous(), scale_factor=2.0, mode="bilinear"
    ).log_softmax(1)
    size = (labels > 0).sum((1, 2)).clamp(min=600).float()
    errors = functional.nll_loss(logs, labels, reduction="none").sum((1, 2))
    return (errors / (1000 * size).sqrt()).mean()


def batches(rng, backgrounds, bright_fat_share=0.0, anatomies=("plaque",)):
    """Fresh scenes keep replacing the oldest, so that none is learned by heart."""

    def draw():
        return drawn_scene(rng, backgrounds, bright_fat_share and rng.random() < bright_fat_share)

    anatomy = cycle(anatomies)
    drawn = deque((draw() for _ in range(200)), 2500)
    phantoms = [phantom_scene(rng, next(anatomy)) for _ in range(8)]
    while True:
        if rng.random() < 0.5:
            drawn.append(draw())
        if rng.random() < 0.035:
            phantoms.append(phantom_scene(rng, next(anatomy)))
        examples = []
        while len(examples) < BATCH:
            if rng.random() < PHANTOM_SHARE:
                scene = phantoms[rng.integers(len(phantoms))]
                # Only T1 lies exactly where the labels do.
                contrasts = [0, *rng.permutation(5)[: rng.choice([0, 0, 0, 1, 3, 5, 5])] + 1]
            else:
                scene = drawn[rng.integers(len(drawn))]
                contrasts = list(rng.permutation(len(scene.images)))
            if made := example(rng, scene, contrasts):
                examples.append(made)
        channels, labels = (
            torch.from_numpy(np.stack(each)) for each in zip(*examples, strict=True)
        )
        yield channels.contiguous(memory_format=torch.channels_last), labels.long()


def export(network, path):
    with warnings.catch_warnings(action="ignore"):
        patch = torch.zeros(1, INPUT_CHANNELS, PATCH, PATCH)
        torch.onnx.export(
            copy.deepcopy(network).eval(), (patch,), path, opset_version=13, dynamo=False
        )


def fit(network, optimizers, source, steps, out):
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / 100, 1, 0.01 + (1 - step / steps) / 0.75)
        )
        for each in optimizers
    ]
    losses, start = deque(maxlen=250), time.perf_counter()
    for step in range(1, steps + 1):
        channels, labels = next(source)
        loss = loss_of(network(channels), labels)
        network.zero_grad()
        loss.backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        losses.append(loss.item())
        if step % losses.maxlen == 0 or step == steps:
            seconds = time.perf_counter() - start
            print(f"step {step}: loss {np.mean(losses):.4f}, {seconds:.0f} s", flush=True)
    export(network, out)


def train(network, backgrounds, out):
    inner = [each for each in network.parameters() if each.ndim == 4][:-1]
    rest = [each for each in network.parameters() if all(each is not other for other in inner)]
    optimizers = [Muon(inner, 0.012), torch.optim.Adam(rest, 0.004)]
    fit(network, optimizers, batches(np.random.default_rng(SEED), backgrounds), STEPS, out)


def fold_batch_norms(network):
    for block in network.eval().modules():
        if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()


def finish(network, backgrounds, out):
    """Small steps with more bright fat and more healthy necks, whose walls come out too thick."""
    anatomies = ("plaque", "healthy", "varied")
    source = batches(np.random.default_rng(SEED + 1), backgrounds, 0.35, anatomies)
    fit(network, [torch.optim.Adam(network.parameters(), 1e-4)], source, FINISHING_STEPS, out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=files("napari_plaque.vessel.tracing") / WEIGHTS)
    out = parser.parse_args().out
    # One thread, so that the sums and with them the weights repeat.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    torch.manual_seed(SEED)
    backgrounds = load_backgrounds(Path(os.environ["PLAQUE_TEST_DATA"]))
    network = UNet().to(memory_format=torch.channels_last)
    train(network, backgrounds, out)
    fold_batch_norms(network)
    finish(network, backgrounds, out)


if __name__ == "__main__":
    main()
