from datetime import date

import pytest

from pipeline.errors import WardflowError
from pipeline.files import read_table

DAYS_AND_LABEL = ("CURADM_DAYS", "READMISSION_30_DAYS")
ICU = "icu_stay: {table: icu, encounter: visit, started: start, ended: stop}\n"


def test_day_30_is_a_readmission_and_day_31_is_not(hospital):
    hospital.visits(
        "a,1,2020-01-01 23:50,2020-01-05 00:10",
        "b,1,2020-02-04 23:00,2020-02-06 09:00",
        "c,1,2020-03-08 02:10,2020-03-08 18:00",
    )
    history = hospital.rows(*DAYS_AND_LABEL, "PREVADM_NO", "PREVADM_DAYS")
    assert history == [(4, 1, 0, 0), (2, 0, 1, 4), (1, 0, 2, 6)]


def test_nested_encounters_and_same_day_transfers_are_one_stay(hospital):
    hospital.visits(
        "a,1,2021-03-01,2021-03-20 10:00,Improvement,A",
        "b,1,2021-03-05,2021-03-07,Deterioration,B",
        "c,1,2021-03-20 08:00,2021-03-20 15:00,Healing,C",
        "d,1,2021-04-10,2021-04-12,,D",
        more=",result,ward",
    ).write(icu="visit,start,stop; b,2021-03-05,2021-03-07; b,2021-03-05,2021-03-07")
    extra = "  outcome: result\n  extra: {IN: ward, OUT: {column: ward, take: last}}\n"
    result = hospital.run(extra + ICU)
    assert [tuple(row.values()) for row in result.table.to_pylist()] == [
        (50, "Female", 19, "Healing", 1, 0, 0, 0, 1, "A", "C"),
        (50, "Female", 2, None, 0, 1, 19, 2, 0, "D", "D"),
    ]
    assert result.records.to_pylist() == [["a", "b", "c"], ["d"]]
    assert result.patients.to_pylist() == ["1", "1"]


def test_what_the_source_cannot_supply_is_missing_not_zero(hospital):
    hospital.visits("a,1,2020-01-01,2020-01-02,1", "b,2,2020-01-01,2020-01-02,", more=",icu")
    assert hospital.rows("CURRICU_FLAG", "PREVICU_DAYS") == [(None, None)] * 2
    assert hospital.rows("CURRICU_FLAG", more="  icu: icu\n") == [(1,), (None,)]


def test_bad_rows_are_rejected_by_key_and_reason(hospital):
    hospital.write(patients="id,sex,born,died; 1,F,1970-06-15,2021-05-10").visits(
        "ok,1,2020-09-01,2020-09-04",
        "ok,1,2020-09-01,2020-09-04",
        "ok,1,2020-09-01,",
        "backwards,1,2020-07-01 16:00,2020-07-01 09:00",
        "ghost,1,2021-05-11,2021-05-12",
        "forgotten,1,2019-01-01,",
        "orphan,9,2020-05-01,2020-05-02",
        "unborn,1,1960-05-01,1960-05-02",
    )
    result = hospital.run()
    counts = result.counts.entities["encounter"]
    assert (counts.read, counts.used, counts.excluded) == (8, 1, {"repeated row": 1})
    listed = read_table(hospital.problems).to_pydict()
    assert dict(zip(listed["key"], listed["problem"], strict=True)) == {
        "ok": "open for over a year",
        "backwards": "ends before it begins",
        "ghost": "begins after death",
        "forgotten": "open for over a year",
        "orphan": "has no patient",
        "unborn": "begins before birth",
    }
    assert len(result.owners) == 6


def test_a_discharge_without_a_time_is_not_before_that_days_admission(hospital):
    assert hospital.visits("a,1,2020-07-01 16:00,2020-07-01").rows("CURADM_DAYS") == [(1,)]


