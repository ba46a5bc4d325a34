"""Two hospitals, an analyst and one warehouse, each with a login of its own."""

import uuid
from collections import Counter
from types import SimpleNamespace

import pytest

from pipeline.cli.app import main
from pipeline.errors import WardflowError
from tests.hospital import execute, value
from tests.release.ward import Ward, column


@pytest.fixture(scope="module")
def central(cluster, new_database, tmp_path_factory):
    name = f"central_{uuid.uuid4().hex}"
    execute(cluster.url("postgres"), f"create role {name}_owner login createrole")
    execute(cluster.url("postgres"), f"create database {name} owner {name}_owner")
    urls = {
        who: cluster.url(name, f"{name}_{who}") for who in ("owner", "north", "south", "reader")
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARDFLOW_WAREHOUSE_OWNER", urls["owner"])
        for command in (
            ["setup"],
            ["add-site", "north", f"{name}_north"],
            ["add-site", "south", f"{name}_south"],
            ["add-analyst", f"{name}_reader"],
        ):
            with pytest.raises(SystemExit, match="0"):
                main(["warehouse", *command])
    wards = {
        site: Ward(tmp_path_factory.mktemp(site), new_database(), urls[site], site, stays)
        for site, stays in (("north", 60), ("south", 40))
    }
    for ward in wards.values():
        ward.release()
    return SimpleNamespace(reader=urls["reader"], **wards)


def rows_by_site(central):
    return Counter(column(central.reader, "select site from stays"))


def test_one_view_holds_both_and_an_erasure_touches_only_its_own(central):
    assert rows_by_site(central) == {"north": 60, "south": 40}
    patient = next(iter(central.north.patients))
    assert patient in central.south.patients

    [cost] = central.north.erase(patient).datasets

    assert rows_by_site(central) == {"north": 60 - cost.rows_withdrawn, "south": 40}


def test_each_release_has_a_manifest_of_totals(central):
    [release] = central.south.releases()

    [manifest] = column(
        central.reader, "select manifest from wardflow.releases where site = 'south'"
    )

    assert manifest["content_hash"] == release.content_hash
    assert (manifest["rows"], manifest["policy"]["k"]) == (40, 4)
    assert 0 < manifest["loss"]["gil"] < 1
    assert {"wardflow", "python"} < set(manifest["versions"])
    assert manifest["policy"]["quasi_identifiers"] == ["AGE", "SEX", "CURADM_DAYS"]


@pytest.mark.parametrize(
    "change",
    [
        "delete from stored.stays where site = 'south'",
        "update wardflow.releases set withdrawn = true where site = 'south'",
        "update wardflow.sites set ledger_mark = null where name = 'south'",
    ],
)
def test_a_site_cannot_change_anothers_rows(central, change):
    counted = f"with changed as ({change} returning 1) select count(*) from changed"

    assert value(central.north.warehouse, counted) == 0
    with pytest.raises(WardflowError, match="lacks a privilege"):
        execute(central.reader, change)


@pytest.mark.parametrize(
    "change",
    [
        "insert into stored.stays select * from stored.stays where site = 'south'",
        "insert into wardflow.releases (site, release_id, view_name, manifest, row_count) "
        "values ('south', 'r9', 'stays', '{}', 0)",
        "update stored.stays set site = 'south'",
        "update wardflow.releases set manifest = '{}'",
        "update wardflow.sites set name = 'west'",
        "truncate stored.stays",
        "drop view stays",
        "create table public.mine (x integer)",
    ],
)
def test_neither_a_site_nor_an_analyst_may_do_more(central, change):
    for url in (central.north.warehouse, central.reader):
        with pytest.raises(WardflowError, match="lacks a privilege"):
            execute(url, change)


def test_a_hospital_cannot_run_under_anothers_name(central, tmp_path, new_database):
    mistaken = Ward(tmp_path, new_database(), central.north.warehouse, site="south")

    with pytest.raises(WardflowError, match='load for the site "south"'):
        mistaken.run()


def test_the_prompt_takes_the_analysts_role_from_a_sites_login(central, wardflow):
    query = "select current_user::text as role, count(distinct site) as sites from stays"

    [row] = wardflow("sql", query, "--json", "--home", central.north.home).figures

    assert row["role"].endswith("_analyst")
    assert row["sites"] == 2
