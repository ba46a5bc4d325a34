"""TabDDPM's settings, which follow from the table's size so that nobody has to tune them."""

from dataclasses import dataclass
from typing import Self

from pipeline.synthesize.encoding.table import Layout


@dataclass(frozen=True)
class Recipe:
    width: int
    batch_rows: int
    training_steps: int
    sampling_steps: int
    calibration_rows: int
    learning_rate: float = 4e-3
    weight_decay: float = 0.2

    @classmethod
    def for_table(cls, layout: Layout) -> Self:
        rows, slots = layout.training_rows, sum(layout.sizes) + layout.numeric_count
        variables = len(layout.sizes) + layout.numeric_count
        is_large = rows * variables >= 300_000
        useful_steps = 2500 + rows * variables // 100
        affordable_steps = min(max(4_500_000 // slots, 2000), 8000)
        return cls(
            width=256 if slots > 400 else 176 if is_large else 96,
            batch_rows=512 if is_large else 256,
            training_steps=max(500, min(rows, useful_steps, affordable_steps)),
            sampling_steps=min(max(len(layout.sizes), 12), 128),
            calibration_rows=min(max(8 * rows, 8192), 65_536),
        )
