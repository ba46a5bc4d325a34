"""A release as `protect` left it, with everything needed to judge it. One class for each method."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.config.settings import Dataset, Policy
from pipeline.release.records import Records
from pipeline.report.distributions import Distribution, compare_distributions
from pipeline.steps.handover import GROUP, Handover, Plan, Protection
from pipeline.synthesize.patients import Role
from pipeline.synthesize.policy import SynthesisPolicy
from pipeline.validate.finding import Finding
from pipeline.warehouse.describe import describe, pack_flags
from pipeline.warehouse.manifest import Manifest


@dataclass
class Candidate(ABC):
    policy: Policy
    is_diagnoses: bool
    batch: Records
    plan: Plan
    protection: Protection
    lineage: np.ndarray
    released: pa.Table  # with its group ids

    @property
    @abstractmethod
    def exposed(self) -> tuple[Records, np.ndarray]:
        """The real records that the release draws on, and the group of each."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The batch's columns that have a role."""

    @abstractmethod
    def _check_release(self) -> list[Finding]: ...

    @abstractmethod
    def _cost_arguments(self) -> dict[str, Any]:
        """What `release_cost` needs to test only on patients whom its model has not seen."""

    @cached_property
    def published(self) -> pa.Table:
        """The release in the warehouse's form."""
        if not self.is_diagnoses:
            return self.released
        return pack_flags(self.released, keep=[GROUP, *filter(None, [self.policy.target])])

    @cached_property
    def content(self) -> bytes:
        """Made from the table that was checked, so the approved hash covers nothing else."""
        sink = pa.BufferOutputStream()
        pq.write_table(self.published, sink)
        return sink.getvalue().to_pybytes()

    def check(self) -> list[Finding]:
        from pipeline.validate.suites import check_harmonized

        table = self.batch.table.select(self.columns)
        rules = self.plan.rules
        return [*check_harmonized(table, rules, self.plan.expected_rows), *self._check_release()]

    def utility(self) -> dict[str, Any]:
        policy = self.policy
        if policy.target is None:
            return {"skipped": "The policy names no target to learn."}

        from pipeline.evaluate.cost import release_cost

        cost = release_cost(
            self.batch.table.select(self.columns),
            self.released.drop_columns(GROUP),
            policy.target,
            patients=self.batch.patients,
            categorical=policy.categorical,
            **self._cost_arguments(),
        )
        return cost.model_dump(mode="json")

    def distributions(self) -> list[Distribution]:
        k = self.policy.k
        return compare_distributions(self.batch.table, self.released, self.columns, k)

    def manifest(self, as_of: date | None) -> Manifest:
        figures = self.protection.figures
        return describe(
            self.published.drop_columns(GROUP),
            self.policy,
            {name: rule.description for name, rule in self.plan.rules.items()},
            content_hash=hashlib.sha256(self.content).hexdigest(),
            as_of=as_of,
            groups=len(self.released[GROUP].unique()),
            loss={name: figures[name] for name in ("gil", "dm", "c_avg") if name in figures},
        )


class Anonymized(Candidate):
    policy: MondrianPolicy

    @cached_property
    def exposed(self) -> tuple[Records, np.ndarray]:
        groups = np.zeros(len(self.batch), np.int32)
        groups[self.lineage] = self.released[GROUP].to_numpy()
        return self.batch, groups

    @property
    def columns(self) -> list[str]:
        return self.policy.columns

    def _check_release(self) -> list[Finding]:
        from pipeline.validate.suites import check_anonymized

        assert self.protection.yardsticks
        return check_anonymized(
            self.released,
            self.policy,
            self.protection.yardsticks,
            originals=self.batch.table,
            patients=self.batch.patients,
            source_rows=self.lineage,
        )

    def _cost_arguments(self) -> dict[str, Any]:
        return {"source_rows": self.lineage, "hierarchies": self.policy.hierarchies}


class Synthetic(Candidate):
    policy: SynthesisPolicy

    @cached_property
    def exposed(self) -> tuple[Records, np.ndarray]:
        rows = np.flatnonzero(~self._is_held_out)
        return self.batch.take(rows), np.zeros(len(rows), np.int64)

    @property
    def columns(self) -> list[str]:
        return self.policy.columns_of(self.batch.table.column_names)

    def _check_release(self) -> list[Finding]:
        from pipeline.validate.suites import check_synthetic

        assert self.protection.gate
        return check_synthetic(
            self.released.drop_columns(GROUP),
            self.columns,
            self.plan.rules,
            expected_rows=self.policy.rows or len(self.batch),
            gate=self.protection.gate,
        )

    def _cost_arguments(self) -> dict[str, Any]:
        return {"held_out": self._is_held_out}

    @property
    def _is_held_out(self) -> np.ndarray:
        return np.isin(self.lineage, [Role.GATE, Role.UNUSED])


def read_candidate(handover: Handover, dataset: Dataset) -> Candidate:
    return (Synthetic if dataset.is_synthetic else Anonymized)(
        dataset.policy,
        dataset.table == "diagnoses",
        *handover.read_batch(),
        handover.read_protection(),
        handover.read_lineage(),
        handover.read_release(),
    )
