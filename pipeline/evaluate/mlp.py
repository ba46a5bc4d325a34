"""A small multilayer perceptron in PyTorch, trained and applied a block at a time."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.optim.adamw import adamw

from pipeline.compute.device import best_device
from pipeline.evaluate.examples import Examples

HIDDEN = 64
BATCH = 256
EPOCHS = 30
MIN_STEPS, MAX_STEPS = 100, 400
_SCORING_BLOCK = 16_384
_ADAMW: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.1,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


def mlp(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    """Rows are drawn by their counts and taught their share of positives, which has the same
    expected gradient as drawing from the repeated rows."""
    device, counts = best_device(), train.counts
    random = np.random.default_rng(seed)
    steps = int(np.clip(EPOCHS * counts.sum() / BATCH, MIN_STEPS, MAX_STEPS))
    batches = random.choice(len(counts), (steps, BATCH), p=counts / counts.sum())
    shares = (train.positives / counts).astype(np.float32)
    weights = _initial_weights(train, random, device)
    # The optimizer's class would spend more time on its hooks than so small a network on its sums.
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    taken = [torch.zeros((), device=device) for _ in weights]
    for step, rows in enumerate(batches):
        logits = _logits(weights, torch.from_numpy(train.features[rows]).to(device))
        wanted = torch.from_numpy(shares[rows]).to(device)
        loss = functional.binary_cross_entropy_with_logits(logits, wanted)
        gradients = list(torch.autograd.grad(loss, weights))
        with torch.no_grad():
            rate = 0.01 * (1 - step / steps)
            adamw(weights, gradients, means, squares, [], taken, lr=rate, **_ADAMW)
    with torch.no_grad():
        blocks = torch.from_numpy(test).split(_SCORING_BLOCK)
        scores = [_logits(weights, block.to(device)).double().sigmoid().cpu() for block in blocks]
    return torch.cat(scores).numpy()


def _initial_weights(
    train: Examples, random: np.random.Generator, device: torch.device
) -> list[torch.Tensor]:
    """Drawn from our own generator, so that PyTorch's global seed is neither used nor moved."""
    width = train.features.shape[1]
    arrays = (
        random.uniform(-1, 1, (HIDDEN, width)) / np.sqrt(width),
        random.uniform(-1, 1, HIDDEN) / np.sqrt(width),
        random.uniform(-1, 1, (1, HIDDEN)) / np.sqrt(HIDDEN),
        [np.log(train.positives.sum() / train.negatives.sum())],
    )
    return [
        torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True)
        for array in arrays
    ]


def _logits(weights: list[torch.Tensor], features: torch.Tensor) -> torch.Tensor:
    hidden = functional.linear(features, *weights[:2]).relu()
    return functional.linear(hidden, *weights[2:]).squeeze(1)
