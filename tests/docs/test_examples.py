"""Runs the manual's `sh` and `python` blocks, in their order. `console` blocks are not run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.files import read_table
from tests.docs.pages import DOCS, blocks

ON_THE_DEMO = ["tutorial.md", "warehouse.md", "privacy.md"]
ON_ONE_TABLE = {
    "anonymize.md": "released.parquet",
    "synthesize.md": "synthetic.csv",
    "evaluate.md": "compare.html",
    "files.md": "stays.parquet",
}


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "bin/wardflow"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pipeline "$@"\n')
    script.chmod(0o755)


def follow(page, save_yaml_as=os.devnull):
    names = {}
    for language, text in blocks(DOCS / page):
        if language == "sh":
            subprocess.run(["bash", "-euxc", text], check=True, stdin=subprocess.DEVNULL)
        elif language == "python":
            exec(text, names)
        elif language == "yaml":
            Path(save_yaml_as).write_text(text)


def stays(rows, seed):
    random = np.random.default_rng(seed)
    age, days = random.integers(18, 90, rows), random.geometric(0.25, rows)
    return pd.DataFrame(
        {
            "mrn": [f"M{seed}-{number * 9 // 10}" for number in range(rows)],
            "name": [f"Simulated {seed}-{number * 9 // 10}" for number in range(rows)],
            "age": age,
            "sex": random.choice(["F", "M"], rows),
            "zip": random.choice(["01234", "01235", "20450"], rows),
            "days": days,
            "readmitted": (random.random(rows) < age / 200 + days / 40).astype(int),
        }
    )


def test_the_tutorial_and_the_pages_that_go_on_from_it(wardflow):
    for page in ON_THE_DEMO:
        follow(page)

    released = wardflow("releases", "readmission", "--json").figures["releases"]
    assert [(release["k"], release["state"]) for release in released] == [
        (11, "loaded"),
        (15, "loaded"),
    ]
    assert released[0]["groups_withdrawn"] > 0
    assert 2000 < len(read_table("released.csv")) < sum(release["rows"] for release in released)


def test_connecting_a_source(shared, wardflow):
    shutil.copytree(shared / "data/synthea-csv", "synthea")

    follow("connecting.md", save_yaml_as="synthea.yaml")

    [release] = wardflow("releases", "--json").figures["releases"]
    assert (release["state"], release["rows"]) == ("waiting", len(read_table("stays.csv")))


@pytest.mark.parametrize(("page", "written"), ON_ONE_TABLE.items())
def test_the_file_commands(page, written):
    for seed, name in enumerate(["stays", "train", "test", "tabddpm", "vae"]):
        stays(400, seed).to_csv(f"{name}.csv", index=False)

    follow(page)

    assert Path(written).stat().st_size


def test_no_other_page_has_examples_to_run():
    runnable = {
        page.name
        for page in DOCS.rglob("*.md")
        if {"sh", "python"} & {language for language, _ in blocks(page)}
    }
    assert runnable == {*ON_THE_DEMO, *ON_ONE_TABLE, "connecting.md"}
