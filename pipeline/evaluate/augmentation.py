"""Do models improve when class-balanced synthetic rows join the real ones?"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.evaluate.outcome import Outcome
from pipeline.evaluate.utility import Metrics, utility

SHARES = (0.25, 0.5, 0.75, 1.0)


class Augmented(BaseModel):
    share: float  # synthetic rows added, over the real rows
    mean: Metrics  # over the seven classifiers
    reused_rows: bool = False  # a class had too few synthetic rows, so some were added twice


def augment(
    real: pa.Table,
    synthetic: pa.Table,
    test: pa.Table,
    outcome: Outcome,
    seeds: Sequence[int],
    shares: Sequence[float] = SHARES,
) -> list[Augmented]:
    """Each step holds the rows of the step before. `synthetic` has rows of both classes."""
    random = np.random.default_rng(seeds[0])
    labels = outcome.labels(synthetic)
    classes = [random.permutation(np.flatnonzero(labels == label)) for label in (0, 1)]
    steps = []
    for share in shares:
        each = round(share * len(real) / 2)
        added = synthetic.take(np.concatenate([np.resize(rows, each) for rows in classes]))
        train = pa.concat_tables([real, added], promote_options="permissive")
        found = utility(train, test, outcome.column, positive=outcome.positive, seeds=seeds)
        reused = each > min(map(len, classes))
        steps.append(Augmented(share=share, mean=found.mean, reused_rows=reused))
    return steps
