"""Reads datasets back, from all sites."""

import pyarrow as pa
from pydantic import BaseModel

from pipeline.errors import WardflowError, closest
from pipeline.postgres.database import Database, quoted
from pipeline.resources import read_sql
from pipeline.warehouse.manifest import Manifest


class View(BaseModel):
    """One version of a dataset."""

    view_name: str
    dataset: str
    version: int
    row_count: int
    contents: str  # changes with every load and withdrawal
    manifest: Manifest  # of the latest release


def views(warehouse: Database) -> list[View]:
    return warehouse.models(View, read_sql("warehouse/views"))


def find_view(warehouse: Database, name: str, version: int | None = None) -> View:
    """A dataset's only version that has rows, unless one is named."""
    known = views(warehouse)
    found = [view for view in known if view.dataset == name and view.row_count]
    if not found:
        names = sorted({view.dataset for view in known if view.row_count})
        raise WardflowError(
            f'The warehouse holds no rows of "{name}"{closest(name, names)}. '
            "`wardflow releases` shows whether a release waits for approval."
        )
    chosen = [view for view in found if version in (None, view.version)]
    if len(chosen) != 1:
        choices = ", ".join(f"{view.version} ({view.row_count:,} rows)" for view in found)
        cause = "its columns differ by version" if chosen else f"version {version} has no rows"
        raise WardflowError(f'"{name}": {cause}. Choose one with --version: {choices}.')
    return chosen[0]


def distinct_rows(warehouse: Database, view: View) -> pa.Table:
    """Each distinct row once, with its number of `copies`."""
    return warehouse.table(
        f"select * from stored.{quoted(view.view_name)} order by site, release_id, group_id"
    )
