"""Training that watches held-out patients and stops before the model memorizes."""

import copy
import logging

import numpy as np
import torch

from pipeline.synthesize.encoding.table import Encoded
from pipeline.synthesize.figures import Checkpoint, TrainingFigures
from pipeline.synthesize.models.base import Model
from pipeline.synthesize.models.recipe import Recipe

log = logging.getLogger(__name__)

_CHECKPOINTS = 20
_WATCHED_ROWS, _LOSSES_PER_CHECKPOINT = 2000, 4000
# In standard deviations of a row's loss. A membership test scores an AUC of about 0.54 here.
_MAX_GAP = 0.15
_PATIENCE = 6


def train_until_memorizing(
    model: Model, recipe: Recipe, train: Encoded, stop: Encoded
) -> TrainingFigures:
    """Leave in `model` the averaged weights that did best on `stop` before the gap opened."""
    learner = copy.deepcopy(model)
    optimizer = torch.optim.AdamW(
        learner.parameters(), betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
    )
    watch = _Watch(model, train, stop)
    steps = recipe.training_steps
    averaged, current = list(model.parameters()), list(learner.parameters())
    for step in range(1, steps + 1):
        warming, cooling = step / 30, 2 * (1 - (step - 1) / steps)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(warming, 1, cooling)
        optimizer.zero_grad()
        learner.row_losses(learner.random_batch(train, recipe.batch_rows)).mean().backward()
        optimizer.step()
        with torch.no_grad():
            for average, weights in zip(averaged, current, strict=True):
                average.lerp_(weights, 10 / (step + 9))
        if step * _CHECKPOINTS % steps < _CHECKPOINTS:
            watch.record(step, steps)
            if watch.figures.stop_reason != "finished":
                break
    model.load_state_dict(watch.best_weights)
    return watch.figures


class _Watch:
    """Compares the loss on training rows with the loss on held-out rows."""

    def __init__(self, model: Model, train: Encoded, stop: Encoded) -> None:
        self.model = model
        self.parts = [
            rows[torch.randperm(len(rows))[:_WATCHED_ROWS].numpy()] for rows in (train, stop)
        ]
        self.best_weights = copy.deepcopy(model.state_dict())
        self.figures = TrainingFigures(steps=0, kept_step=0)
        training, holdout = self._losses()
        self.best_loss, self.since_best = holdout.mean(), 0
        # An untrained model's gap is only the luck of the split.
        self.lucky_gap = holdout.mean() - training.mean()

    def record(self, step: int, steps: int) -> None:
        training, holdout = self._losses()
        point = Checkpoint(step=step, training_loss=training.mean(), holdout_loss=holdout.mean())
        log.info("Training step %d of %d, held-out loss %.3f", step, steps, point.holdout_loss)
        gap = holdout.mean() - training.mean() - self.lucky_gap
        changes: dict[str, object] = {"steps": step, "history": [*self.figures.history, point]}
        self.since_best += 1
        if gap > _MAX_GAP * training.std():
            changes["stop_reason"] = "memorizing"
        elif point.holdout_loss < self.best_loss:
            self.best_weights = copy.deepcopy(self.model.state_dict())
            self.best_loss, self.since_best = point.holdout_loss, 0
            changes["kept_step"] = step
        elif self.since_best >= _PATIENCE:
            changes["stop_reason"] = "no longer improving"
        self.figures = self.figures.model_copy(update=changes)

    def _losses(self) -> list[np.ndarray]:
        return [self.model.losses(rows, _LOSSES_PER_CHECKPOINT // len(rows)) for rows in self.parts]
