"""Paper B's privacy measures, each beside what real strangers or blind guessing would score."""

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.compute.distances import nearest_neighbours
from pipeline.evaluate.columns import row_codes, sample_rows
from pipeline.evaluate.metrics import Estimate, Scored
from pipeline.evaluate.space import Space

MAX_QUERIES = 5_000


class Closeness(BaseModel):
    """How near a table's rows lie to the real ones."""

    dcr: float  # the median distance to the closest real row
    dcr_5th_percentile: float
    copies: float  # the share of rows equal to a real row in every column


class Membership(BaseModel):
    """An attacker claims that a person was trained on when a synthetic row lies near them."""

    mir: float  # F1, at the distance that suits the attacker best
    mir_by_chance: float  # F1 of claiming everyone
    auc: Estimate  # 0.5 is chance, whatever the sizes of the two tables


def closeness(space: Space, real: pa.Table, other: pa.Table, seed: int) -> Closeness:
    distances = _closest(space, space.points(sample_rows(other, MAX_QUERIES, seed)), real)
    real_rows, other_rows = np.split(row_codes(real, other), [len(real)])
    return Closeness(
        dcr=np.median(distances),
        dcr_5th_percentile=np.quantile(distances, 0.05),
        copies=np.isin(other_rows, real_rows).mean(),
    )


def membership(
    space: Space, real: pa.Table, holdout: pa.Table, synthetic: pa.Table, seed: int
) -> Membership:
    sides = [space.points(sample_rows(rows, MAX_QUERIES // 2, seed)) for rows in (real, holdout)]
    distances = _closest(space, np.concatenate(sides), synthetic)
    is_member = np.repeat([1, 0], [len(side) for side in sides])
    weights = np.where(is_member, len(real) / len(sides[0]), len(holdout) / len(sides[1]))
    _, ranks = np.unique(distances, return_inverse=True)
    hits, claims = (np.bincount(ranks, rows).cumsum() for rows in (weights * is_member, weights))
    f1 = 2 * hits / (claims + len(real))
    auc = Scored.of(-distances, is_member).auc_estimate()
    return Membership(mir=f1.max(), mir_by_chance=f1[-1], auc=auc)


def _closest(space: Space, queries: np.ndarray, references: pa.Table) -> np.ndarray:
    by_block = [nearest_neighbours(queries, b).distances[:, 0] for b in space.blocks(references)]
    return np.min(by_block, axis=0)
