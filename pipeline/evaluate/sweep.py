"""`study`: paper A's sweep over k and quasi-identifier sets. It releases nothing."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.anonymize.policy import Effort
from pipeline.anonymize.values import as_arrow
from pipeline.errors import WardflowError, closest
from pipeline.evaluate import study_plan
from pipeline.evaluate.checkpoints import Checkpoints, Finished
from pipeline.evaluate.classifiers import PAPER_A, Classifier
from pipeline.evaluate.columns import (
    Frame,
    as_text,
    dense_ids,
    is_number,
    refuse_spoilt_numbers,
    require_columns,
    require_patient_keys,
    require_usable,
    sample_rows,
)
from pipeline.evaluate.folds import patient_ids, patients_per_class, sample_patients
from pipeline.evaluate.identifiers import find_identifiers, left_out
from pipeline.evaluate.outcome import MIN_PER_CLASS, CannotScoreError, Outcome
from pipeline.evaluate.recommendation import recommend
from pipeline.evaluate.score_table import statistics_of
from pipeline.evaluate.study_result import Design, Option, StudyResult
from pipeline.evaluate.svc import EXACT_MAX_ROWS, LANDMARKS
from pipeline.evaluate.versions import Versions

MAX_FOLDS = 20
_SCORED_CELLS, _MIN_SCORED_ROWS, _MAX_SCORED_ROWS = 3_000_000, 5_000, 200_000


def study(
    frame: Frame,
    target: str,
    *,
    patients: Any = None,
    qi_sets: study_plan.QiSets | None = None,
    ks: Sequence[int] | None = None,
    categorical: Sequence[str] = (),
    drop: Sequence[str] = (),
    positive: str | None = None,
    max_auc_loss: float = 0.01,
    synthesis: bool = True,
    classifiers: Sequence[str] | None = None,
    folds: int = 10,
    max_rows: int | None = None,
    effort: Effort = "best",
    seed: int = 0,
    resume: Path | str | None = None,
) -> StudyResult:
    """Anonymize a table at each k and set, score each version, and recommend a policy.

    `patients` is a column's name or a key for each row. `max_rows` bounds the rows on which the
    classifiers are scored. Finished versions are kept in the folder `resume` and not made again.
    """
    _check_settings(max_auc_loss, folds, max_rows, seed)
    chosen = _choose_classifiers(classifiers)
    table, keys = _usable_table(as_arrow(frame), target, patients, categorical, drop)
    outcome = Outcome.of(table, target, positive)
    refuse_spoilt_numbers(table.drop_columns(target), categorical)
    ids = patient_ids(keys, len(table))
    counted = None if keys is None else int(ids.max()) + 1
    features, sets, notes = _choose_columns(table, target, qi_sets, categorical, counted)
    table = table.select([*features, target])
    ks = study_plan.choose_ks(ks, int(ids.max()) + 1, len(sets))
    rows = _rows_to_score(table, outcome, ids, folds, max_rows, seed)

    known = list(dict.fromkeys(name for columns in sets.values() for name in columns))
    versions = Versions(table, outcome, ids, rows, known, chosen, folds, effort, seed)
    settings = [target, outcome.positive, known, list(chosen), len(rows), folds, effort, seed]
    checkpoints = Checkpoints(Path(resume) if resume else None, table, ids, settings)
    finished = list(_sweep(versions, sets, ks, synthesis, checkpoints))

    labels = outcome.labels(table)
    design = Design(
        rows=len(table),
        scored_rows=len(rows),
        patients=ids.max() + 1,
        patients_known=keys is not None,
        target=target,
        positive=outcome.positive,
        positive_share=labels[labels >= 0].mean(),
        features=features,
        qi_sets=sets,
        folds=folds,
        svc_approximated=any(version.svc_approximated for version in finished),
    )
    options = [version.option for version in finished]
    scores = [score for version in finished for score in version.scores]
    return StudyResult(
        design=design,
        recommendation=recommend(options, sets, max_auc_loss),
        notes=[*notes, *_caveats(design, options)],
        options=options,
        scores=scores,
        statistics=statistics_of(scores),
    )


def _check_settings(max_auc_loss: float, folds: int, max_rows: int | None, seed: int) -> None:
    rules = {
        "--max-auc-loss must be from 0 to 0.5, such as 0.01.": 0 <= max_auc_loss <= 0.5,
        f"--folds must be from 2 to {MAX_FOLDS}.": 2 <= folds <= MAX_FOLDS,
        "--max-rows must be at least 100.": max_rows is None or max_rows >= 100,
        "--seed must be from 0 to 2,000,000,000.": 0 <= seed <= 2 * 10**9,
    }
    for rule, met in rules.items():
        if not met:
            raise WardflowError(rule)


def _choose_classifiers(names: Sequence[str] | None) -> dict[str, Classifier]:
    by_short_name = {name.lower().replace(" ", "-"): name for name in PAPER_A}
    wanted = [name.lower().replace(" ", "-") for name in names or by_short_name]
    for name in wanted:
        if name not in by_short_name:
            raise WardflowError(
                f'There is no classifier "{name}"{closest(name, by_short_name)}. '
                f"Choose from {', '.join(by_short_name)}."
            )
    return {name: PAPER_A[name] for short, name in by_short_name.items() if short in wanted}


def _usable_table(
    table: pa.Table, target: str, patients: Any, categorical: Sequence[str], drop: Sequence[str]
) -> tuple[pa.Table, Any]:
    """The table without dropped and key columns, codes as text; and the patients' keys."""
    key = [patients] if isinstance(patients, str) else []
    for role, names in {"--patient": key, "--categorical": categorical, "--drop": drop}.items():
        require_columns(table, names, role)
    if target in [*key, *drop]:
        raise WardflowError(f'The target "{target}" cannot also be dropped or be the patient key.')
    if key:
        require_patient_keys(table, patients)
    kept = table.drop_columns(list({*key, *drop}))
    require_usable(kept, "The table")
    columns = {
        name: column if is_number(column.type) and name not in categorical else as_text(column)
        for name, column in zip(kept.column_names, kept.columns, strict=True)
    }
    return pa.table(columns), table[patients] if key else patients


