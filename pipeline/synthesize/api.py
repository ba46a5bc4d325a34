"""The short call: fit, sample and gate."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from pipeline.errors import WardflowError, closest
from pipeline.synthesize.cells import plain, to_codes
from pipeline.synthesize.errors import GateFailedError
from pipeline.synthesize.figures import SynthesisFigures
from pipeline.synthesize.fitting import fit_generator
from pipeline.synthesize.gate import run_gate
from pipeline.synthesize.generator import Generator
from pipeline.synthesize.policy import Constraint, ModelName, SynthesisPolicy
from pipeline.synthesize.screening import require_distinct_names


@dataclass(frozen=True)
class Synthesized:
    """`table` is a pandas frame if one went in, and an Arrow table otherwise."""

    table: Any
    figures: SynthesisFigures
    generator: Generator


def synthesize(
    frame: pd.DataFrame | pa.Table,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    patient: str | None = None,
    rows: int | None = None,
    seed: int | None = None,
    model: ModelName = "tabddpm",
    k: int = 11,
    balanced: bool = False,
    constraints: Sequence[Constraint | Mapping[str, Any]] = (),
) -> Synthesized:
    """A synthetic table of all columns but `drop` and `patient`, or a `GateFailedError`."""
    drop, categorical = _names(drop), _names(categorical)
    left_out = [*drop, *([patient] if patient else [])]
    for name in {target, *categorical} & set(left_out):
        raise WardflowError(f'Column "{name}" is both left out and modelled. Choose one.')
    table = _to_arrow(frame, left_out, patient)
    patients = _number_patients(table[patient], patient) if patient else None
    table = table.drop_columns([patient] if patient else [])
    policy = _policy(
        target=target,
        categorical=categorical,
        rows=rows,
        k=k,
        balanced=balanced,
        constraints=list(constraints),
    )
    fitted = fit_generator(table, policy, patients=patients, seed=seed, model=model)
    sample = fitted.generator.sample(rows or table.num_rows, seed)
    gate = run_gate(fitted, table, sample, patients=patients)
    if not gate.passed:
        raise GateFailedError(gate)
    figures = SynthesisFigures(rows=sample.num_rows, fit=fitted.figures, gate=gate)
    if isinstance(frame, pd.DataFrame):
        sample = sample.replace_schema_metadata(table.schema.metadata).to_pandas()
    return Synthesized(sample, figures, fitted.generator)


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _policy(**fields: Any) -> SynthesisPolicy:
    try:
        return SynthesisPolicy(all_columns=True, **fields)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"] if isinstance(part, str))
        raise WardflowError(f"{place}{problem['msg'].removeprefix('Value error, ')}.") from None


def _to_arrow(frame: pd.DataFrame | pa.Table, left_out: list[str], patient: str | None) -> pa.Table:
    """The modelled columns and the patient column. Dropped ones may be of any type."""
    is_pandas = isinstance(frame, pd.DataFrame)
    names = [str(name) for name in frame.columns] if is_pandas else frame.column_names
    require_distinct_names(names)
    for name in left_out:
        if name not in names:
            raise WardflowError(f'Column "{name}" is not in the table{closest(name, names)}.')
    kept = [name for name in names if name == patient or name not in left_out]
    if not is_pandas:
        return frame.select(kept)
    try:
        return pa.Table.from_pandas(frame.set_axis(names, axis=1)[kept], preserve_index=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        # Arrow's first argument quotes the cell; its last only names the column.
        raise WardflowError(f"{error.args[-1]}. Give the column one type.") from None


def _number_patients(keys: pa.ChunkedArray, name: str) -> np.ndarray:
    """A number that depends on the key alone, so that holdouts stay put as the table grows."""
    cells = plain(keys)
    if cells.null_count:
        raise WardflowError(
            f'The patient column "{name}" is empty in {cells.null_count:,} rows. '
            "Fill those in or remove the rows."
        )
    codes, distinct = to_codes(cells)
    digests = b"".join(
        hashlib.blake2b(str(key).encode(), digest_size=8).digest() for key in distinct.to_pylist()
    )
    return np.frombuffer(digests, dtype="<i8")[codes]
