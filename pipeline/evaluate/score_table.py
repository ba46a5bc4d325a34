"""A study's scores as a table, and its statistics from such a table alone."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.anonymize.values import as_arrow
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import Frame, as_text, is_number, numbers, require_columns, row_codes
from pipeline.evaluate.statistics import Analysis, analyse
from pipeline.evaluate.study_result import Score, StudyResult

LABELS, NUMBERS = ("classifier", "qi_set"), ("k", "gil")
MAX_ROWS, MAX_CLASSIFIERS, MAX_METRICS = 10_000, 20, 10
_METRIC = re.compile(r"auc|auroc|mcc", re.IGNORECASE)


def study_results(frame: Frame) -> StudyResult:
    """The statistics of a table with a row for each classifier and version.

    Its columns are classifier, qi_set, k, gil, and any number with "auc" or "mcc" in their names.
    """
    table = as_arrow(frame)
    require_columns(table, [*LABELS, *NUMBERS], "The results")
    metrics = [name for name in table.column_names if _METRIC.search(name)]
    _check_size(table, metrics)
    labels = {name: as_text(table[name]).to_pylist() for name in LABELS}
    values = {name: _numbers(table, name) for name in [*NUMBERS, *metrics]}
    for name, column in labels.items():
        _refuse_rows(name, np.array([not label for label in column]), "is empty")
    _refuse_rows("k", (values["k"] < 1) | (values["k"] % 1 != 0), "is not a whole number from 1 up")
    versions = row_codes(table.select([*LABELS, "k"]))
    repeated = np.bincount(versions)[versions] > 1
    _refuse_rows("classifier", repeated, "appears more than once for its qi_set and k")
    scores = [
        Score(
            **{name: labels[name][row] for name in LABELS},
            **{name: values[name][row] for name in NUMBERS},
            metrics={name: values[name][row] for name in metrics},
        )
        for row in range(len(table))
    ]
    return StudyResult(scores=scores, statistics=statistics_of(scores))


def scores_frame(scores: list[Score]) -> pd.DataFrame:
    return pd.DataFrame([row.model_dump(exclude={"metrics"}) | row.metrics for row in scores])


def statistics_of(scores: list[Score]) -> dict[str, Analysis]:
    frame = scores_frame(scores)
    return {metric: analyse(frame, metric) for metric in scores[0].metrics}


def _check_size(table: pa.Table, metrics: list[str]) -> None:
    if not 1 <= len(metrics) <= MAX_METRICS:
        raise WardflowError(
            f'The results need from 1 to {MAX_METRICS} columns with "auc" or "mcc" in the name.'
        )
    if not 1 <= len(table) <= MAX_ROWS or len(table["classifier"].unique()) > MAX_CLASSIFIERS:
        raise WardflowError(
            f"The results need 1 to {MAX_ROWS:,} rows, of at most {MAX_CLASSIFIERS} classifiers."
        )


def _numbers(table: pa.Table, name: str) -> np.ndarray:
    if not is_number(table[name].type):
        raise WardflowError(f'The results: column "{name}" must hold only numbers.')
    values = numbers(table[name])
    _refuse_rows(name, np.isnan(values), "is empty or infinite")
    return values


def _refuse_rows(column: str, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        raise WardflowError(
            f'The results: "{column}" in row {faulty.argmax() + 1:,} {fault}. '
            "Correct or remove the row."
        )
