"""Each check against earlier nights catches its fault, and stays quiet without one."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.year import false_drift_alarms, false_volume_alarms
from pipeline.errors import WardflowError
from pipeline.validate import source
from pipeline.validate.drift import check_drift

NIGHT = date(2025, 6, 1)


def verdict(finding):
    return "passed" if finding.passed else finding.severity


def stays(count, seed=0, age=60, women=0.5, icu=0.05, no_outcome=0.02):
    random = np.random.default_rng(seed)
    return pa.table(
        {
            "AGE": random.normal(age, 17, count).astype(int),
            "SEX": np.where(random.random(count) < women, "Female", "Male"),
            "ICU": (random.random(count) < icu).astype(int),
            "OUTCOME": pa.array(
                random.integers(4, size=count), mask=random.random(count) < no_outcome
            ),
        }
    )


@pytest.mark.parametrize(
    ("check", "arguments", "expected"),
    [
        (source.check_silence, (NIGHT - timedelta(6), NIGHT), "passed"),
        (source.check_silence, (NIGHT - timedelta(7), NIGHT), "warning"),
        (source.check_size, (9900, 10_000), "passed"),
        (source.check_size, (9899, 10_000), "warning"),
        (source.check_size, (4999, 10_000), "error"),
        (source.check_keys, (10_000, 3000, 2990, 900), "passed"),  # deleted over the years
        (source.check_keys, (10_000, 200, 0, 200), "warning"),
        (source.check_keys, (10_000, 6000, 6000, 6000), "error"),
        (source.check_opt_outs_remain, (95, 100), "passed"),
        (source.check_opt_outs_remain, (94, 100), "warning"),
        (source.check_opt_outs_match, (1000, True), "passed"),
        (source.check_opt_outs_match, (3, False), "warning"),
    ],
)
def test_thresholds(check, arguments, expected):
    assert verdict(check(*arguments)) == expected


@pytest.mark.parametrize(
    ("last_week", "expected"), [(32, "passed"), (26, "passed"), (16, "warning"), (55, "warning")]
)
def test_volume_compares_the_last_week_with_the_time_before(last_week, expected):
    arrivals = {NIGHT - timedelta(days): last_week if days < 7 else 32 for days in range(100)}

    assert verdict(source.check_volume(arrivals, NIGHT)) == expected


def test_volume_allows_for_nights_without_a_run():
    arrivals = {NIGHT - timedelta(days): 32 for days in range(10, 100)} | {NIGHT: 320}

    assert source.check_volume(arrivals, NIGHT).passed


@pytest.mark.parametrize(
    ("nights", "fault", "check", "column"),
    [
        (1, {"no_outcome": 1}, "missing shares", "OUTCOME"),
        (7, {"no_outcome": 0.2}, "missing shares", "OUTCOME"),
        (1, {"women": 1}, "drift", "SEX"),
        (1, {"age": 5}, "drift", "AGE"),
        (28, {"age": 66}, "drift", "AGE"),
        (7, {"icu": 0.25}, "drift", "ICU"),
    ],
)
def test_a_change_in_recent_arrivals_is_named(nights, fault, check, column):
    table = pa.concat_tables([stays(32 * nights, 1, **fault), stays(32 * (120 - nights))])

    [failed] = [f for f in check_drift(table, np.arange(32 * 120) // 32) if not f.passed]

    assert (failed.name, failed.severity) == (check, "warning")
    assert [name for name in table.column_names if name in failed.observed] == [column]


@pytest.mark.parametrize("rate", [2, 32, 300])
def test_twenty_stationary_years_raise_under_one_volume_alarm_in_ten(rate):
    assert false_volume_alarms(rate, 20 * 365) < 2


def test_five_stationary_years_raise_no_drift_alarm():
    assert false_drift_alarms(stays(20_000), 32, 5 * 365) == 0


def test_a_warning_on_a_quiet_night_holds_the_next_release(ward):
    for encounter in ward.discharge(40):
        ward.patients[encounter.patient]["sex"] = ""
    assert ward.run().outcome == "nothing"

    ward.night += timedelta(29)
    held = ward.run(flush=True)

    assert held.outcome == "waiting"
    assert "SEX (0% to 100% missing)" in held.message
    assert ward.approve().state == "loaded"


def test_a_silent_source_and_doubtful_opt_outs_hold_the_release(ward):
    ward.refusals += [encounter.patient for encounter in ward.discharge(9)]
    ward.run()
    ward.refusals.clear()
    ward.opt_out_file += ["MRN 1", "MRN 2", "MRN 3"]
    ward.write()
    ward.night += timedelta(7)

    run = ward.run(write=False, flush=True)

    assert run.outcome == "waiting"
    assert {f.name for f in run.findings if not f.passed} == {"silence", "opt-outs", "opt-out keys"}


def test_a_halved_source_blocks_every_night_until_it_is_back(ward):
    everything, ward.encounters = ward.encounters, dict(list(ward.encounters.items())[:20])

    for _ in range(2):
        with pytest.raises(WardflowError, match=r"blocked\. The source went from 61 to 21"):
            ward.run(flush=True)

    ward.encounters = everything
    ward.discharge(12)
    ward.release()
    assert ward.tags() == sorted(everything)


def test_renumbered_records_are_blocked_until_a_rebuild_even_if_withdrawn(ward):
    ward.withdraw(ward.releases()[0].id)
    for encounter in ward.encounters.values():
        encounter.id += "new"
        encounter.admitted -= timedelta(1)

    with pytest.raises(WardflowError, match=r"release them twice.*`wardflow rebuild`"):
        ward.run(flush=True)

    ward.release(rebuild=True)
    ward.discharge(12)
    assert ward.run(flush=True).outcome == "released"
    assert ward.tags() == sorted(ward.encounters)
