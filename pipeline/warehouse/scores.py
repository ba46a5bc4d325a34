"""Stores the central evaluation's scores and model, and reads them back."""

from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel

from pipeline.postgres.database import Database
from pipeline.warehouse.read import View

if TYPE_CHECKING:
    from pipeline.evaluate.central import DatasetScores, Scores


class Evaluation(BaseModel):
    """The scores of a whole dataset at one time."""

    dataset: str
    view_name: str
    contents: str
    evaluated_at: datetime
    basis: str
    skipped: str | None
    row_count: int
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    mcc: float | None


def history(warehouse: Database, dataset: str) -> list[Evaluation]:
    """Oldest first."""
    return warehouse.models(
        Evaluation,
        f"""
        select {", ".join(Evaluation.model_fields)}
        from wardflow.evaluations
        join wardflow.versions using (view_name)
        join wardflow.scores on evaluation = id and site is null
        where dataset = $1 order by id
        """,
        dataset,
    )


def of_contents(warehouse: Database, view: View) -> Evaluation | None:
    wanted = (view.view_name, view.contents)
    found = (e for e in history(warehouse, view.dataset) if (e.view_name, e.contents) == wanted)
    return next(found, None)


def store(warehouse: Database, view: View, scores: "DatasetScores", model: bytes | None) -> None:
    """Parts are labelled `site` and `site/release_id`."""
    kind = "synthetic" if view.manifest.synthetic else "anonymized"
    with warehouse.transaction():
        # An earlier model may have learnt from rows that are now withdrawn.
        warehouse.execute(
            "update wardflow.evaluations set model = null "
            "where view_name = $1 and model is not null",
            view.view_name,
        )
        evaluation = warehouse.insert(
            "wardflow.evaluations",
            "id",
            view_name=view.view_name,
            contents=view.contents,
            basis=f"trained and tested on {kind} rows",
            skipped=scores.skipped,
            model=model and f"\\x{model.hex()}",
        )
        _store_part(warehouse, evaluation, "", scores)
        for parts in scores.parts.values():
            for label, part in parts.items():
                _store_part(warehouse, evaluation, label, part)


def _store_part(warehouse: Database, evaluation: int, label: str, scores: "Scores") -> None:
    site, _, release_id = label.partition("/")
    warehouse.insert(
        "wardflow.scores",
        evaluation=evaluation,
        site=site or None,
        release_id=release_id or None,
        row_count=scores.rows,
        auc=scores.auc and scores.auc.value,
        auc_low=scores.auc and scores.auc.low,
        auc_high=scores.auc and scores.auc.high,
        mcc=scores.mcc and scores.mcc.value,
    )
