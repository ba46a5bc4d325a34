"""Rows as points, for means and distances: encoded features, scaled to the real table's range."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import feature_name
from pipeline.evaluate.examples import encode

MAX_FEATURES = 6_000
_BLOCK_CELLS = 16_000_000


class Space:
    """Large tables are walked in blocks, so that none is ever held as one matrix."""

    def __init__(self, real: pa.Table) -> None:
        self._names = list(map(feature_name, real.column_names))
        self._encoder = ReleaseEncoder().fit(real.rename_columns(self._names))
        widths = [len(feature.names) for feature in self._encoder.features_]
        self.column_of_feature = np.repeat(np.arange(len(widths)), widths)
        self.width = sum(widths)
        if self.width > MAX_FEATURES:
            raise WardflowError(
                f"The real table has {self.width:,} numbers and categories in all, and the limit "
                f"is {MAX_FEATURES:,}. Leave some columns out with --drop."
            )
        ranges = np.array(
            [(b.min(axis=0), b.max(axis=0)) for b in map(self._raw, self._parts(real))]
        )
        self._low = ranges[:, 0].min(axis=0)
        span = ranges[:, 1].max(axis=0) - self._low
        self._span = np.where(span > 0, span, np.float32(1))

    def points(self, table: pa.Table) -> np.ndarray:
        points = self._raw(table)
        points -= self._low
        points /= self._span
        return points

    def blocks(self, table: pa.Table) -> Iterator[np.ndarray]:
        return map(self.points, self._parts(table))

    def means(self, table: pa.Table) -> np.ndarray:
        sums = [block.sum(axis=0, dtype=np.float64) for block in self.blocks(table)]
        return np.sum(sums, axis=0) / len(table)

    def _raw(self, table: pa.Table) -> np.ndarray:
        return encode(self._encoder, table.rename_columns(self._names))

    def _parts(self, table: pa.Table) -> Iterator[pa.Table]:
        step = _BLOCK_CELLS // self.width
        return (table[start : start + step] for start in range(0, len(table), step))
