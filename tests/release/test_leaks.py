"""Where patient data may and may not be."""

import os
import re
import stat
import time
from datetime import timedelta

import pytest

from pipeline.errors import WardflowError
from tests.release.ward import MAPPING, MARKER, column


def dump(url):
    tables = column(
        url,
        "select format('%I.%I', schemaname, tablename) from pg_tables "
        "where schemaname not in ('pg_catalog', 'information_schema')",
    )
    return "\n".join(
        row for table in tables for row in column(url, f"select t::text from {table} t")
    )


def has_marker(content):
    """In any case, as text or as PostgreSQL prints bytes."""
    content = content if isinstance(content, bytes) else content.encode()
    return bool(re.search(f"{MARKER}|{MARKER.encode().hex()}".encode(), content, re.IGNORECASE))


def crash(table, *arguments, **options):
    raise ValueError(f"cannot handle {MARKER}NAME")


def test_markers_stay_in_the_source_and_the_private_list_of_problems(
    new_ward, wardflow, cluster, monkeypatch, tmp_path, caplog
):
    ward, said = new_ward, []

    def command(*arguments, fails=False):
        finished = wardflow(*arguments, "--home", ward.home)
        assert bool(finished.code) == fails, finished.err
        said.append(finished.out + finished.err)

    def night(fails=False):
        ward.write()
        command("run", "--flush", "--as-of", ward.night, fails=fails)

    (ward.home / "mapping.yaml").write_text(MAPPING + "tolerance: 0.1\n")
    backwards, orphan, unreadable, refusing, erased = ward.discharge(5)
    backwards.discharged = backwards.admitted - timedelta(1)
    orphan.patient, unreadable.admitted = f"{MARKER}NOBODY", f"{MARKER}DATE"
    ward.opt_out_file.append(refusing.patient)
    night()
    command("approve")
    (tmp_path / "list.txt").write_text(erased.patient)
    command("erase", erased.patient, fails=True)
    command("erase", tmp_path / "list.txt")
    command("erase", tmp_path / "list.txt", "--yes", "--json")

    batch = ward.discharge(12)
    for function in (
        "pipeline.steps.snapshot.pseudonymize",
        "pipeline.anonymize.apply_policy",
        "pipeline.validate.suites.check_harmonized",
        "pipeline.steps.synchronize.publish",
    ):
        with monkeypatch.context() as patch:
            patch.setattr(function, crash)
            night(fails=True)
    night()
    ward.opt_out_file.append(f"{MARKER},{MARKER}")
    night(fails=True)
    ward.opt_out_file.pop()
    for encounter in batch:
        ward.patients[encounter.patient]["sex"] = f"{MARKER}CODE"
    night(fails=True)
    for arguments in (["releases"], ["audit"], ["export", "stays", ward.home / "out.csv"]):
        command(*arguments)

    assert {encounter.tag for encounter in batch} <= set(ward.tags())
    places = {"output": "\n".join(said), "log": caplog.text}
    places |= {"ledger": dump(ward.ledger), "warehouse": dump(ward.warehouse)}
    places["server log"] = (cluster.folder / "server.log").read_bytes()
    for path in filter(lambda path: path.is_file(), ward.home.rglob("*")):
        folder = path.relative_to(ward.home).parts[0]
        places[folder] = places.get(folder, b"") + path.read_bytes()
    assert {"reports", "out.csv"} < set(places)
    marked = {name for name, content in places.items() if has_marker(content)}
    assert marked - {"work"} == {"source", "opt-outs.txt", "problems"}


@pytest.fixture
def failed(new_ward, monkeypatch):
    """A ward whose last run crashed and left patient rows in its work folder."""
    new_ward.discharge(1)[0].patient = "nobody"
    with monkeypatch.context() as patch, pytest.raises(WardflowError):
        patch.setattr("pipeline.anonymize.apply_policy", crash)
        new_ward.run()
    assert files(new_ward, "work") and files(new_ward, "problems")
    return new_ward


def files(ward, *folders):
    return [path for name in folders for path in (ward.home / name).rglob("*") if path.is_file()]


def test_files_are_private_even_in_an_open_home(failed):
    failed.home.chmod(0o755)
    failed.run()

    made = [failed.home / name for name in ("key", "work", "problems", "outbox", "reports")]
    made += files(failed, "problems", "outbox", "reports")
    assert [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_failed_runs_files_expire_even_while_the_warehouse_is_away(failed):
    def age(days):
        for path in (failed.home / "work").iterdir():
            os.utime(path, (time.time() - days * 86_400,) * 2)

    failed.configure(work_days=3)
    left = files(failed, "work")
    age(2.9)
    failed.release()
    assert files(failed, "work", "outbox") == left

    age(3.1)
    failed.configure(warehouse=f"postgresql:///warehouse?host={failed.home}")
    with pytest.raises(WardflowError, match="Cannot reach the warehouse"):
        failed.run()
    assert files(failed, "work") == []


def test_an_erasure_purges_every_file_that_may_hold_the_patient(failed):
    failed.run()
    (failed.home / "outbox/left-by-a-crash.parquet").touch()

    failed.erase(next(iter(failed.patients)))

    assert files(failed, "work", "problems", "outbox") == []
