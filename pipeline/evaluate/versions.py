"""Making and scoring each version of a table: the original, anonymized ones and a synthetic one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.anonymize import MondrianPolicy, apply_policy
from pipeline.anonymize.policy import Effort
from pipeline.errors import WardflowError
from pipeline.evaluate.checkpoints import Finished
from pipeline.evaluate.classifiers import Classifier
from pipeline.evaluate.columns import as_features, dense_ids
from pipeline.evaluate.cost import MAX_ROWS, CostMeter, ReleaseCost
from pipeline.evaluate.cross_validation import cross_validate
from pipeline.evaluate.folds import deal_patients
from pipeline.evaluate.outcome import CannotScoreError, Outcome
from pipeline.evaluate.risk import row_risks, synthetic_risk
from pipeline.evaluate.study_result import NO_SET, Option, Score
from pipeline.synthesize import Role, SynthesisPolicy, fit_generator, run_gate


@dataclass(frozen=True)
class Versions:
    """Every version is scored on the same rows in the same folds, so differences are its own."""

    table: pa.Table
    outcome: Outcome
    patients: np.ndarray
    scored_rows: np.ndarray
    known: list[str]  # what the attacker knows: the quasi-identifiers of all sets
    classifiers: Mapping[str, Classifier]
    folds: int
    effort: Effort
    seed: int

    def original(self) -> Finished:
        return self._score(self.table, np.arange(len(self.table)), NO_SET, 1, 0)

    def anonymized(self, qi_set: str, quasi_identifiers: list[str], k: int) -> Finished:
        policy = MondrianPolicy(
            quasi_identifiers=quasi_identifiers,
            plain=[name for name in self.table.column_names if name not in quasi_identifiers],
            target=self.outcome.column,
            k=k,
            effort=self.effort,
        )
        release = apply_policy(self.table, policy, patients=self.patients, seed=self.seed)
        return self._score(release.table, release.source_rows, qi_set, k, release.figures.gil)

    def synthetic(self) -> Finished:
        """A table that cannot be synthesized still has a study; the option says why."""
        target, table, patients = self.outcome.column, self.table, self.patients
        policy = SynthesisPolicy(all_columns=True, target=target, max_training_rows=MAX_ROWS)
        try:
            fitted = fit_generator(table, policy, patients=patients, seed=self.seed)
            trained = fitted.roles == Role.TRAIN
            held_out = np.isin(fitted.roles, [Role.GATE, Role.UNUSED])
            sample = fitted.generator.sample(fitted.figures.training_rows, self.seed)
            gate = run_gate(fitted, table, sample, patients=patients)
            cost = self._meter.of_synthetic(sample, held_out)
        except WardflowError as reason:
            return Finished(option=Option(method="tabddpm", cost=ReleaseCost(skipped=str(reason))))
        known = table.select(self.known), sample.select(self.known)
        risk = synthetic_risk(*known, patients, trained, held_out)
        return Finished(
            option=Option(
                method="tabddpm", k=policy.k, risk=risk, gate_passed=gate.passed, cost=cost
            )
        )

    @cached_property
    def _meter(self) -> CostMeter:
        return CostMeter(self.table, self.outcome, self.patients, seed=self.seed)

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.outcome.labels(self.table)[self.scored_rows]

    @cached_property
    def _in_fold(self) -> np.ndarray:
        patients = dense_ids(self.patients[self.scored_rows])
        return deal_patients(patients, self._labels, self.folds, self.seed)

    def _score(
        self, version: pa.Table, source_rows: np.ndarray, qi_set: str, k: int, gil: float
    ) -> Finished:
        in_source_order = np.argsort(source_rows)
        names = self.table.drop_columns(self.outcome.column).column_names
        features = as_features(version, names).take(in_source_order[self.scored_rows])
        found = cross_validate(features, self._labels, self._in_fold, self.classifiers, self.seed)
        risks = row_risks(as_features(version, self.known), self.patients[source_rows])
        try:
            cost = self._meter.of_anonymized(version, source_rows)
        except CannotScoreError as reason:
            cost = ReleaseCost(skipped=str(reason))
        option = Option(
            method="original" if k == 1 else "mondrian",
            qi_set=qi_set,
            k=k,
            gil=gil,
            risk=risks.mean(),
            highest_risk=risks.max(),
            cost=cost,
        )
        scores = [
            Score(classifier=name, qi_set=qi_set, k=k, gil=gil, metrics=metrics)
            for name, metrics in found.metrics.items()
        ]
        return Finished(option=option, scores=scores, svc_approximated=found.svc_approximated)
