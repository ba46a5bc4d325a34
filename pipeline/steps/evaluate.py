"""The central step. It reads the warehouse and nothing else, and needs no home."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.postgres.database import Database
from pipeline.warehouse import read, roles, scores
from pipeline.warehouse.read import View
from pipeline.warehouse.scores import Evaluation

log = logging.getLogger(__name__)


def unevaluated(warehouse: Database) -> list[View]:
    """What has changed since it was last scored, whichever site changed it."""
    if not roles.is_set_up(warehouse):
        return []
    return [
        view
        for view in read.views(warehouse)
        if view.manifest.target and not scores.of_contents(warehouse, view)
    ]


def evaluate_changes(warehouse: Database, dataset: str | None = None) -> list[Evaluation]:
    """Score each changed dataset as a whole, and store its scores and its model."""
    if roles.is_set_up(warehouse) and not roles.has_role(warehouse, "evaluator"):
        raise WardflowError(
            "This role may not store scores in the warehouse. Have its owner run "
            "`wardflow warehouse add-evaluator LOGIN`, and connect as that login."
        )
    with warehouse.locked("evaluate"):
        changed = [view for view in unevaluated(warehouse) if dataset in (None, view.dataset)]
        return [_evaluate(warehouse, view.view_name) for view in changed]


def _evaluate(warehouse: Database, view_name: str) -> Evaluation:
    from pipeline.evaluate.central import score_dataset

    with warehouse.transaction():
        # The rows and their digest must come from one moment, although loads go on.
        warehouse.execute("set transaction isolation level repeatable read, read only")
        view = next(view for view in read.views(warehouse) if view.view_name == view_name)
        rows = read.distinct_rows(warehouse, view)
    log.info("%s: evaluating the warehouse's %s rows", view_name, f"{view.row_count:,}")
    assert view.manifest.target
    releases = pc.binary_join_element_wise(rows["site"], rows["release_id"], "/")
    groups = pc.binary_join_element_wise(releases, rows["group_id"].cast(pa.string()), "/")
    scored, model = score_dataset(
        rows.select([column.name for column in view.manifest.columns]),
        view.manifest.target,
        weights=rows["copies"].to_numpy(),
        # A patient's rows in one class share a group, which is as near to patients as it gets here.
        groups=None if view.manifest.synthetic else groups,
        parts={"site": rows["site"], "release": releases},
    )
    scores.store(warehouse, view, scored, model)
    stored = scores.of_contents(warehouse, view)
    assert stored
    return stored
