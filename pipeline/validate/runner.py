"""Runs a suite with Great Expectations, and keeps only what is safe to show of its results."""

import logging
import os
from dataclasses import dataclass
from typing import Any, Literal

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.execution_engine import pandas_execution_engine
from great_expectations.expectations.expectation import Expectation

from pipeline.validate.finding import Finding, Stage

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}


@dataclass(frozen=True)
class Check:
    expectation: Expectation
    description: str
    stage: Stage
    counted: str = "rows"  # what an unexpected count counts
    severity: Literal["warning", "error"] = "error"


def run_checks(frame: pd.DataFrame, checks: list[Check]) -> list[Finding]:
    """A check that crashes, or that gives no result, has failed."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    # It logs the messages of exceptions, which may quote a value.
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL + 1)
    # It would pickle and hash each table twice, for a fingerprint that nothing here reads.
    pandas_execution_engine.HASH_THRESHOLD = 0
    context = gx.get_context(
        DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        ),
        mode="ephemeral",
    )
    asset = context.data_sources.add_pandas("wardflow").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    # Numbered, because results come back in another order.
    numbered = [
        check.expectation.copy(update={"meta": {"check": n}}) for n, check in enumerate(checks)
    ]
    outcome = batch.validate(gx.ExpectationSuite("wardflow", numbered), result_format=_COUNTS_ONLY)
    results = {
        result.expectation_config.meta["check"]: result
        for result in outcome.results
        if result.expectation_config and result.result is not None and not _crashed(result)
    }
    return [_finding(check, results.get(number)) for number, check in enumerate(checks)]


def _crashed(result: Any) -> bool:
    info = result.exception_info or {}
    # One entry for the expectation, or one for each metric that failed.
    return bool(info.get("raised_exception", bool(info)))


def _finding(check: Check, result: Any) -> Finding:
    if result is None:
        observed = "The check could not be carried out."
    elif result.success:
        observed = "As expected."
    elif count := result.result.get("unexpected_count"):
        observed = f"Not so for {count:,} {check.counted}."
    else:
        observed = "Not as expected."
    return Finding(
        name=check.expectation.expectation_type,
        stage=check.stage,
        description=check.description,
        severity=check.severity if result is not None else "error",
        passed=result is not None and bool(result.success),
        observed=observed,
    )
