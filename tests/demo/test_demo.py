import re
import subprocess
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from pipeline.demo.home import MAPPING
from pipeline.demo.hospital import Hospital
from pipeline.demo.timeline import draw_timeline
from pipeline.harmonize import harmonize, load_mapping
from pipeline.postgres.database import connect

WARDFLOW = Path(__file__).parents[2] / "bin" / "wardflow"


def test_the_demo_ends_with_its_figures_and_leaves_nothing_running(wardflow, tmp_path):
    home = tmp_path / "home"

    printed = subprocess.check_output(
        [WARDFLOW, "demo", "--stays", "900", "--home", home], text=True
    )

    assert re.search(r"released \d+ rows.*GIL 0\.\d+.*AUC 0\.\d+", printed, re.DOTALL)
    assert Path(re.search(r"Report: +(.*)", printed)[1]).is_file()
    assert not (home / "postgres/data/postmaster.pid").exists()

    later = wardflow("demo", "--nights", 3, "--home", home, "--json").figures

    assert later["night"] > str(date.today())
    assert later["datasets"]["readmission"]["releases"] == []
    assert later["datasets"]["readmission"]["pool"] > 0


def test_the_demo_refuses_any_other_home(wardflow, tmp_path):
    wardflow("init", "--home", tmp_path)
    assert "is not a demo's home" in wardflow("demo", "--home", tmp_path).err

    (tmp_path / "SIMULATED.txt").touch()
    assert "other than the demo's own" in wardflow("demo", "--home", tmp_path).err


@pytest.mark.parametrize("stays", [50, 1234, 20_000])
def test_the_hospital_has_the_stays_asked_for(stays):
    assert (draw_timeline(stays, np.random.default_rng(stays)).stays.admitted <= 0).sum() == stays


def test_a_seed_gives_one_hospital_however_its_nights_are_played(new_database):
    harmonized = []
    for strides in ([90], [1, 29, 60]):
        url = new_database()
        with connect(url, "the hospital") as database:
            hospital = Hospital.create(database, 6000, date(2024, 1, 1), seed=3)
            night = [hospital.advance(nights) for nights in strides][-1]
        harmonized.append(harmonize(url, load_mapping(MAPPING), as_of=night))

    at_once, in_steps = harmonized
    assert at_once.table == in_steps.table
    assert at_once.counts == in_steps.counts
    assert len(at_once.counts.entities["encounter"].rejected) >= 2
    assert len(at_once.merges)
    assert len(at_once.opt_outs)
