"""Near copies: whether the sample lies closer to training patients than to held-out ones."""

import numpy as np
import pyarrow as pa

from pipeline.compute.distances import nearest_neighbours
from pipeline.synthesize.figures import GateCheck
from pipeline.synthesize.gate.membership import check_membership
from pipeline.synthesize.gate.panel import (
    MAX_BALANCED_SCORE,
    Z_SCORE,
    Panel,
    RealRows,
    highest_share_by_chance,
)
from pipeline.synthesize.gate.space import RowSpace

# The whole sample is always searched, so the panel of real rows shrinks as the sample grows.
_PAIRS_PER_ROLE, _MIN_PANEL_ROWS, _MAX_PANEL_ROWS = 1_000_000_000, 2000, 6000
_MAX_MATCHED_ROWS = 10_000
_CELLS_PER_CHUNK = 5_000_000
_CROWD = 30
# Close copies show best at the first share, blurred ones at the last. The worst is reported.
_CLOSEST_SHARES = (0.005, 0.01, 0.02)
# A large table shows up any trifle as more than chance.
_TOLERATED_RATIO = 1.5
_TINY = 1e-3


def check_closeness(real: RealRows, sample: pa.Table, categories: list[str]) -> list[GateCheck]:
    """`sample` holds distinct rows in no meaningful order."""
    panel = real.panel(np.clip(_PAIRS_PER_ROLE // len(sample), _MIN_PANEL_ROWS, _MAX_PANEL_ROWS))
    space = RowSpace(panel.table, categories)
    points = space.points(panel.table)
    distances = np.full(len(points), np.inf)
    chunk_rows = _CELLS_PER_CHUNK // sample.num_columns
    for start in range(0, len(sample), chunk_rows):
        chunk = space.points(sample.slice(start, chunk_rows))
        distances = np.minimum(distances, nearest_neighbours(points, chunk).distances[:, 0])
    # A row in a crowd is close to everything. A match to a row that stands alone gives it away.
    crowd = nearest_neighbours(points, points, _CROWD + 1).distances[:, 1:]
    isolation = np.exp(np.log(crowd + _TINY).mean(axis=1))
    relative = panel.lowest_by_patient((distances + _TINY) / isolation)
    matched = nearest_neighbours(space.points(sample.slice(0, _MAX_MATCHED_ROWS)), points)
    return [
        _check_nearest_patients(panel, panel.patients[matched.indices[:, 0]]),
        _check_closest_percent(panel, relative),
        check_membership("distance", "how close the sample comes to a patient", panel, relative),
    ]


def _check_nearest_patients(panel: Panel, nearest: np.ndarray) -> GateCheck:
    matches = np.bincount(nearest, minlength=len(panel.is_training))
    expected = panel.is_training.mean()
    error = matches.std() / matches.mean() * np.sqrt(expected * (1 - expected) / len(matches))

    def balanced(share: float) -> float:
        return share / expected / (share / expected + (1 - share) / (1 - expected))

    return GateCheck(
        name="closer_to_training",
        description="The share of synthetic rows whose nearest real row is a training patient's "
        "and not a held-out patient's, were the two equally many. 0.5 is ideal.",
        value=balanced(panel.is_training[nearest].mean()),
        limit=max(MAX_BALANCED_SCORE, balanced(min(expected + Z_SCORE * error, 1))),
    )


def _check_closest_percent(panel: Panel, distances: np.ndarray) -> GateCheck:
    """Copying a few patients hardly moves an average or an AUC, but it crowds the closest end."""
    training, held_out = distances[panel.is_training], np.sort(distances[~panel.is_training])
    checks = []
    for share in _CLOSEST_SHARES:
        closer = int(share * len(held_out))
        by_chance = highest_share_by_chance(
            closer, len(held_out), len(training), len(_CLOSEST_SHARES)
        )
        checks.append(
            GateCheck(
                name="closest_percent",
                description="The share of training patients to whom the sample comes as close as "
                f"it does to the closest {share:.1%} of held-out patients. {share} is ideal.",
                value=(training < held_out[closer]).mean(),
                limit=max(by_chance, _TOLERATED_RATIO * share),
            )
        )
    return max(checks, key=lambda check: check.value / check.limit)
