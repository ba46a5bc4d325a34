"""Wardflow's own Great Expectations, each of which expects a count of faults to be zero.

They run on a release with its evidence: the columns named below, which never leave the hospital.
"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from pipeline.anonymize import MondrianPolicy, Yardsticks, audit

PATIENT, GROUP, SOURCE_ROW = "wardflow:patient", "group_id", "wardflow:source_row"
ORIGINAL = "wardflow:original:"  # these columns are in the batch's order


def _table(engine: PandasExecutionEngine, domain: dict[str, Any]) -> pa.Table:
    frame: pd.DataFrame = engine.get_compute_domain(domain, MetricDomainTypes.TABLE)[0]
    return pa.Table.from_pandas(frame, preserve_index=False)


class ReleaseFaults(TableMetricProvider):
    """Counted from the released values, by code that shares nothing with the partitioner."""

    metric_name = "table.wardflow.release_faults"
    value_keys = ("policy", "yardsticks")

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls,
        execution_engine: PandasExecutionEngine,
        metric_domain_kwargs: dict[str, Any],
        metric_value_kwargs: dict[str, Any],
        **_: Any,
    ) -> dict[str, int]:
        table = _table(execution_engine, metric_domain_kwargs)
        policy = MondrianPolicy.model_validate_json(metric_value_kwargs["policy"])
        # A class is a union of groups, and each model that its groups meet holds for it too.
        faults = audit.violations(
            table,
            policy,
            patients=table[PATIENT].to_numpy(),
            yardsticks=Yardsticks.model_validate_json(metric_value_kwargs["yardsticks"]),
            groups=table[GROUP].to_numpy(),
        )
        original = pa.table({name: table[ORIGINAL + name] for name in policy.columns})
        source_rows = table[SOURCE_ROW].to_numpy()
        return faults | {
            "coverage": audit.uncovered(original, table, source_rows, policy),
            "reconciliation": int((np.bincount(source_rows, minlength=len(table)) != 1).sum()),
        }


class NonFlags(TableMetricProvider):
    metric_name = "table.wardflow.non_flags"

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: PandasExecutionEngine, metric_domain_kwargs: dict[str, Any], **_: Any
    ) -> dict[str, int]:
        table = _table(execution_engine, metric_domain_kwargs)
        return {"flags": sum(not set(c.unique().to_pylist()) <= {0, 1} for c in table.columns)}


class ExpectNoFaults(BatchExpectation):
    fault: ClassVar[str]

    def _validate(
        self,
        metrics: dict[str, Any],
        runtime_configuration: Any = None,
        execution_engine: Any = None,
    ) -> dict[str, Any]:
        count = metrics[self.metric_dependencies[0]][self.fault]
        return {"success": count == 0, "result": {"unexpected_count": count}}


class ExpectOnlyFlags(ExpectNoFaults):
    """One expectation for a table of a thousand 0/1 columns."""

    metric_dependencies = (NonFlags.metric_name,)
    fault = "flags"


class ExpectNoReleaseFaults(ExpectNoFaults):
    policy: str
    yardsticks: str
    metric_dependencies = (ReleaseFaults.metric_name,)
    success_keys = ("policy", "yardsticks")


class ExpectKAnonymity(ExpectNoReleaseFaults):
    fault = "k-anonymity"


class ExpectLDiversity(ExpectNoReleaseFaults):
    fault = "l-diversity"


class ExpectTCloseness(ExpectNoReleaseFaults):
    fault = "t-closeness"


class ExpectExtremesToBeHidden(ExpectNoReleaseFaults):
    fault = "top-coding"


class ExpectOriginalValuesToBeCovered(ExpectNoReleaseFaults):
    fault = "coverage"


class ExpectEachRecordOnce(ExpectNoReleaseFaults):
    fault = "reconciliation"
