"""What a classifier learns from: feature rows, each with a count of positives and of negatives."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.anonymize.encoder import ReleaseEncoder

_BLOCK_CELLS = 16_000_000
_LARGEST = 1e18  # its square still fits a float32


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray) -> "Examples":
        return cls(features, (labels == 1) * 1.0, (labels == 0) * 1.0)

    @property
    def counts(self) -> np.ndarray:
        return self.positives + self.negatives

    def weighted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Features, labels and weights. A row seen with both labels appears twice."""
        both = np.column_stack([self.negatives, self.positives])
        rows, labels = np.nonzero(both)
        return self.features[rows], labels, both[rows, labels]

    def standardized(self, test: np.ndarray) -> tuple["Examples", np.ndarray]:
        """These examples and the test rows, scaled by the examples alone."""
        shares = self.counts / self.counts.sum()
        mean = np.einsum("r,rf->f", shares, self.features).astype(np.float32)
        centred = self.features - mean
        spread = np.sqrt(np.einsum("r,rf,rf->f", shares, centred, centred)).astype(np.float32)
        # A feature that never varies in training teaches nothing, whatever it holds in the test.
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(centred, axis=0) > 0)
        centred *= scale
        return Examples(centred, self.positives, self.negatives), (test - mean) * scale


def encode(encoder: ReleaseEncoder, table: pa.Table) -> np.ndarray:
    """float32 features, made a block at a time so that wide tables are never held as float64."""
    features = np.empty((len(table), len(encoder.get_feature_names_out())), np.float32)
    step = max(1, _BLOCK_CELLS // features.shape[1])
    for start in range(0, len(table), step):
        block = encoder.transform(table[start : start + step])
        features[start : start + step] = np.clip(block, -_LARGEST, _LARGEST, out=block)
    return features
