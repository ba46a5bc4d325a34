import json
import re
from pathlib import Path

from pipeline.config.home import Home

MAPPING = """\
format: 1
patient: {table: patients, key: id}
encounter:
  table: visits
  key: id
  patient: patient
  admitted: start
  discharged: stop
  extra: {WARD: ward, LEFT_ON: {column: stop, type: date}}
"""


def policy_of(home):
    return Home(home).load_settings().dataset("readmission").policy


def test_init_gives_extra_columns_a_role_unless_they_are_dates(wardflow, tmp_path):
    (tmp_path / "mapping.yaml").write_text(MAPPING)

    wardflow("init", "--home", tmp_path, "--mapping", tmp_path / "mapping.yaml")

    policy = policy_of(tmp_path)
    assert policy.quasi_identifiers[-2:] == ["PREVICU_DAYS", "WARD"]
    assert policy.plain == [policy.target] == ["READMISSION_30_DAYS"]


def test_init_writes_the_policy_that_profile_drafts(wardflow, tmp_path):
    source, draft = tmp_path / "rows.csv", tmp_path / "draft.yaml"
    labs = [f"lab_{number}" for number in range(70)]
    rows = [f"{n},{20 + n % 7},{n % 2}" + ",5" * len(labs) for n in range(30)]
    source.write_text("\n".join([",".join(["patient_id,age,readmitted", *labs]), *rows]))

    drafted = wardflow("profile", source, "--out", draft, "--json").figures["policy"]
    wardflow("init", "--home", tmp_path, "--source", source, "--mapping", draft)

    policy = policy_of(tmp_path)
    assert policy.quasi_identifiers == drafted["quasi_identifiers"] == ["age"]
    assert policy.target == drafted["target"] == "readmitted"
    assert drafted["without_role"] == labs


def test_check_lists_every_problem_on_a_line_of_its_own(wardflow, tmp_path):
    mapping, settings = tmp_path / "mapping.yaml", tmp_path / "wardflow.yaml"
    mapping.write_text(MAPPING)
    wardflow("init", "--home", tmp_path, "--source", tmp_path, "--mapping", mapping)
    mapping.write_text(MAPPING.replace("admitted", "admited"))
    tree = "k: 11\n      hierarchies: {AGE: ages.csv}"
    settings.write_text(settings.read_text().replace("k: 11", tree) + "opt_outs: lost.txt\n")

    failed = wardflow("check", "--home", tmp_path, "--json")

    problems = json.loads(failed.out)["problems"]
    assert [problem.replace(f"{tmp_path}/", "")[:38] for problem in problems] == [
        "mapping.yaml:3: encounter.admitted: th",
        "mapping.yaml:7: encounter.admited: the",
        "The hierarchy file ages.csv does not e",
        "wardflow.yaml: opt_outs: there is no f",
    ]
    assert failed.code == 1
    assert failed.err.endswith("\n  ".join(["Error: 4 problems.", *problems]) + "\n")


def test_check_reports_wrong_settings_as_json_too(wardflow, tmp_path):
    (tmp_path / "wardflow.yaml").write_text("format: 1\nsite: north\n")

    assert len(json.loads(wardflow("check", "--home", tmp_path, "--json").out)["problems"]) == 2


def test_the_guides_mapping_makes_a_home_that_passes_its_check(wardflow, shared, tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "connecting.md").read_text()
    mapping, source = tmp_path / "synthea.yaml", shared / "data" / "synthea-csv"
    mapping.write_text(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])

    wardflow("init", "--home", tmp_path, "--source", source, "--mapping", mapping)

    assert wardflow("check", "--home", tmp_path, "--json").figures == {"problems": []}
