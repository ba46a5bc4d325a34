"""The simulated hospital's own nights, judged from its tables and the warehouse alone."""

from datetime import date

from benchmarks import year
from pipeline.release.runs import RunOptions
from pipeline.steps import steward
from pipeline.steps.nightly import run_dataset
from pipeline.steps.site import open_site
from tests.hospital import make_site, policy
from tests.release.ward import column

TRACED = "  extra: {TAG: encounter_id}\n\nicu_stay:"
GROUPS = """
    select json_agg("TAG"::bigint order by "TAG") from readmission group by release_id, group_id
"""
OWNERS = """
    select json_object_agg(encounter_id, coalesce(merged_into, patient_id))
    from encounters join patients using (patient_id)
"""
REFUSING = """
    select coalesce(merged_into, patient_id) from opt_outs join patients using (patient_id)
"""


def test_a_year_in_steps_of_two_weeks_runs_unattended(tmp_path, new_database):
    home = make_site(tmp_path, new_database, stays=2000, first_night=date(2024, 1, 1))
    (tmp_path / "traced.yaml").write_text(year.MAPPING.read_text().replace("\nicu_stay:", TRACED))
    traced = policy(plain=["TAG"], target=None)
    home.configure_dataset(mapping="traced.yaml", policy=traced)
    groups, outcomes = set(), []

    with open_site(tmp_path) as site, home.hospital() as hospital:
        for step in range(27):
            night = hospital.advance(14) if step else hospital.night
            run = run_dataset(site, "readmission", RunOptions(as_of=night, flush=step == 26))
            if not step:
                waiting = steward.find_proposed(site, None)
                steward.load_approved(site, steward.approve(site, waiting, "ada"))
            outcomes.append(run.outcome)

            [owners], refusing = column(home.source, OWNERS), set(column(home.source, REFUSING))
            for group in map(tuple, column(home.warehouse, GROUPS)):
                patients = {owners[str(tag)] for tag in group}
                assert len(patients) >= 11
                assert group in groups or not patients & refusing
                groups.add(group)

    tags = [tag for group in groups for tag in group]
    assert len(tags) == len(set(tags)) > 4000
    assert set(outcomes[1:]) == {"nothing", "released"}
    assert outcomes[-1] == "released"
    assert run.tally.corrected and run.tally.opted_out
    assert column(home.source, "select 1 from patients where merged_into is not null")


def test_the_benchmark_runs(capsys):
    year.main(["--quick"])

    assert "| Approvals after the first | 0 |" in capsys.readouterr().out
