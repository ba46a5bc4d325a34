"""Slips by an operator or a steward, each of which must be harmless and easy to put right."""

import signal
import subprocess
import sys
from datetime import date, timedelta

import pytest

from pipeline.errors import WardflowError, interrupted, without_patient_values
from tests.hospital import execute
from tests.release.ward import MARKER, column


def test_an_as_of_date_in_the_future_is_refused_and_forgotten(ward):
    tonight, ward.night = ward.night, date.today() + timedelta(365)
    with pytest.raises(WardflowError, match="is in the future"):
        ward.run()

    ward.night = tonight
    assert ward.run().outcome == "nothing"


@pytest.mark.parametrize("line", ["{} # phoned", "{} 2024-03-01", "{}|web", "Smith {}"])
def test_a_key_with_a_note_beside_it_is_refused_rather_than_missed(ward, line):
    published, [new, *_] = ward.tags(), ward.discharge(12)
    ward.run()
    ward.opt_out_file += ["patient key", line.format(new.patient)]

    for attempt in (lambda: ward.run(flush=True), lambda: ward.erase(*ward.opt_out_file)):
        with pytest.raises(WardflowError, match="1 of its lines hold a patient's key") as refusal:
            attempt()
        assert MARKER not in str(refusal.value)
    assert ward.tags() == published


def test_a_name_that_is_taken_in_the_warehouse_costs_no_records(new_ward):
    execute(new_ward.warehouse, "create table stays (other integer)")
    new_ward.run()
    with pytest.raises(WardflowError, match='the name that "stays" needs'):
        new_ward.approve()
    assert new_ward.states() == ["approved"]

    execute(new_ward.warehouse, "drop table stays")
    new_ward.run()
    assert new_ward.tags() == sorted(new_ward.encounters)


def test_the_order_of_a_policys_columns_does_not_split_the_dataset(ward):
    ward.set_policy(quasi_identifiers=["SEX", "CURADM_DAYS", "AGE"])
    ward.discharge(12)
    ward.release()

    assert column(ward.warehouse, "select view_name from wardflow.versions") == ["stays"]
    assert max(row["CURADM_DAYS_min"] for row in ward.published()) < 10
    assert ward.tags() == sorted(ward.encounters)


def test_a_dropped_datasets_release_can_only_be_rejected(new_ward):
    new_ward.run()
    new_ward.configure(datasets={"other": new_ward.settings["datasets"]["stays"]})

    with pytest.raises(WardflowError, match="no longer has the dataset stays"):
        new_ward.approve()
    assert new_ward.reject().state == "rejected"


def test_after_a_withdrawal_the_next_release_waits(ward):
    ward.withdraw(ward.releases()[0].id)
    ward.discharge(12)

    assert ward.run(flush=True).message == "The release before it was withdrawn."


def test_ctrl_c_ends_a_run_that_waits_for_another(ward):
    command = [sys.executable, "-m", "pipeline", "run", "--home", ward.home]
    waiters = "select pid from pg_locks where locktype = 'advisory' and not granted"
    with ward.open() as site, site.working_on("stays"):
        run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while not column(ward.ledger, waiters):
            assert run.poll() is None
        run.send_signal(signal.SIGINT)

        assert "Error" not in run.communicate(timeout=120)[1]
        assert run.returncode == 130


def test_ctrl_c_that_a_library_turns_into_an_error_still_stops_the_work():
    interrupted.set()
    try:
        with pytest.raises(KeyboardInterrupt), without_patient_values():
            raise RuntimeError("Query interrupted")
    finally:
        interrupted.clear()
