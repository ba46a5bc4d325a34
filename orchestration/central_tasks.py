"""The task of the central zone. It needs the warehouse's address and nothing else."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowSkipException

from orchestration.deployment import connection_url, home, open_home
from orchestration.failures import guarded
from pipeline.config.addresses import reveal
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.postgres.database import Database

log = logging.getLogger(__name__)


def evaluate() -> None:
    if reason := _evaluate():
        raise AirflowSkipException(reason)


@guarded
def _evaluate() -> str | None:
    """Returns the reason if nothing was scored."""
    from pipeline.cli.wording import evaluation_lines
    from pipeline.steps.evaluate import evaluate_changes
    from pipeline.warehouse import roles

    with _open_warehouse() as warehouse:
        if home() and roles.is_set_up(warehouse) and not roles.has_role(warehouse, "evaluator"):
            return "This site only loads the warehouse. Its owner evaluates it."
        evaluations = evaluate_changes(warehouse)
    for evaluation in evaluations:
        log.info("%s: %s", evaluation.view_name, " ".join(evaluation_lines(evaluation)).strip())
    return None if evaluations else "Nothing in the warehouse has changed since it was scored."


@contextmanager
def _open_warehouse() -> Iterator["Database"]:
    """The variable comes first, since the home may know only the site's login."""
    from pipeline.cli.home_options import WAREHOUSE_VARIABLE
    from pipeline.postgres.database import connect

    if address := os.environ.get(WAREHOUSE_VARIABLE):
        with connect(reveal(address, connection_url), "the warehouse") as warehouse:
            yield warehouse
    elif home():
        with open_home() as site:
            yield site.warehouse
    else:
        raise WardflowError(
            f"This worker does not know the warehouse. Set {WAREHOUSE_VARIABLE} to its URL, "
            "with an evaluator's login."
        )
