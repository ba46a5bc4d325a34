"""What the warehouse holds of one site, and taking it out again."""

from pydantic import BaseModel

from pipeline.postgres.database import Database, quoted


class Holding(BaseModel):
    site: str
    release_id: str
    dataset: str
    view_name: str
    row_count: int
    withdrawn_groups: set[int]
    withdrawn: bool


def holdings(warehouse: Database, site: str) -> dict[str, Holding]:
    """By release id."""
    found = warehouse.models(
        Holding,
        f"select {', '.join(Holding.model_fields)} "
        "from wardflow.releases join wardflow.versions using (view_name) where site = $1",
        site,
    )
    return {holding.release_id: holding for holding in found}


def remove_groups(warehouse: Database, holding: Holding, groups: list[int]) -> None:
    warehouse.execute(
        f"""
        with removed as (
            delete from stored.{quoted(holding.view_name)}
            where site = $1 and release_id = $2 and group_id in (select unnest($3::bigint[]))
            returning copies
        )
        update wardflow.releases set
            row_count = row_count - (select coalesce(sum(copies), 0) from removed),
            withdrawn_groups = withdrawn_groups || ($3::bigint[])::integer[]
        where site = $1 and release_id = $2
        """,
        holding.site,
        holding.release_id,
        groups,
    )


def remove_release(warehouse: Database, holding: Holding) -> None:
    """The manifest stays, as the record that the rows were once there."""
    warehouse.execute(
        f"""
        with removed as (
            delete from stored.{quoted(holding.view_name)} where site = $1 and release_id = $2
        )
        update wardflow.releases set row_count = 0, withdrawn = true
        where site = $1 and release_id = $2
        """,
        holding.site,
        holding.release_id,
    )


def marks(warehouse: Database, site: str) -> tuple[str | None, str | None]:
    """The ledger's latest event that the warehouse was told of, and the site key's fingerprint."""
    [row] = warehouse.table("select * from wardflow.sites where name = $1", site).to_pylist()
    return row["ledger_mark"], row["key_fingerprint"]


def set_marks(warehouse: Database, site: str, ledger_mark: str, key_fingerprint: str) -> None:
    warehouse.execute(
        "update wardflow.sites set ledger_mark = $2, key_fingerprint = $3 where name = $1",
        site,
        ledger_mark,
        key_fingerprint,
    )
