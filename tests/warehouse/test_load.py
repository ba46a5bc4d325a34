"""Write, audit, publish, and reading back."""

import math
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.errors import WardflowError
from pipeline.files import read_table
from pipeline.postgres.database import connect
from pipeline.postgres.migrate import migrate
from pipeline.synthesize.policy import SynthesisPolicy
from pipeline.warehouse import holdings, roles
from pipeline.warehouse.describe import describe, pack_flags
from pipeline.warehouse.load import publish

POLICY = MondrianPolicy(k=2, quasi_identifiers=["AGE", "SEX"], plain=["LABEL"], target="LABEL")
ROWS = pa.table(
    {
        "group_id": [1, 0, 1, 0, 0],
        "AGE_min": [60.0, 20.0, 60.0, 20.0, 20.0],
        "AGE_max": [80.0, 40.0, 80.0, 40.0, 40.0],
        "SEX": [["F", "M"], ["F"], ["F", "M"], ["F"], ["F"]],
        "LABEL": [1, 0, 0, 1, 0],
    }
)


@pytest.fixture
def warehouse(new_database, monkeypatch, tmp_path):
    """Commands reach it as in the central zone, where there is no home."""
    with connect(new_database(), "the warehouse") as database:
        migrate(database, "warehouse")
        roles.require_site(database, "north")
        monkeypatch.setenv("WARDFLOW_WAREHOUSE", database.url)
        monkeypatch.chdir(tmp_path)
        yield database


def load(warehouse, rows=ROWS, policy=POLICY, release_id="r1", claims=None):
    totals = {"content_hash": "", "as_of": None, "groups": len(rows["group_id"].unique())}
    manifest = describe(rows.drop_columns("group_id"), policy, {"AGE": "Years."}, loss={}, **totals)
    publish(warehouse, "north", "stays", release_id, manifest.model_copy(update=claims), rows)


def with_column(name, values):
    return ROWS.set_column(ROWS.column_names.index(name), name, [values])


def test_the_view_gives_the_rows_back_in_an_order_of_its_own(warehouse):
    load(warehouse)

    seen = warehouse.table("table stays").drop_columns(["site", "release_id"])

    assert seen.to_pylist() == ROWS.take([1, 4, 3, 2, 0]).to_pylist()


def test_awkward_names_and_values_arrive_unchanged(warehouse):
    row = {
        "group_id": 0,
        'Η "x"; %s $1 {y}_min': -math.inf,
        'Η "x"; %s $1 {y}_max': math.inf,
        "ON_min": date.min,
        "ON_max": date.max,
        "SET": [None, "NULL", "", 'a,"b"\\'],
        "TEXT": "'); drop table stays; --\n",
        "BIG": 2**63 - 1,
        "FLAG": True,
    }
    rows = [row, row | {"TEXT": None, "BIG": None, "FLAG": None}]
    quasi = ['Η "x"; %s $1 {y}', "ON", "SET"]
    policy = MondrianPolicy(k=2, quasi_identifiers=quasi, plain=["TEXT", "BIG", "FLAG"])

    load(warehouse, pa.Table.from_pylist(rows), policy)

    assert warehouse.table("table stays").drop_columns(["site", "release_id"]).to_pylist() == rows


@pytest.mark.parametrize(
    ("rows", "claims", "failure"),
    [
        (ROWS, {"rows": 6}, "number of rows"),
        (ROWS, {"groups": 3}, "number of groups"),
        (ROWS, {"k": 3}, "fewer than k"),
        (with_column("group_id", [1, 0, 1, 0, 2]), {}, "fewer than k"),
        (with_column("group_id", [0] * 5), {}, "spans several classes"),
    ],
)
def test_the_audit_refuses_a_release_and_leaves_nothing(warehouse, rows, claims, failure):
    with pytest.raises(WardflowError, match=failure):
        load(warehouse, rows, claims=claims)

    assert warehouse.value("select to_regclass('stays') is null")
    assert holdings.holdings(warehouse, "north") == {}


def test_withdrawals_keep_the_catalogue_true(warehouse):
    load(warehouse)
    load(warehouse, release_id="r2")
    held = holdings.holdings(warehouse, "north")

    holdings.remove_groups(warehouse, held["r1"], [0])
    holdings.remove_release(warehouse, held["r2"])

    assert warehouse.values("select release_id || '/' || group_id from stays") == ["r1/1"] * 2
    left = holdings.holdings(warehouse, "north")
    assert (left["r1"].row_count, left["r1"].withdrawn_groups) == (2, {0})
    assert (left["r2"].row_count, left["r2"].withdrawn) == (0, True)


def test_changed_columns_get_a_new_view_and_export_asks_which(warehouse, wardflow):
    narrower = POLICY.model_copy(update={"quasi_identifiers": ["AGE"]})
    load(warehouse)
    load(warehouse, ROWS.drop_columns("SEX"), narrower, "r2")
    load(warehouse, release_id="r3")

    assert warehouse.values("select distinct release_id from stays order by 1") == ["r1", "r3"]
    assert warehouse.values("select distinct release_id from stays_v2") == ["r2"]
    assert "--version: 1 (10 rows), 2 (5 rows)" in wardflow("export", "stays", "out.csv").err
    assert 'closest: "stays"' in wardflow("export", "stay", "out.csv").err
    assert wardflow("export", "stays", "out.csv", "--version", 2, "--json").figures["rows"] == 5


def test_export_writes_the_view_or_features_with_a_dictionary(warehouse, wardflow):
    load(warehouse)

    wardflow("export", "stays", "rows.parquet")
    wardflow("export", "stays", "features.csv", "--features")

    assert pq.read_table("rows.parquet").to_pylist() == warehouse.table("table stays").to_pylist()
    features = read_table("features.csv")
    assert features["AGE"].to_pylist() == [30, 30, 30, 70, 70]
    assert features["LABEL"].to_pylist() == [0, 0, 1, 0, 1]
    meanings = {row["column"]: row for row in read_table("rows.parquet.dictionary.csv").to_pylist()}
    assert meanings["AGE_min"]["description"] == "The class's lower bound. Years."
    described = read_table("features.csv.dictionary.csv")["column"].drop_null().to_pylist()
    assert described == features.column_names


def test_diagnoses_are_stored_as_lists_and_exported_as_flags(warehouse, wardflow):
    flags = {"250": [0, 1, 1], "401": [0, 0, 1], "999": [0, 0, 0]}
    packed = pack_flags(pa.table({"group_id": [0] * 3, **flags}), keep=["group_id"])
    load(warehouse, packed, SynthesisPolicy(method="tabddpm", all_columns=True))

    wardflow("export", "stays", "flags.parquet", "--features")

    assert warehouse.values('select "CATEGORIES" from stays') == [[], ["250"], ["250", "401"]]
    assert pq.read_table("flags.parquet").to_pydict() == {"250": [0, 1, 1], "401": [0, 0, 1]}


def test_sql_reads_and_does_not_write(warehouse, wardflow):
    load(warehouse)

    counted = wardflow("sql", "select site, count(*) from stays group by 1; ", "--json")
    deleted = wardflow("sql", "delete from stored.stays")
    insisted = wardflow("sql", "set transaction read write; delete from stored.stays")

    assert counted.figures == [{"site": "north", "count": 5}]
    assert deleted.code and "read-only" in deleted.err
    assert insisted.code and "permission denied" in insisted.err
    assert warehouse.value("select count(*) from stays") == 5
