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


def ledger_mark(warehouse: Database, site: str) -> str | None:
    """The latest event of the site's ledger that the warehouse has been told of."""
    return warehouse.value("select ledger_mark from wardflow.sites where name = $1", site)


def set_ledger_mark(warehouse: Database, site: str, mark: str) -> None:
    warehouse.execute("update wardflow.sites set ledger_mark = $2 where name = $1", site, mark)
