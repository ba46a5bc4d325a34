import base64
import re
import shutil
from xml.etree import ElementTree

import jinja2
import pytest
from playwright.sync_api import sync_playwright

from pipeline.evaluate import compare, study
from pipeline.report import compare as compare_report
from pipeline.report import study as study_report
from pipeline.report.charts import chart, legend_below
from pipeline.report.page import count, decimal, percent, render

AWKWARD = "_<i>ηλικία</i> $5 & $x^"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def write_study(table, path):
    plan = {"qi_sets": {AWKWARD: [AWKWARD, "sex"]}, "ks": [2, 20], "folds": 2, "synthesis": False}
    study_report.write_report(study(table(200, 0), "readmitted", **plan), path)


def write_comparison(table, path):
    result = compare(table(80, 0), {AWKWARD: table(80, 2)}, table(80, 1), target="readmitted")
    compare_report.write_report(result, path)


@pytest.mark.parametrize(("write", "charts"), [(write_study, 5), (write_comparison, 3)])
def test_a_report_is_one_offline_page_where_text_stays_text(
    stays, browser, tmp_path, write, charts
):
    path, page, requests = tmp_path / "report.html", browser.new_page(), []
    write(lambda rows, seed: stays(rows, seed).rename_columns({"age": AWKWARD}), path)
    page.on("request", lambda request: requests.append(request.url))

    page.goto(path.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * charts
    assert AWKWARD in page.inner_text("main")
    assert page.locator("i, script").count() == 0


def test_a_chart_shows_users_text_as_typed():
    def draw(figure):
        axes = figure.subplots()
        axes.plot([AWKWARD, "bell\a"], [1, 2], label=AWKWARD)
        legend_below(figure, axes)

    image = chart(draw, '"quoted"')
    svg = ElementTree.fromstring(base64.b64decode(re.search(r'base64,(.*)"', image)[1]))
    assert [text.strip() for text in svg.itertext()].count(AWKWARD) == 2
    assert 'alt="&#34;quoted&#34;"' in image


def test_figures_are_rounded_without_misleading():
    assert [percent(share) for share in (0, 1e-5, 0.1234, 0.99999, 1, None)] == [
        *("0.0%", "<0.1%", "12.3%", ">99.9%", "100.0%", "\N{EN DASH}")
    ]
    assert (count(117_181), decimal(-1e-9)) == ("117,181", "0.000")


def test_a_missing_value_is_an_error_not_a_blank():
    with pytest.raises(jinja2.UndefinedError):
        render("compare.html")
