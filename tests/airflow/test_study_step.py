import pytest

from pipeline.errors import WardflowError
from pipeline.steps.site import open_site
from pipeline.steps.study import StudyOptions, study_dataset
from tests.airflow import wards
from tests.hospital import make_site, rows

QUICK = StudyOptions(ks=[11], synthesis=False)


@pytest.fixture
def flat_site(tmp_path, new_database):
    site = make_site(tmp_path, new_database, stays=50)
    site.configure(datasets={"wards": wards.dataset(tmp_path / "wards")})
    return site


def patients(numbers):
    return "".join(f"{wards.MARKER}-wards-{number}\n" for number in numbers)


def whole_ledger(site):
    tables = rows(site.ledger, "select tablename::text from pg_tables where schemaname = 'ledger'")
    return {
        name: rows(site.ledger, f"select t::text from ledger.{name} t order by 1")
        for name in (table["tablename"] for table in tables)
    }


def test_a_study_sees_no_barred_patient_and_changes_nothing(flat_site, wardflow):
    home = flat_site.home
    (home / "erase.txt").write_text(patients(range(10)))
    assert wardflow("erase", home / "erase.txt", "--yes", "--home", home).code == 0
    assert wardflow("run", "--home", home, "--json").figures["wards"]["outcome"] == "waiting"
    # A run would now void the waiting release.
    (home / "opt-outs.txt").write_text(patients(range(10, 40)))
    flat_site.configure(opt_outs="opt-outs.txt")
    before = whole_ledger(flat_site)

    with open_site(home) as site:
        result, report = study_dataset(site, "wards", QUICK)

    assert result.design.rows == 400 - 10 - 30
    assert result.design.features == ["age", "ward", "unit"]
    assert result.design.qi_sets == {"policy": ["age", "ward"]}
    assert report.parent == home / "reports" and report.is_file()
    assert whole_ledger(flat_site) == before
    assert list((home / "work").iterdir()) == []


def test_a_study_needs_a_target(flat_site):
    flat_site.configure_dataset("wards", policy={"quasi_identifiers": ["age"]})

    with open_site(flat_site.home) as site, pytest.raises(WardflowError, match="needs a `target`"):
        study_dataset(site, "wards", QUICK)
