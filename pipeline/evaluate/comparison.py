"""`compare`: paper B's fidelity, privacy, utility and augmentation experiments."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.evaluate.alignment import align
from pipeline.evaluate.columns import Frame, row_codes
from pipeline.evaluate.comparison_result import Compared, Comparison, Reference
from pipeline.evaluate.privacy import Closeness, closeness, leaks, membership
from pipeline.evaluate.resemblance import Resemblance
from pipeline.evaluate.space import Space
from pipeline.evaluate.usefulness import Usefulness

log = logging.getLogger(__name__)

MAX_TABLES = 12
MAX_SEEDS = 20
_LOPSIDED_AUC = 0.45
_DOUBTFUL_OVERLAP, _REFUSED_OVERLAP = 0.1, 0.5


def compare(
    real: Frame,
    synthetic: Frame | Mapping[str, Frame],
    holdout: Frame,
    *,
    target: str | None = None,
    positive: str | None = None,
    categorical: Sequence[str] = (),
    drop: Sequence[str] = (),
    patient: str | None = None,
    augmentation: bool = True,
    seeds: Sequence[int] = (0,),
) -> Comparison:
    """Judge one synthetic table, or several by name.

    `real` is what the generators learnt from, and `holdout` real rows that they never saw.
    Classifiers are averaged over `seeds`; samples of large tables are drawn with the first.
    """
    named = synthetic if isinstance(synthetic, Mapping) else {"synthetic": synthetic}
    _check_request(len(named), seeds, target, positive)
    aligned = align(
        real, named, holdout, target=target, categorical=categorical, drop=drop, patient=patient
    )
    trained, unseen = aligned.real, aligned.holdout
    real, holdout = trained.table, unseen.table

    space, seed = Space(real), seeds[0]
    log.info("Measuring the holdout, as the reference")
    strangers = closeness(space, real, holdout, seed)
    overlap = _check_unseen(real, strangers)
    useful = Usefulness(real, holdout, target, positive, space.width, seeds)
    resemblance = Resemblance(space, real, holdout, seed)
    reference = Reference(
        fidelity=resemblance.of_holdout(),
        closeness=strangers,
        feature_means=resemblance.real_means.tolist(),
        column_f1=resemblance.real_f1.tolist(),
        utility=useful.of_real,
    )
    compared = []
    for name, made in aligned.synthetic.items():
        table = made.table
        log.info("Measuring the privacy of %s", name)
        near = closeness(space, real, table, seed)
        attack = membership(space, real, holdout, table, seed, (trained.patients, unseen.patients))
        sizes = trained.patient_count, made.patient_count, unseen.patient_count
        log.info("Measuring the fidelity of %s", name)
        compared.append(
            Compared(
                name=name,
                rows=len(table),
                fidelity=resemblance.of_synthetic(table, (unseen.patients, made.patients)),
                closeness=near,
                membership=attack,
                leaks=[
                    *leaks(near, strangers, attack, patients=sizes),
                    *aligned.identifier_leaks[name],
                ],
                utility=useful.of(table, name),
                augmentation=useful.augmented_by(table, name) if augmentation else [],
            )
        )
    return Comparison(
        real_rows=len(real),
        holdout_rows=len(holdout),
        columns=real.num_columns,
        target=target,
        positive=useful.outcome.positive if useful.outcome else None,
        notes=[
            *aligned.notes,
            *overlap,
            *_doubts(compared),
            *useful.notes,
            *resemblance.notes(max(table.rows for table in compared)),
        ],
        reference=reference,
        tables=compared,
    )


def _check_request(
    tables: int, seeds: Sequence[int], target: str | None, positive: str | None
) -> None:
    if not 1 <= tables <= MAX_TABLES:
        raise WardflowError(f"Compare from 1 to {MAX_TABLES} synthetic tables, not {tables:,}.")
    if not 1 <= len(seeds) <= MAX_SEEDS or not 0 <= min(seeds) <= max(seeds) <= 2 * 10**9:
        raise WardflowError(f"Use from 1 to {MAX_SEEDS} seeds, each from 0 to 2,000,000,000.")
    if positive is not None and target is None:
        raise WardflowError("--positive names a value of the target. Give --target too.")


def _doubts(compared: list[Compared]) -> Iterator[str]:
    for table in compared:
        if table.membership.auc.high < _LOPSIDED_AUC:
            yield (
                f"The holdout lies nearer to {table.name} than the training rows do, which can "
                "hide a leak. Split the holdout off at random, and check that each column is on "
                "the same scale in all tables."
            )


def _check_unseen(real: pa.Table, strangers: Closeness) -> list[str]:
    """New rows match old ones about as often as the old ones match each other. Returns notes."""
    rows = row_codes(real)
    excess = strangers.copies - np.mean(np.bincount(rows)[rows] > 1)
    fault = (
        f"{strangers.copies:.0%} of the holdout's rows are in the real table too. The holdout "
        "must be rows that the generator never saw: split them off before synthesis."
    )
    if excess > _REFUSED_OVERLAP:
        raise WardflowError(fault)
    return [fault] if excess > _DOUBTFUL_OVERLAP else []
