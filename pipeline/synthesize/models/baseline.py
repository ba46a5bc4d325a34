"""What the VAE and the two GANs share: rows as flat vectors, and the paper's training schedule."""

import logging
import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.synthesize.encoding.table import Encoded, Layout
from pipeline.synthesize.models.base import Batch, Model, draw_levels

log = logging.getLogger(__name__)

EPOCHS, BATCH_ROWS = 500, 256
# 500 epochs of a large table would take hours and teach these small networks nothing more.
MAX_STEPS = 5000
# A quantile is decoded to within about this, which weighs numbers against categories in the loss.
_QUANTILE_ERROR = 0.1


class Baseline(Model):
    """A row is its one-hot levels followed by its quantiles. Decoders emit a logit for each."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.row_width = len(self.owners) + layout.numeric_count
        self.classes = 1 if layout.label is None else layout.sizes[layout.label]

    def batches(self, train: Encoded, epochs: int, stage: str) -> Iterator[Batch]:
        steps = self.steps_for(epochs)
        for step in range(1, steps + 1):
            yield self.random_batch(train, BATCH_ROWS)
            if step % 500 == 0:
                log.info("Training the %s, step %d of %d", stage, step, steps)

    def steps_for(self, epochs: int) -> int:
        return min(epochs * math.ceil(self.layout.training_rows / BATCH_ROWS), MAX_STEPS)

    def flatten(self, batch: Batch) -> Tensor:
        return torch.cat([self.one_hot(batch.levels), batch.quantiles], dim=1)

    def labels_of(self, batch: Batch) -> Tensor:
        if self.layout.label is None:
            return batch.levels.new_zeros(len(batch.levels))
        return batch.levels[:, self.layout.label]

    def with_labels(self, vectors: Tensor, labels: Tensor) -> Tensor:
        return torch.cat([vectors, functional.one_hot(labels, self.classes)], dim=1)

    def reconstruction_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        logits, numbers = self._split(outputs)
        errors = (numbers.sigmoid() - batch.quantiles) / _QUANTILE_ERROR
        return self.cross_entropy(logits, batch.levels).sum(dim=0) + errors.square().sum(dim=1) / 2

    def soften(self, outputs: Tensor) -> Tensor:
        """A decoder's outputs as a flat row that gradients can pass through."""
        logits, numbers = self._split(outputs)
        odds = logits.clamp(-30, 30).exp()
        chances = odds / self.sum_by_variable(odds).index_select(0, self.owners)
        return torch.cat([chances.T, numbers.sigmoid()], dim=1)

    def draw_rows(self, outputs: Tensor, labels: Tensor) -> Batch:
        chances, quantiles = self._split(self.soften(outputs))
        levels = labels.new_empty(len(labels), len(self.offsets))
        for variable in range(len(self.offsets)):
            is_label = variable == self.layout.label
            levels[:, variable] = (
                labels if is_label else draw_levels(chances[self.slots_of(variable)])
            )
        return Batch(levels, quantiles)

    def _split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        slots, numbers = outputs.split([len(self.owners), self.layout.numeric_count], dim=1)
        return slots.T.contiguous(), numbers


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step on the optimizer's own parameters only."""
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
