"""The files in which one step hands its work to the next. Only a run's id travels between tasks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.release.records import Records
from pipeline.validate.rules import Rule

GROUP = "group_id"


class Plan(BaseModel):
    """What `prepare` decided to release."""

    replaces_earlier: bool
    has_record_keys: bool
    has_patient_keys: bool
    is_first: bool
    table_rows: int
    expected_rows: int  # by the source's counts, to reconcile the batch against
    rules: dict[str, Rule]
    yardsticks: str | None


class Protection(BaseModel):
    """What the anonymizer or the generator says of its own work."""

    figures: dict[str, Any]
    gate: dict[str, Any] | None = None
    yardsticks: str | None = None


@dataclass(frozen=True)
class Handover:
    folder: Path

    @property
    def generator_file(self) -> Path:
        return self.folder / "generator.safetensors"

    def write_batch(self, batch: Records, plan: Plan) -> None:
        _write(batch.pack(), self.folder / "batch.parquet")
        (self.folder / "plan.json").write_text(plan.model_dump_json())

    def read_batch(self) -> tuple[Records, Plan]:
        plan = Plan.model_validate_json((self.folder / "plan.json").read_text())
        return Records.unpack(pq.ParquetFile(self.folder / "batch.parquet").read()), plan

    def write_release(self, table: pa.Table, groups: np.ndarray) -> None:
        with_groups = table.add_column(0, GROUP, pa.array(groups, pa.int32()))
        _write(with_groups, self.folder / "release.parquet")

    def read_release(self) -> pa.Table:
        return pq.ParquetFile(self.folder / "release.parquet").read()

    def write_lineage(self, lineage: np.ndarray) -> None:
        """For Mondrian, each released row's batch row. For synthesis, each batch row's role."""
        np.save(self.folder / "lineage.npy", lineage)

    def read_lineage(self) -> np.ndarray:
        return np.load(self.folder / "lineage.npy")

    def write_protection(self, protection: Protection) -> None:
        (self.folder / "protection.json").write_text(protection.model_dump_json())

    def read_protection(self) -> Protection:
        return Protection.model_validate_json((self.folder / "protection.json").read_text())


def _write(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path, compression="none", write_statistics=False)
