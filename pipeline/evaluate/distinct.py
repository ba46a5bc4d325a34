"""A table as its distinct rows, with counts by fold and class, which is all a model needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.evaluate.columns import representatives, row_codes
from pipeline.evaluate.examples import Examples, encode


@dataclass(frozen=True)
class Split:
    """One fold held out. The encoder has seen the training rows only."""

    encoder: ReleaseEncoder
    train: Examples
    test: Examples
    tested: np.ndarray  # which of the distinct rows `test` holds


@dataclass(frozen=True)
class DistinctRows:
    rows: pa.Table
    of_row: np.ndarray  # each source row's place in `rows`

    @classmethod
    def of(cls, features: pa.Table) -> "DistinctRows":
        ids = row_codes(features)
        return cls(features.take(representatives(ids)), ids)

    def tally(self, labels: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """Positives and negatives of each distinct row, given how often each source row counts."""
        size = len(self.rows)
        return np.array([np.bincount(self.of_row, copies * (labels == c), size) for c in (1, 0)])

    def learn(self, tally: np.ndarray, blank: ReleaseEncoder) -> tuple[ReleaseEncoder, Examples]:
        """An encoder fitted on the rows that the tally counts, and those rows as examples."""
        counted = tally.any(axis=0)
        rows = self.rows.filter(counted)
        encoder = clone(blank).fit(rows)
        return encoder, Examples(encode(encoder, rows), *tally[:, counted])

    def splits(
        self, labels: np.ndarray, copies: np.ndarray, blank: ReleaseEncoder
    ) -> Iterator[Split]:
        """`copies` has a column for each fold, saying how often each source row is in it."""
        everything = self.tally(labels, copies.sum(axis=1))
        for in_fold in copies.T:
            held_out = self.tally(labels, in_fold)
            encoder, train = self.learn(everything - held_out, blank)
            tested = np.flatnonzero(held_out.any(axis=0))
            test = Examples(encode(encoder, self.rows.take(tested)), *held_out[:, tested])
            yield Split(encoder, train, test, tested)
