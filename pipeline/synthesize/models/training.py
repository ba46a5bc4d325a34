"""Training that watches held-out patients and stops before the model memorizes."""

import copy
import logging
import math

import numpy as np
import torch

from pipeline.synthesize.encoding.table import Encoded
from pipeline.synthesize.figures import Checkpoint, TrainingFigures
from pipeline.synthesize.models.base import Model
from pipeline.synthesize.models.recipe import Recipe

log = logging.getLogger(__name__)

_CHECKPOINTS = 20
_WATCHED_ROWS, _LOSSES_PER_CHECKPOINT = 2000, 4000
_SPREAD_ROWS, _SPREAD_REPEATS = 100, 25
# In standard deviations of a row's loss. A membership test scores an AUC of about 0.54 here.
_MAX_GAP = 0.15
# Each is divided by the root of the rows, as the strength of a chance relation is.
_LASSOS = (0, 0.01, 0.025)
_PATIENCE = 0.3  # of all steps


def train_until_memorizing(
    model: Model, recipe: Recipe, train: Encoded, stop: Encoded
) -> TrainingFigures:
    """Leave in `model` the averaged weights that did best on `stop` before the gap opened.

    If it opens early, start again under a lasso penalty, which lets only strong relations through.
    """
    watched = [rows[torch.randperm(len(rows))[:_WATCHED_ROWS].numpy()] for rows in (train, stop)]
    attempts = []
    for lasso in _LASSOS:
        watch = _Watch(copy.deepcopy(model), watched)
        _train(watch, recipe, train, lasso / math.sqrt(len(train)))
        attempts.append(watch)
        figures = watch.figures
        if figures.stop_reason != "memorizing" or figures.steps > recipe.training_steps / 2:
            break
    best = min(attempts, key=lambda watch: watch.best_loss)
    model.load_state_dict(best.best_weights)
    return best.figures


def _train(watch: "_Watch", recipe: Recipe, train: Encoded, lasso: float) -> None:
    """The watched model is a running average of the one that learns."""
    learner = copy.deepcopy(watch.model)
    optimizer = torch.optim.AdamW(
        learner.parameters(), betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
    )
    steps = recipe.training_steps
    # Closer together at first, because a table with many categories is memorized early.
    checkpoints = np.ceil(steps * np.linspace(0, 1, _CHECKPOINTS + 1) ** 2)
    averaged, current = list(watch.model.parameters()), list(learner.parameters())
    penalized = [weights for weights in current if lasso and weights.dim() == 2]
    for step in range(1, steps + 1):
        warming, cooling = step / 30, 2 * (1 - (step - 1) / steps)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(warming, 1, cooling)
        optimizer.zero_grad()
        loss = learner.row_losses(learner.random_batch(train, recipe.batch_rows)).mean()
        (loss + lasso * sum(weights.abs().sum() for weights in penalized)).backward()
        optimizer.step()
        with torch.no_grad():
            for average, weights in zip(averaged, current, strict=True):
                average.lerp_(weights, 10 / (step + 9))
        if step in checkpoints:
            watch.record(step, steps)
            if watch.figures.stop_reason != "finished":
                return


class _Watch:
    """Compares the loss on training rows with the loss on held-out rows."""

    def __init__(self, model: Model, parts: list[Encoded]) -> None:
        self.model, self.parts = model, parts
        self.best_weights = copy.deepcopy(model.state_dict())
        self.figures = TrainingFigures(steps=0, kept_step=0)
        self.untrained = self._losses()
        self.best_loss = self.untrained[1].mean()

    def record(self, step: int, steps: int) -> None:
        training, holdout = self._losses()
        point = Checkpoint(step=step, training_loss=training.mean(), holdout_loss=holdout.mean())
        log.info("Training step %d of %d, held-out loss %.3f", step, steps, point.holdout_loss)
        changes: dict[str, object] = {"steps": step, "history": [*self.figures.history, point]}
        if self._gap(training, holdout) > _MAX_GAP * self._spread():
            changes["stop_reason"] = "memorizing"
        elif point.holdout_loss < self.best_loss:
            self.best_weights = copy.deepcopy(self.model.state_dict())
            self.best_loss = point.holdout_loss
            changes["kept_step"] = step
        elif step - self.figures.kept_step >= _PATIENCE * steps:
            changes["stop_reason"] = "no longer improving"
        self.figures = self.figures.model_copy(update=changes)

    def _gap(self, training: np.ndarray, holdout: np.ndarray) -> float:
        """How much more training rows have gained than held-out ones, less a standard error.

        Gains, because an untrained model's gap is only the luck of the split.
        """
        trained_gains, held_out_gains = self.untrained[0] - training, self.untrained[1] - holdout
        error = held_out_gains.std() / np.sqrt(len(holdout))
        return float(trained_gains.mean() - held_out_gains.mean() - error)

    def _spread(self) -> float:
        """How much rows' losses differ once the noise is averaged out, as an attacker would."""
        return float(self.model.losses(self.parts[0][:_SPREAD_ROWS], _SPREAD_REPEATS).std())

    def _losses(self) -> list[np.ndarray]:
        return [self.model.losses(rows, _LOSSES_PER_CHECKPOINT // len(rows)) for rows in self.parts]
