"""Paper B's privacy measures, each beside what real strangers or blind guessing would score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.compute.distances import nearest_neighbours
from pipeline.evaluate.columns import as_text, codes, row_codes, sample_rows
from pipeline.evaluate.folds import sample_two_tables
from pipeline.evaluate.metrics import Z_95, Estimate, Scored
from pipeline.evaluate.space import Space

MAX_QUERIES = 5_000
_NEAREST_SHARE = 0.05
# A leak is named only when it is this large, and too large to be luck.
_LEAKY_AUC, _LEAKY_COPIES, _LEAKY_RATIO = 0.55, 0.005, 1.5
_STANDARD_ERRORS = 2.5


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
    # A few near copies barely move the AUC, but they fill the attacker's surest claims.
    members_among_nearest: float  # the share of training rows that are in the nearest 5% of all
    strangers_among_nearest: float


def closeness(space: Space, real: pa.Table, other: pa.Table, seed: int) -> Closeness:
    distances = _closest(space, space.points(sample_rows(other, MAX_QUERIES, seed)), real)
    real_rows, other_rows = np.split(row_codes(real, other), [len(real)])
    return Closeness(
        dcr=np.median(distances),
        dcr_5th_percentile=np.quantile(distances, 0.05),
        copies=np.isin(other_rows, real_rows).mean(),
    )


def membership(
    space: Space,
    real: pa.Table,
    holdout: pa.Table,
    synthetic: pa.Table,
    seed: int,
    patients: tuple[Any, Any] = (None, None),
) -> Membership:
    """`patients` has the keys of the real table and of the holdout, if any."""
    samples, ids = sample_two_tables((real, holdout), patients, MAX_QUERIES // 2, (seed, seed))
    sides = list(map(space.points, samples))
    distances = _closest(space, np.concatenate(sides), synthetic)
    is_member = np.repeat([1, 0], [len(side) for side in sides])
    weights = np.where(is_member, len(real) / len(sides[0]), len(holdout) / len(sides[1]))
    _, ranks = np.unique(distances, return_inverse=True)
    hits, claims = (np.bincount(ranks, rows).cumsum() for rows in (weights * is_member, weights))
    f1 = 2 * hits / (claims + len(real))
    nearest = distances <= np.quantile(distances, _NEAREST_SHARE)
    return Membership(
        mir=f1.max(),
        mir_by_chance=f1[-1],
        auc=Scored.of(-distances, is_member).auc_estimate(ids),
        members_among_nearest=nearest[is_member == 1].mean(),
        strangers_among_nearest=nearest[is_member == 0].mean(),
    )


def leaks(
    near: Closeness, strangers: Closeness, attack: Membership, *, patients: tuple[int, int, int]
) -> Iterator[str]:
    """The signs of a leak, in words. `patients` counts the real, synthetic and holdout tables'."""
    trained, made, unseen = patients
    if _more_copies(near.copies, made, strangers.copies, unseen):
        yield (
            f"{near.copies:.1%} of its rows equal a real row, against {strangers.copies:.1%} of "
            "the holdout's."
        )
    auc, members, others = attack.auc, attack.members_among_nearest, attack.strangers_among_nearest
    tried = [min(count, MAX_QUERIES // 2) for count in (trained, unseen)]
    if auc.value > max(_LEAKY_AUC, 0.5 + (auc.value - auc.low) * _STANDARD_ERRORS / Z_95):
        yield f"Its rows tell training rows from others with an AUC of {auc.value:.2f}."
    elif members > _LEAKY_RATIO * others and _beyond_luck(members, tried[0], others, tried[1]):
        yield (
            f"{members:.1%} of the training rows have a very close synthetic row, against "
            f"{others:.1%} of the holdout's."
        )


def repeated_identifiers(real: pa.Table, holdout: pa.Table, synthetic: pa.Table) -> Iterator[str]:
    """The signs, in words, that a column of names or keys was carried over from training rows."""
    tables = real, holdout, synthetic
    for name in real.column_names:
        if any(name not in table.column_names for table in tables):
            continue
        joined = codes(*(as_text(table[name]) for table in tables)).values
        trained, unseen, made = (
            np.unique(values[values > 0])
            for values in np.split(joined, np.cumsum([len(real), len(holdout)]))
        )
        members, others = (
            np.isin(side, made).sum() / max(1, len(side)) for side in (trained, unseen)
        )
        if _more_copies(members, len(trained), others, len(unseen)):
            yield (
                f'It repeats {members:.1%} of the training rows\' values of "{name}", against '
                f"{others:.1%} of the holdout's."
            )


def _more_copies(share: float, rows: int, other_share: float, other_rows: int) -> bool:
    """Where no stranger matches, a match is no coincidence, however small the holdout."""
    return share > other_share + _LEAKY_COPIES and (
        not other_share or _beyond_luck(share, rows, other_share, other_rows)
    )


def _beyond_luck(share: float, rows: int, other_share: float, other_rows: int) -> bool:
    pooled = (share * rows + other_share * other_rows) / (rows + other_rows)
    error = np.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / other_rows))
    return share - other_share > _STANDARD_ERRORS * error


def _closest(space: Space, queries: np.ndarray, references: pa.Table) -> np.ndarray:
    by_block = [nearest_neighbours(queries, b).distances[:, 0] for b in space.blocks(references)]
    return np.min(by_block, axis=0)
