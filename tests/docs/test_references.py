"""Whatever the manual points at exists."""

import re

import pytest
import typer.main

from pipeline.cli.app import app
from pipeline.config.home import Home
from pipeline.harmonize import load_mapping
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, prose

COMMANDS = typer.main.get_command(app).commands


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_command_reference_has_every_command_and_no_unknown_option():
    reference = (DOCS / "commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in reference] == []

    for name, rest in re.findall(r"^\| `(\w+)([^`]*)`", reference, re.MULTILINE):
        known = {flag for p in COMMANDS[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", rest)) <= known, name


def test_each_privacy_promise_names_a_test_that_exists():
    cited = re.findall(r"`([\w/]*test_\w+\.py)(?:::(\w+))?`", (DOCS / "privacy.md").read_text())
    assert cited
    for file, test in cited:
        source = (ROOT / file if "/" in file else ROOT / "tests/release" / file).read_text()
        assert f"def {test}" in source, test


def test_the_example_settings_and_mapping_are_valid(tmp_path):
    home = Home(tmp_path)
    home.settings_file.write_text(blocks(DOCS / "configuration.md")[0][1])
    (tmp_path / "mapping.yaml").write_text(blocks(DOCS / "mapping.md")[0][1])

    assert list(home.load_settings().datasets) == ["readmission"]
    assert "WARD" in load_mapping(tmp_path / "mapping.yaml").columns("readmission")
