"""TabDDPM's settings, which follow from the table's size so that nobody has to tune them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.synthesize.encoding.table import Layout


@dataclass(frozen=True)
class Recipe:
    width: int
    batch_rows: int
    training_steps: int
    sampling_steps: int
    calibration_rows: int
    depth: int = 2
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    ordered_share: float = 0.5
    numeric_weight: float = 1.0
    stops_early: bool = True

    @classmethod
    def for_table(cls, layout: Layout) -> Self:
        rows, slots = layout.training_rows, sum(layout.sizes) + layout.numeric_count
        width = 96 if slots <= 64 else 160 if slots <= 400 else 256
        batch_rows = 256 if rows < 10_000 else 512
        return cls(
            width=width,
            batch_rows=batch_rows,
            training_steps=int(np.clip(120 * rows // batch_rows, 400, 6000)),
            sampling_steps=int(np.clip(len(layout.sizes), 12, 128)),
            calibration_rows=int(np.clip(8 * rows, 8192, 65_536)),
        )
