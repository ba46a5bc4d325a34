"""What every generative model offers, and the one-hot arithmetic that they share."""

from abc import ABC, abstractmethod
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.compute.device import threads_for
from pipeline.compute.seeding import seeded
from pipeline.synthesize.encoding.table import Encoded, Layout
from pipeline.synthesize.figures import TrainingFigures

_EDGE = 1e-4
_BLOCK_ROWS = {"cpu": 1024, "cuda": 32_768}


class Batch(NamedTuple):
    """Rows as a model sees them: integer levels, and quantiles between 0 and 1."""

    levels: Tensor
    quantiles: Tensor


class Model(nn.Module, ABC):
    """The levels of all categorical variables lie end to end in *slots*."""

    owners: Tensor
    offsets: Tensor
    shares: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        # A list beside `offsets`, because reading a number from a GPU stalls it.
        self._bounds = list(accumulate(layout.sizes, initial=0))
        sizes = torch.tensor(layout.sizes, dtype=torch.int64)
        shares = torch.tensor([share for shares in layout.shares for share in shares])
        self.register_buffer("owners", torch.repeat_interleave(sizes), persistent=False)
        self.register_buffer("offsets", sizes.cumsum(0) - sizes, persistent=False)
        self.register_buffer("shares", shares, persistent=False)

    @abstractmethod
    def fit(self, train: Encoded, stop: Encoded) -> TrainingFigures:
        """Learn from `train`. `stop` is never learnt from, but may end the training."""

    @abstractmethod
    def generate_block(self, labels: Tensor) -> Batch:
        """One row per label. The labels are zeros if the layout has none."""

    @abstractmethod
    def row_losses(self, batch: Batch) -> Tensor:
        """How badly each row is fitted, as an attacker who held the model would score it."""

    @property
    def device(self) -> torch.device:
        return self.shares.device

    @torch.no_grad()
    def generate(self, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
        levels, quantiles = [], []
        for block in self.in_blocks(labels):
            batch = self.generate_block(block)
            levels.append(batch.levels.to("cpu", torch.int16))
            quantiles.append(batch.quantiles.cpu())
        return torch.cat(levels).numpy(), torch.cat(quantiles).numpy()

    @torch.no_grad()
    def losses(self, rows: Encoded, repeats: int) -> np.ndarray:
        """Each row's mean loss. The noise is the same on every call, so calls are comparable."""
        size = _BLOCK_ROWS[self.device.type]
        picks = np.tile(np.arange(len(rows)), repeats)
        with seeded(0), threads_for(self):
            blocks = [
                self.row_losses(self.batch_of(rows[picks[start : start + size]]))
                for start in range(0, len(picks), size)
            ]
        return torch.cat(blocks).view(repeats, -1).mean(dim=0).cpu().numpy()

    def in_blocks(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.to(self.device).split(_BLOCK_ROWS[self.device.type])

    def batch_of(self, rows: Encoded) -> Batch:
        """Each call draws new quantiles within the ranges, so no exact value is ever learnt."""
        levels, lowest, highest = (
            torch.from_numpy(part).to(self.device)
            for part in (rows.levels, rows.lowest, rows.highest)
        )
        quantiles = torch.lerp(lowest, highest, torch.rand_like(lowest))
        return Batch(levels.long(), quantiles.clamp(_EDGE, 1 - _EDGE))

    def random_batch(self, rows: Encoded, size: int) -> Batch:
        return self.batch_of(rows[torch.randint(len(rows), (size,)).numpy()])

    def draw_labels(self, count: int, shares: list[float] | None = None) -> Tensor:
        """Labels in random order, each class within one row of its share."""
        if self.layout.label is None:
            return torch.zeros(count, dtype=torch.int64)
        edges = torch.tensor(shares or self.layout.shares[self.layout.label]).double().cumsum(0)
        places = (torch.randperm(count) + torch.rand(1, dtype=torch.float64)) / count
        return torch.searchsorted(edges / edges[-1], places, right=True)

    def one_hot(self, levels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        slots = torch.zeros(len(levels), len(self.owners), device=levels.device)
        return slots.scatter_(1, levels + self.offsets, weights)

    def sum_by_variable(self, slots: Tensor) -> Tensor:
        """From one row per slot to one per variable. Rows, because adding them is contiguous."""
        return slots.new_zeros(len(self.offsets), slots.shape[1]).index_add_(0, self.owners, slots)

    def cross_entropy(self, logits: Tensor, levels: Tensor) -> Tensor:
        """One row per variable, from logits with one row per slot."""
        logits = logits.clamp(-30, 30)
        true_logits = logits.gather(0, (levels + self.offsets).T)
        return self.sum_by_variable(logits.exp()).log() - true_logits

    def slots_of(self, variable: int) -> slice:
        return slice(self._bounds[variable], self._bounds[variable + 1])


def draw_levels(chances: Tensor) -> Tensor:
    """One level per column of `chances`, which has a row per level and need not sum to one."""
    running = chances.cumsum(dim=0)
    return (running[:-1] <= torch.rand_like(running[-1]) * running[-1]).sum(dim=0)