def _choose_columns(
    table: pa.Table,
    target: str,
    qi_sets: study_plan.QiSets | None,
    categorical: Sequence[str],
    patients: int | None,
) -> tuple[list[str], dict[str, list[str]], list[str]]:
    """The features, the quasi-identifier sets, and notes on what was chosen for the user."""
    sets = study_plan.named_sets(qi_sets, table) if qi_sets else {}
    named = {name for columns in sets.values() for name in columns}
    if target in named:
        raise WardflowError(f'The target "{target}" cannot be a quasi-identifier.')
    identifiers = find_identifiers(table, {target, *named, *categorical}, patients)
    if not (features := table.drop_columns([target, *identifiers]).column_names):
        raise WardflowError("No column is left to predict the target from.")
    notes = left_out(identifiers)
    if not (sets := sets or study_plan.paper_sets(features) or {}):
        sets = study_plan.guessed_sets(features)
        notes.append(
            "The quasi-identifier sets were guessed from the columns' names and order. "
            "Name what an outsider could know with --qi."
        )
    return features, sets, notes


def _rows_to_score(
    table: pa.Table, outcome: Outcome, ids: np.ndarray, folds: int, limit: int | None, seed: int
) -> np.ndarray:
    labels = outcome.labels(table)
    needed = max(folds, MIN_PER_CLASS)
    if (rarer := min(patients_per_class(ids, labels))) < needed:
        raise CannotScoreError(
            f'The rarer class of "{outcome.column}" has {rarer} patients, and a study with {folds} '
            f"folds needs {needed}. Use more rows, or merge rare classes."
        )
    if limit is None:
        glimpse = sample_rows(table, _MIN_SCORED_ROWS).drop_columns(outcome.column)
        width = len(ReleaseEncoder().fit(glimpse).get_feature_names_out())
        limit = int(np.clip(_SCORED_CELLS // width, _MIN_SCORED_ROWS, _MAX_SCORED_ROWS))
    rows = sample_patients(ids, labels >= 0, limit, seed)
    if not len(rows) or min(patients_per_class(dense_ids(ids[rows]), labels[rows])) < needed:
        raise CannotScoreError(
            f"A sample of {limit:,} rows holds too few patients of the rarer class of "
            f'"{outcome.column}". Raise --max-rows.'
        )
    return rows


def _sweep(
    versions: Versions,
    sets: dict[str, list[str]],
    ks: list[int],
    synthesis: bool,
    checkpoints: Checkpoints,
) -> Iterator[Finished]:
    work: list[tuple[str, Any, Any]] = [("the original", "original", versions.original)]
    work += [
        (f"set {name}, k = {k}", [name, columns, k], partial(versions.anonymized, name, columns, k))
        for name, columns in sets.items()
        for k in ks
    ]
    work += [("synthesis", "synthetic", versions.synthetic)] * synthesis
    for number, (title, key, make) in enumerate(work, start=1):
        yield checkpoints.recall_or_make(f"Version {number} of {len(work)}, {title}", key, make)


def _caveats(design: Design, options: list[Option]) -> Iterator[str]:
    original = options[0].cost.original
    if original and original.low <= 0.5:
        yield (
            "Even the original table predicts the target no better than chance, so a small loss "
            "of AUC says nothing about a policy."
        )
    if not design.patients_known:
        yield "Each row was counted as a patient. If patients have several rows, give --patient."
    if design.scored_rows < design.rows:
        yield (
            f"All {design.rows:,} rows were anonymized, and {design.scored_rows:,} scored: those "
            "with a target, up to --max-rows."
        )
    if design.svc_approximated:
        yield (
            f"Above {EXACT_MAX_ROWS:,} distinct rows the SVC is an approximation: Nystroem's, with "
            f"{LANDMARKS} landmarks."
        )
    for reason in dict.fromkeys(o.cost.skipped for o in options if o.method != "tabddpm"):
        if reason:
            yield f"The loss of AUC was not measured. {reason}"
    if options[-1].method == "tabddpm" and options[-1].cost.skipped:
        yield f"Synthesis was left out. {options[-1].cost.skipped}"
