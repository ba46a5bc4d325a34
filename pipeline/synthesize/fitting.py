"""From a real table and a policy to a trained generator."""

import logging
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.compute.device import best_device, threads_for
from pipeline.compute.seeding import seeded
from pipeline.errors import WardflowError, closest
from pipeline.synthesize import screening
from pipeline.synthesize.constraints import require_mostly_met
from pipeline.synthesize.encoding.table import TableCodec
from pipeline.synthesize.figures import FitFigures
from pipeline.synthesize.generator import Generator
from pipeline.synthesize.models import MODELS
from pipeline.synthesize.patients import (
    Role,
    assign_roles,
    count_by_role,
    learnt_rows,
    patient_numbers,
    renumber,
    require_enough_patients,
)
from pipeline.synthesize.policy import ModelName, SynthesisPolicy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    """`roles` holds the `Role` of each row of the table."""

    generator: Generator
    roles: np.ndarray
    figures: FitFigures


def fit_generator(
    table: pa.Table,
    policy: SynthesisPolicy,
    *,
    patients: np.ndarray | None = None,
    seed: int | None = None,
    model: ModelName = "tabddpm",
) -> Fitted:
    """Train a generator. Nothing it makes may be released before `run_gate` has passed it.

    `patients` has an integer per row; without it each row is a patient. The model learns from the
    training patients. Each column's own distribution comes from the holdouts as well.
    """
    started = time.perf_counter()
    table = _modelled_columns(table, policy, model)
    numbers = patient_numbers(patients, table.num_rows)
    roles = assign_roles(numbers, policy.max_training_rows)
    require_enough_patients(numbers, roles, policy.k)
    screening.screen_request(policy.rows or table.num_rows, table.num_columns, seed)

    rows = learnt_rows(numbers, roles, policy.k)
    used = table if len(rows) == len(table) else table.take(rows)
    codec = _fit_codec(used, renumber(numbers[rows]), policy)
    encoded = codec.encode(used)
    train, stop = (encoded[roles[rows] == role] for role in (Role.TRAIN, Role.STOP))
    layout = codec.layout(encoded, policy.target, len(train))
    device = best_device()
    log.info("Training %s on %s rows, on the %s", model, f"{len(train):,}", device.type.upper())
    with seeded(seed):
        network = MODELS[model](layout).to(device)
        with threads_for(network):
            training = network.fit(train, stop)

    by_role = count_by_role(numbers, roles)
    figures = FitFigures(
        model=model,
        device=device.type,
        k=policy.k,
        rows=table.num_rows,
        patients=sum(by_role),
        patients_known=patients is not None,
        training_rows=len(train),
        surplus_rows=np.count_nonzero(roles != Role.UNUSED) - len(rows),
        training_patients=by_role[Role.TRAIN],
        stop_patients=by_role[Role.STOP],
        gate_patients=by_role[Role.GATE],
        parameters=sum(weights.numel() for weights in network.parameters()),
        seconds=time.perf_counter() - started,
        training=training,
        columns=codec.figures(),
    )
    return Fitted(Generator(model, policy, codec, network.eval()), roles, figures)


def _modelled_columns(table: pa.Table, policy: SynthesisPolicy, model: str) -> pa.Table:
    if model not in MODELS:
        raise WardflowError(
            f'There is no model "{model}"{closest(model, MODELS)}. Choose from {", ".join(MODELS)}.'
        )
    names = policy.columns_of(table.column_names)
    if not names:
        raise WardflowError("No column is left to synthesize. Keep at least one.")
    screening.require_distinct_names(names)
    table = table.select(names)
    screening.screen_schema(table.schema)
    return table


def _fit_codec(table: pa.Table, patients: np.ndarray, policy: SynthesisPolicy) -> TableCodec:
    screening.screen_cells(table, patients, policy)
    require_mostly_met(table, policy.constraints)
    codec = TableCodec.fit(table, patients, policy)
    if policy.balanced and policy.target is not None:
        classes = codec.columns[policy.target].values.drop_null()
        if policy.target not in codec.categories or len(classes) < 2:
            raise WardflowError(
                f'Balanced sampling needs the target "{policy.target}" to be a category with two '
                f"or more classes of {policy.k} patients each. Turn it off, or choose another."
            )
    return codec
