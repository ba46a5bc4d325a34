"""The utility and augmentation experiments of a comparison, bounded in size, or why not."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pipeline.evaluate.augmentation import Augmented, augment
from pipeline.evaluate.columns import sample_rows
from pipeline.evaluate.outcome import CannotScoreError, Outcome
from pipeline.evaluate.utility import Utility, utility

log = logging.getLogger(__name__)

_CELLS, _MIN_ROWS, _MAX_ROWS = 4_000_000, 2_000, 20_000
# Samples grow, by this factor at most, until they should hold so many rows of a rare class.
_MOST_GROWTH, _RARE_ROWS = 5, 100


class Usefulness:
    """A target that cannot be scored gives no figures and a note; the comparison goes on."""

    def __init__(
        self,
        real: pa.Table,
        holdout: pa.Table,
        target: str | None,
        positive: str | None,
        width: int,
        seeds: Sequence[int],
    ) -> None:
        self._seeds = seeds
        self._limit = int(np.clip(_CELLS // width, _MIN_ROWS, _MAX_ROWS))
        self.of_real: Utility | None = None
        self.outcome: Outcome | None = None
        self.notes: list[str] = []
        if target is None:
            self.notes.append("Utility and augmentation need a target. Name one with --target.")
            return
        try:
            outcome = Outcome.of(real, target, positive)
            wanted = _RARE_ROWS * len(real) // min(_class_sizes(outcome, real))
            self._limit = int(np.clip(wanted, self._limit, _MOST_GROWTH * self._limit))
            self._real = self._scorable(outcome, real, "real rows")
            self._test = self._scorable(outcome, holdout, "holdout rows")
        except CannotScoreError as reason:
            self.notes.append(f"Utility and augmentation were left out. {reason}")
            return
        self.outcome = outcome
        if max(len(real), len(holdout)) > self._limit:
            self.notes.append(f"Classifiers use samples of at most {self._limit:,} rows a table.")
        self.of_real = self.of(self._real, "the real table")

    def of(self, table: pa.Table, name: str) -> Utility | None:
        if self.outcome is None:
            return None
        train, target = self._sample(table), self.outcome.column
        sizes = _class_sizes(self.outcome, train)
        if not any(sizes):
            self.notes.append(f"{name} has no values of the target, so it has no utility scores.")
            return None
        if not all(sizes):
            self.notes.append(f"{name} holds only one class, so models trained on it are constant.")
        log.info("Training seven classifiers on %s", name)
        return utility(train, self._test, target, positive=self.outcome.positive, seeds=self._seeds)

    def augmented_by(self, table: pa.Table, name: str) -> list[Augmented]:
        if not (self.outcome and self.of_real and all(_class_sizes(self.outcome, table))):
            return []
        log.info("Adding rows of %s to the real ones", name)
        steps = augment(self._real, table, self._test, self.outcome, self._seeds)
        return [Augmented(share=0, mean=self.of_real.mean), *steps]

    def _scorable(self, outcome: Outcome, table: pa.Table, counted: str) -> pa.Table:
        sample = self._sample(table)
        counted += f" in a sample of {len(sample):,}" * (len(sample) < len(table))
        outcome.require_enough(*_class_sizes(outcome, sample), counted=counted)
        return sample

    def _sample(self, table: pa.Table) -> pa.Table:
        return sample_rows(table, self._limit, self._seeds[0])


def _class_sizes(outcome: Outcome, table: pa.Table) -> tuple[int, int]:
    labels = outcome.labels(table)
    return int(np.sum(labels == 1)), int(np.sum(labels == 0))