def test_fatal_and_open_stays_are_left_out_but_count_as_readmissions(hospital):
    hospital.write(patients="id,sex,born,died; 1,F,1970,2021-05-10; 2,M,1950,").visits(
        "a,1,2021-04-01,2021-04-20",
        "b,1,2021-05-01,2021-05-10",
        "c,2,2021-10-01,2021-10-06",
        "d,2,2021-10-16,2022-02-01",
    )
    result = hospital.run()
    assert result.table["READMISSION_30_DAYS"].to_pylist() == [1, 1]
    assert (result.counts.stays_formed, result.counts.ended_in_death) == (4, 1)


def test_a_stay_is_final_37_days_after_discharge(hospital):
    hospital.visits("a,1,2021-11-20,2021-11-25", "b,2,2021-11-20,2021-11-26")
    assert hospital.run().patients.to_pylist() == ["1"]
    assert hospital.run("late_entry_days: 6\n").patients.to_pylist() == ["1", "2"]
    assert hospital.run("closed: true\n", as_of=None).patients.to_pylist() == ["1", "2"]


def test_a_typo_in_the_far_future_does_not_hide_a_stale_source(hospital):
    hospital.visits("a,1,2021-01-01,2021-01-05", "b,2,2021-06-01,2021-06-03", "c,2,2201-01-01,")
    result = hospital.run(trust_as_of=False)
    assert (result.as_of, result.latest_event) == (date(2021, 6, 3), date(2021, 6, 3))
    assert result.patients.to_pylist() == ["1"]


def test_an_empty_result_names_the_date_range(hospital):
    with pytest.raises(WardflowError, match="2110-01-01 to 2110-01-05"):
        hospital.visits("a,1,2110-01-01,2110-01-05").run()


@pytest.mark.parametrize(
    ("born", "age"),
    [
        ("1950", 69),
        ("1980-06", 40),
        ("2000-06-30", 20),
        ("1720-01-01", 90),
        ("2020", 0),
        ("", None),
    ],
)
def test_age(hospital, born, age):
    hospital.write(patients=f"id,sex,born,died; 1,F,{born},").visits("a,1,2020-06-30,2020-07-02")
    assert hospital.rows("AGE") == [(age,)]


@pytest.mark.parametrize(
    ("start", "settings", "days"),
    [
        ("2020-09-01T23:30:00-05:00", "", 3),
        ("2020-09-01T23:30:00-05:00", "timezone: Europe/Athens\n", 2),
        ("2020-09-01 23:30:00", "timezone: Europe/Athens\n", 3),
        ("2020-09-01 23:30:00", "timezone: Europe/Athens\nstored_timezone: UTC\n", 2),
        ("2020-09-01", "timezone: America/Chicago\nstored_timezone: UTC\n", 3),
    ],
)
def test_dates_are_the_hospitals_local_dates(hospital, start, settings, days):
    hospital.visits(f"a,1,{start},2020-09-04")
    assert hospital.rows("CURADM_DAYS", more=settings) == [(days,)]


@pytest.mark.parametrize(
    ("merges", "survivor"), [("1,2; 2,3", "3"), ("1,2; 2,3; 3,1", "1"), ("1,2; 1,3", "2")]
)
def test_merged_patients_are_one_even_in_a_cycle_or_a_fork(hospital, merges, survivor):
    hospital.write(patients="id,sex,born,died; 1,F,1970,; 2,F,1970,; 3,F,1970,")
    hospital.write(merges=f"old,new; {merges}", refusals="id; 1")
    hospital.visits("a,1,2020-01-01,2020-01-03", "b,3,2020-01-10,2020-01-11")
    result = hospital.run(
        "merge: {table: merges, old: old, new: new}\nopt_out: {table: refusals, patient: id}\n"
    )
    assert result.table["READMISSION_30_DAYS"].to_pylist() == [1, 0]
    assert result.merges["patient"].to_pylist() == [survivor] * 2
    assert result.owners["patient"].to_pylist() == [survivor] * 2
    assert result.opt_outs.to_pylist() == [survivor]


def test_a_placeholder_cannot_merge_everyone(hospital):
    hospital.write(merges="old,new; " + "; ".join(f"{n},0" for n in range(1, 300)))
    with pytest.raises(WardflowError, match="300 patients merge into one"):
        hospital.visits("a,1,2020-01-01,2020-01-03").run(
            "merge: {table: merges, old: old, new: new}"
        )
