"""Write, audit, publish. The caller's transaction makes the three one step for readers."""

import json

import duckdb
import pyarrow as pa
from adbc_driver_manager import ProgrammingError

from pipeline.errors import WardflowError
from pipeline.postgres.database import Database, quoted
from pipeline.resources import read_sql
from pipeline.warehouse.manifest import SQL_TYPES, Manifest

_NAME_IS_TAKEN = "42P07"


def publish(
    warehouse: Database,
    site: str,
    dataset: str,
    release_id: str,
    manifest: Manifest,
    rows: pa.Table,
) -> None:
    """`rows` holds `group_id` and the manifest's columns."""
    with warehouse.transaction():
        view = _open_version(warehouse, dataset, manifest)
        table = f"stored.{quoted(view)}"
        sent = _distinct_rows(rows, manifest)
        names = ", ".join(map(quoted, sent.column_names))
        warehouse.execute(
            f"create temporary table staged on commit drop as select {names} from {table} limit 0"
        )
        warehouse.append("pg_temp", "staged", sent)
        _audit(warehouse, release_id, manifest, sent)
        warehouse.execute(
            f"insert into {table} (site, release_id, {names}) select $1, $2, {names} from staged",
            site,
            release_id,
        )
        warehouse.execute("drop table staged")
        warehouse.insert(
            "wardflow.releases",
            site=site,
            release_id=release_id,
            view_name=view,
            manifest=manifest,
            row_count=manifest.rows,
        )


def require_room(warehouse: Database, dataset: str, manifest: Manifest) -> None:
    """Finds a clash of names while the release can still be rejected."""
    with warehouse.transaction(commit=False):
        _open_version(warehouse, dataset, manifest)


def _open_version(warehouse: Database, dataset: str, manifest: Manifest) -> str:
    try:
        return warehouse.value(
            "select wardflow.open_version($1, $2::jsonb)", dataset, json.dumps(manifest.layout)
        )
    except ProgrammingError as error:
        if error.sqlstate != _NAME_IS_TAKEN:
            raise
        raise WardflowError(
            f'The warehouse already has a table or view with the name that "{dataset}" needs. '
            "Rename that one and run again, or reject the release and rename the dataset."
        ) from None


def _distinct_rows(rows: pa.Table, manifest: Manifest) -> pa.Table:
    """Each distinct row with its count, sorted, so that the order says nothing of the source."""
    fields = [("group_id", pa.int32())]
    fields += [(column.name, SQL_TYPES[column.type]) for column in manifest.columns]
    with duckdb.connect(config={"temp_directory": ""}) as engine:
        engine.register("released", rows.select([name for name, _ in fields]))
        counted = engine.sql("select *, count(*) as copies from released group by all order by all")
        return counted.to_arrow_table().cast(pa.schema([*fields, ("copies", pa.int32())]))


def _audit(warehouse: Database, release_id: str, manifest: Manifest, sent: pa.Table) -> None:
    """Judges what PostgreSQL now holds, not what was meant to be sent."""
    quasi = [
        quoted(column.name) for column in manifest.columns if column.role == "quasi-identifier"
    ]
    query = read_sql("warehouse/audit").format(released_values=", ".join(quasi) or "group_id")
    found = warehouse.table(query).to_pylist()[0]
    fewest = 0 if manifest.synthetic else manifest.k
    failures = {
        "the number of rows differs from the manifest": found["row_count"] != manifest.rows,
        "the number of groups differs from the manifest": found["groups"] != manifest.groups,
        "a group spans several classes": found["pieces"] != found["groups"],
        "a class or group has fewer than k rows": (found["smallest"] or 0) < fewest,
        "values changed on their way in": not warehouse.table("table staged").equals(sent),
    }
    if failed := [failure for failure, happened in failures.items() if happened]:
        raise WardflowError(
            f"The warehouse refused release {release_id}: {'; '.join(failed)}. Nothing was "
            f"published. Run `wardflow withdraw {release_id}` to abandon it."
        )
