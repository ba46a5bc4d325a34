import csv
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.evaluate.central import load_model
from tests.hospital import execute, policy, rows, value

NOTHING_THERE = "select to_regnamespace('wardflow') is null"


def run(wardflow, site, *options):
    return wardflow("run", "--home", site.home, "--json", *options).figures


def approve(wardflow, site, *options):
    return wardflow("approve", "--home", site.home, "--by", "steward", "--json", *options).figures


def test_a_first_release_waits_then_loads_once_and_is_scored(wardflow, site):
    first = run(wardflow, site)["readmission"]
    assert first["outcome"] == "waiting"
    assert value(site.warehouse, NOTHING_THERE)

    approved = approve(wardflow, site)
    again = run(wardflow, site, "--flush")["readmission"]

    tally = first["tally"]
    expected = tally["harmonization"]["rows_out"] - tally["opted_out"]
    assert approved["rows"] == value(site.warehouse, "select count(*) from readmission") == expected
    assert (again["outcome"], again["tally"]["released_before"]) == ("nothing", expected)
    stored = value(site.warehouse, "select auc from wardflow.scores where site is null")
    assert approved["evaluation"]["auc"] == pytest.approx(stored)
    assert "Released to the warehouse" in Path(approved["report"]).read_text()


def test_each_load_is_scored_for_the_dataset_each_site_and_each_release(wardflow, site, tmp_path):
    run(wardflow, site)
    approve(wardflow, site)

    second = run(wardflow, site, "--as-of", site.advance(60), "--flush")["readmission"]

    assert second["outcome"] == "released"
    latest = rows(site.warehouse, "select * from wardflow.scores where evaluation = 2")
    sizes = {score["release_id"] or score["site"]: score["row_count"] for score in latest}
    assert sizes[second["release"]["id"]] == second["release"]["rows"]
    assert (
        sizes[None]
        == sizes["simulated"]
        == value(site.warehouse, "select count(*) from readmission")
    )
    [saved] = rows(
        site.warehouse, "select id, model from wardflow.evaluations where model is not null"
    )
    assert saved["id"] == 2
    wardflow("export", "readmission", tmp_path / "out.parquet", "--home", site.home)
    assert load_model(saved["model"]).predict(pq.read_table(tmp_path / "out.parquet")).std() > 0


def test_a_failed_evaluation_leaves_the_release_loaded(wardflow, site, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("a cell value")

    monkeypatch.setattr("pipeline.evaluate.central.score_dataset", fail)
    run(wardflow, site)

    finished = wardflow("approve", "--home", site.home, "--json")

    assert (finished.figures["state"], finished.figures["evaluation"]) == ("loaded", None)
    assert "the evaluation failed" in finished.err
    assert "a cell value" not in finished.err


def test_a_dry_run_writes_a_report_and_proposes_nothing(wardflow, site):
    dry = run(wardflow, site, "--dry-run")["readmission"]

    assert "A dry run" in Path(dry["report"]).read_text()
    assert wardflow("releases", "--home", site.home, "--json").figures == {"releases": []}
    assert value(site.warehouse, NOTHING_THERE)


def test_a_release_that_breaks_k_is_blocked_and_cannot_be_approved(wardflow, site, monkeypatch):
    import pipeline.anonymize

    sound = pipeline.anonymize.apply_policy

    def too_weak(table, policy, **options):
        return sound(table, policy.model_copy(update={"k": 5}), **options)

    monkeypatch.setattr("pipeline.anonymize.apply_policy", too_weak)

    finished = wardflow("run", "--home", site.home)

    assert finished.code == 1
    assert "at least 11 different patients: Not so for" in finished.err
    [blocked] = wardflow("releases", "--home", site.home, "--json").figures["releases"]
    assert "Blocked." in Path(blocked["report"]).read_text()
    assert "is blocked" in wardflow("approve", blocked["id"], "--home", site.home).err
    assert value(site.warehouse, NOTHING_THERE)


def drop_table(site):
    execute(site.source, "drop table icu_stays")


def rename_column(site):
    execute(site.source, "alter table encounters rename discharged_at to discharge_at")


def keep_few_patients(site):
    execute(
        site.source,
        "delete from encounters where patient_id is null or patient_id not in "
        "(select patient_id from encounters order by admitted_at limit 9)",
    )
    execute(site.source, "delete from icu_stays")


def misname_a_column(site):
    site.configure_dataset(policy=policy(quasi_identifiers=["AGES"]))


@pytest.mark.parametrize(
    ("break_it", "message"),
    [
        (drop_table, '"icu_stays"'),
        (rename_column, '(closest: "discharge_at")'),
        (keep_few_patients, "k = 11"),
        (misname_a_column, 'column "AGES" is not in the table (closest: "AGE")'),
        (lambda site: site.configure_dataset(policy=policy(k=1)), "policy.k: this must be greater"),
        (lambda site: site.configure(source="postgresql://me@/db?host=/none"), "cannot be reached"),
        (lambda site: site.configure(ledger="postgresql://me@/db?host=/none"), "reach the ledger"),
        (lambda site: site.configure(source="env:NOT_SET_ANYWHERE"), "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_the_warehouse_alone(
    wardflow, site, break_it, message
):
    break_it(site)

    finished = wardflow("run", "--home", site.home)

    [error] = [line for line in finished.err.splitlines() if not line[:2].isdigit()]
    assert finished.code == 1
    assert error.startswith("Error: ")
    assert message in error
    assert value(site.warehouse, NOTHING_THERE)


def test_check_lists_every_problem_and_releases_nothing(wardflow, site):
    assert wardflow("check", "--home", site.home).code == 0
    drop_table(site)
    rename_column(site)
    misname_a_column(site)
    site.configure(opt_outs="absent.txt")

    finished = wardflow("check", "--home", site.home)

    assert finished.code == 1
    for cause in ('"icu_stays"', '"discharged_at"', '"AGES"', "absent.txt"):
        assert cause in finished.err
    assert value(site.warehouse, NOTHING_THERE)


def test_users_text_stays_text_in_the_report_and_the_export(wardflow, site, tmp_path):
    script, formula = "<script>alert(1)</script>", "=1+1"
    execute(
        site.source,
        "update encounters set ward = case when ward = 'Surgery' then $1 else $2 end",
        script,
        formula,
    )
    mapping = Path(site.settings["datasets"]["readmission"]["mapping"]).read_text()
    with_ward = mapping.replace("  inpatient:", "  extra: {WARD: ward}\n  inpatient:")
    (site.home / "mapping.yaml").write_text(with_ward)
    site.configure_dataset(
        mapping="mapping.yaml", policy=policy(plain=["READMISSION_30_DAYS", "WARD"])
    )
    run(wardflow, site)

    page = Path(approve(wardflow, site, "--comment", script, "--no-evaluate")["report"]).read_text()
    wardflow("export", "readmission", tmp_path / "out.csv", "--home", site.home)

    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 2
    assert "http" not in page.replace("http-equiv", "")
    with (tmp_path / "out.csv").open() as exported:
        assert {row["WARD"] for row in csv.DictReader(exported)} == {script, f"'{formula}"}
