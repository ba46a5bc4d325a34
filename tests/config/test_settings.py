import subprocess
import sys

import pytest

from pipeline.config.home import Home
from pipeline.errors import WardflowError

SOUND = """\
format: 1
site: north
source: env:SOURCE
datasets:
  stays:
    mapping: mimic4
    policy:
      quasi_identifiers: [AGE]
      k: 11
"""


def load(tmp_path, text):
    (tmp_path / "wardflow.yaml").write_text(text, newline="")
    return Home(tmp_path).load_settings()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "k: 11",
            "k: many",
            "wardflow.yaml:9: datasets.stays.policy.k: this must be a valid integer",
        ),
        (
            "site:",
            "sight:",
            'wardflow.yaml:2: sight: there is no such setting here (closest: "site")',
        ),
        ("    mapping: mimic4\n", "", "wardflow.yaml:5: datasets.stays.mapping: this is required"),
        ("k: 11", "method: magic", "method must be one of 'mondrian', 'tabddpm'"),
        (
            "k: 11",
            "k: 11\n      k: 2",
            "wardflow.yaml:10: datasets.stays.policy.k: this is given twice",
        ),
        ("stays:", "My Stays:", "wardflow.yaml:5: datasets.My Stays: use up to 50 lower-case"),
        ("format: 1", "format: 2", "needs a newer Wardflow"),
        ("[AGE]", "[AGE, site]", 'cannot hold a column named "site"'),
        ("mapping: mimic4", "mapping: mimic4\n    table: diagnoses", "only through synthesis"),
        ("env:SOURCE", "postgresql://me:hunter2@db/x", "keep passwords out of this file"),
        ("env:SOURCE", "postgresql://db/x?password=hunter2", "keep passwords out of this file"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(WardflowError) as raised:
        load(tmp_path, SOUND.replace(old, new))

    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_datasets_can_share_a_policy(tmp_path):
    shared = SOUND.replace("policy:", "policy: &usual")
    shared += "  strict: {mapping: mimic4, policy: {<<: *usual, k: 20}}\n"

    policy = load(tmp_path, shared).dataset("strict").policy

    assert (policy.quasi_identifiers, policy.k) == (["AGE"], 20)


def test_a_file_saved_on_windows_means_the_same(tmp_path):
    assert load(tmp_path, "\ufeff" + SOUND.replace("\n", "\r\n")) == load(tmp_path, SOUND)


def test_a_policy_s_digest_follows_its_meaning_and_its_hierarchy_files(tmp_path):
    def digest(text):
        return load(tmp_path, text).dataset("stays").policy_digest()

    assert digest(SOUND) == digest(SOUND.replace("k: 11", "effort: best  # the default"))
    assert digest(SOUND) != digest(SOUND.replace("k: 11", "k: 12"))
    with_tree = SOUND.replace("k: 11", "hierarchies: {AGE: ages.csv}")
    with pytest.raises(WardflowError, match=r"ages\.csv"):
        digest(with_tree)
    (tmp_path / "ages.csv").write_text("1;young;*\n")
    before = digest(with_tree)
    (tmp_path / "ages.csv").write_text("1;child;*\n")
    assert digest(with_tree) != before


@pytest.mark.parametrize(("preset", "first"), [("mimic4", "AGE"), ("diabetes130", "age")])
def test_init_writes_a_private_home_once(wardflow, tmp_path, preset, first):
    home = tmp_path / "home"

    assert wardflow("init", "--home", home, "--mapping", preset).code == 0

    assert Home(home).load_settings().dataset("readmission").policy.quasi_identifiers[0] == first
    assert home.stat().st_mode & 0o777 == 0o700
    assert "already exists" in wardflow("init", "--home", home).err


def test_init_leaves_no_password_behind(wardflow, tmp_path):
    finished = wardflow("init", "--home", tmp_path, "--source", "postgresql://me:hunter2@db/x")

    assert "keep passwords out" in finished.err
    assert not (tmp_path / "wardflow.yaml").exists()


def test_help_and_settings_load_no_heavy_library():
    program = "import sys, pipeline.cli.app, pipeline.config.home; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    heavy = {"airflow", "duckdb", "great_expectations", "numba", "pandas", "pyarrow", "torch"}
    assert not heavy & set(loaded)
