"""`compare`: paper B's fidelity, privacy, utility and augmentation experiments."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from pipeline.anonymize.values import as_arrow
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import Frame, conform, require_columns, row_codes, spoilt_numbers
from pipeline.evaluate.comparison_result import Compared, Comparison, Reference
from pipeline.evaluate.privacy import Closeness, closeness, leaks, membership
from pipeline.evaluate.resemblance import Resemblance
from pipeline.evaluate.space import Space
from pipeline.evaluate.usefulness import Usefulness

log = logging.getLogger(__name__)

MAX_TABLES = 12
MAX_SEEDS = 20
MIN_ROWS = 10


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
    real, tables, holdout = _alike(real, named, holdout, categorical, drop, patient)
    require_columns(real, [target] if target else [], "The target")

    space, seed = Space(real), seeds[0]
    log.info("Measuring the holdout, as the reference")
    strangers = closeness(space, real, holdout, seed)
    _require_unseen(real, strangers)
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
    for name, table in tables.items():
        log.info("Measuring the privacy of %s", name)
        near = closeness(space, real, table, seed)
        attack = membership(space, real, holdout, table, seed)
        log.info("Measuring the fidelity of %s", name)
        compared.append(
            Compared(
                name=name,
                rows=len(table),
                fidelity=resemblance.of_synthetic(table),
                closeness=near,
                membership=attack,
                leaks=list(
                    leaks(near, strangers, attack, rows=(len(real), len(table), len(holdout)))
                ),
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
            *spoilt_numbers(real, categorical),
            *useful.notes,
            *resemblance.notes(max(map(len, tables.values()))),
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


def _alike(
    real: Frame,
    named: Mapping[str, Frame],
    holdout: Frame,
    categorical: Sequence[str],
    drop: Sequence[str],
    patient: str | None,
) -> tuple[pa.Table, dict[str, pa.Table], pa.Table]:
    """All tables with the same columns, in the same order and of the same kinds."""
    real, holdout = as_arrow(real), as_arrow(holdout)
    named = {name: as_arrow(table) for name, table in named.items()}
    elsewhere = {name for table in [holdout, *named.values()] for name in table.column_names}
    require_columns(real, [name for name in drop if name not in elsewhere], "--drop")
    require_columns(real, categorical, "--categorical")
    if patient is not None:
        _require_other_patients(real, holdout, patient)
        drop = [*drop, patient]
    real, holdout = _conformed(real, holdout, drop, categorical, "the holdout")
    tables = {
        name: _conformed(real, table, drop, categorical, f'the table "{name}"')[1]
        for name, table in named.items()
    }
    return real, tables, holdout


def _conformed(
    real: pa.Table, other: pa.Table, drop: Sequence[str], categorical: Sequence[str], name: str
) -> tuple[pa.Table, pa.Table]:
    real, other = (
        table.select([column for column in table.column_names if column not in drop])
        for table in (real, other)
    )
    if not real.num_columns:
        raise WardflowError("No column is left to compare. Drop fewer.")
    real, other = conform(real, other, categorical, name)
    for table, called in ((real, "the real table"), (other, name)):
        if len(table) < MIN_ROWS:
            raise WardflowError(f"There are {len(table)} rows in {called}; it needs {MIN_ROWS}.")
    return real, other


def _require_other_patients(real: pa.Table, holdout: pa.Table, patient: str) -> None:
    require_columns(real, [patient], "--patient, in the real table")
    require_columns(holdout, [patient], "--patient, in the holdout")
    keys = conform(real.select([patient]), holdout.select([patient]), [patient], "the holdout")
    trained, held_out = np.split(row_codes(*keys), [len(real)])
    if shared := len(np.intersect1d(trained, held_out)):
        raise WardflowError(
            f"{shared:,} patients are in both the real table and the holdout, which would hide a "
            "leak and flatter the models. Split the rows by patient."
        )


def _require_unseen(real: pa.Table, strangers: Closeness) -> None:
    """New rows match old ones about as often as the old ones match each other."""
    rows = row_codes(real)
    repeated = np.mean(np.bincount(rows)[rows] > 1)
    if strangers.copies > repeated + 0.5:
        raise WardflowError(
            f"{strangers.copies:.0%} of the holdout's rows are in the real table too. The holdout "
            "must be rows that the generator never saw: split them off before synthesis."
        )
