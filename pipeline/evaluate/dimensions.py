"""Dimension-wise prediction: can each column be told from the others as well as in real rows?"""

import numpy as np
import torch
from torch.nn import functional

from pipeline.compute.device import best_device

_MAX_ITERATIONS = 40


class ColumnPrediction:
    """One yes-or-no question for each column that varies, answered by logistic regression (C = 1).

    A number asks whether it is above the real median, a flag whether it has its rarer value, and a
    category the same of its most evenly split value.
    """

    def __init__(
        self, real: np.ndarray, holdout: np.ndarray, column_of_feature: np.ndarray
    ) -> None:
        medians = np.median(real, axis=0)
        above, below = (real > medians).mean(axis=0), (real < medians).mean(axis=0)
        shares = np.where(above > 0, above, below)
        by_share = np.lexsort((-shares, column_of_feature))
        asked = by_share[np.unique(column_of_feature[by_share], return_index=True)[1]]
        self._asked = asked[shares[asked] > 0]
        self._medians = medians[self._asked]
        self._sides = np.where(above[self._asked] > 0, 1, -1).astype(np.float32)
        self._usable = column_of_feature[:, None] != column_of_feature[self._asked]
        self._holdout = holdout

    def answers(self, points: np.ndarray) -> np.ndarray:
        return (points[:, self._asked] - self._medians) * self._sides > 0

    def f1_scores(self, train: np.ndarray) -> np.ndarray:
        """Each question's F1 on the holdout, from models that learnt from `train`."""
        if not len(self._asked):
            return np.zeros(0)
        centre = train.mean(axis=0)
        weights, intercepts = _fit_all(train - centre, self.answers(train), self._usable)
        flagged = (self._holdout - centre) @ weights + intercepts > 0
        truth = self.answers(self._holdout)
        return 2 * (flagged & truth).sum(axis=0) / np.maximum(flagged.sum(0) + truth.sum(0), 1)


def _fit_all(
    centred: np.ndarray, answers: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """All the regressions as one matrix, so that a thousand columns take seconds."""
    device = best_device()
    x, y, mask = (torch.from_numpy(a).to(device).float() for a in (centred, answers, usable))
    rate = (y.sum(dim=0) + 0.5) / (len(y) + 1)
    # Each weight is searched in units of its own curvature, which saves most of the iterations.
    bend = rate * (1 - rate)
    units = torch.cat(
        [mask / (x.square().sum(dim=0)[:, None] * bend + 1).sqrt(), (len(y) * bend)[None] ** -0.5]
    )
    position = torch.zeros_like(units, requires_grad=True)

    def unpack() -> tuple[torch.Tensor, torch.Tensor]:
        scaled = position * units
        return scaled[:-1], scaled[-1] + rate.logit()

    def objective() -> torch.Tensor:
        position.grad = None
        weights, intercepts = unpack()
        losses = functional.binary_cross_entropy_with_logits(
            torch.addmm(intercepts, x, weights), y, reduction="none"
        )
        loss = losses.sum(dim=0).double().sum() + weights.square().sum() / 2
        loss.backward()
        return loss

    torch.optim.LBFGS(
        [position],
        max_iter=_MAX_ITERATIONS,
        history_size=8,
        tolerance_change=1e-4,
        line_search_fn="strong_wolfe",
    ).step(objective)
    weights, intercepts = unpack()
    return weights.detach().cpu().numpy(), intercepts.detach().cpu().numpy()
