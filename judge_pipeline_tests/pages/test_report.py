"""The reports of a project that has been lived in, as files and in a browser."""

import re
import shutil

import polars as pl
import pytest
import yaml

from judge_pipeline.pages import charts
from judge_pipeline.pages.report import write_reports
from judge_pipeline.pages.weekly.quotes import QUOTABLE
from judge_pipeline.project import Project
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline_tests.analysis.test_failure_mode_rates import EVERY_TRACE, label
from testbed.projects import (
    WEEK,
    WEEKS,
    criterion,
    fill_sheets,
    honest,
    issue_sheets,
    make_project,
    query,
    read_sheet,
    run_refresh,
    run_week,
    write_csv,
    write_traces,
)

pytestmark = pytest.mark.slow
PHONE, DESKTOP = 375, 1280
ANY_AGE = ("--max-age", 9999)
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('svg text')].map(
    text => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""


def draw(project):
    with read_warehouse(project) as warehouse:
        write_reports(warehouse, Project(project.root))
    return {path.stem: path.read_text() for path in project.reports.glob("*.html")}


def quoted(pages):
    return set(re.findall(r"Question (\d{4}-\d\d-\d\d-\d+)", "".join(pages.values())))


def with_settings(project, **changes):
    project.settings_file.write_text(yaml.safe_dump(yaml.safe_load(project.settings_file.read_text()) | changes))
    return Project(project.root)


def careless(item):
    return honest(item) if int(item["input"].rsplit("-", 1)[1]) % 3 else {"Pass": "Fail", "Fail": "Pass"}[honest(item)]


@pytest.fixture(scope="module")
def _lived_in(tmp_path_factory):
    """Three labelled weeks. Ben gets a third of his first sheet wrong, and never returns his second."""
    project = make_project(
        tmp_path_factory.mktemp("report") / "shop",
        criteria={"correct": criterion() | {"target": 0.6, "failure_modes": {"wrong_fact": "A fact is wrong."}}},
        annotators=["ana", "ben"],
        labels={"per_model": 30, "shared_set": 20, "anchors": 6},
        comparisons=[{"baseline": "large", "candidate": "small", "design": "randomized", "margin": 0.13}],
    )
    for week in WEEKS[:3]:
        write_traces(project, week, category=lambda i: "refunds" if i // 2 % 10 < 3 else "<b>delivery</b>")
        issue_sheets(project, week)
        fill_sheets(project, week, who="ana" if week == WEEKS[1] else "*")
        if week == WEEK:
            fill_sheets(project, week, careless, "ben")
        for path in project.labels.glob(f"{week}-*.csv"):
            write_csv(path, [item | {"note": "<i>private remark</i>"} for item in read_sheet(path)])
    run_week(project, WEEKS[2])
    draw(project)
    return project


@pytest.fixture
def shop(_lived_in, tmp_path):
    return Project(shutil.copytree(_lived_in.root, tmp_path / "shop", symlinks=True))


def test_an_old_week_keeps_its_findings_and_is_not_drawn_again(shop):
    written = {path.name: path.stat().st_mtime_ns for path in shop.reports.glob("*.html")}
    run_refresh(shop)
    pages = draw(shop)
    again = {path.stem for path in shop.reports.glob("*.html") if path.stat().st_mtime_ns != written[path.name]}
    assert again == {str(WEEKS[2]), "index"}
    assert "agreed too little" in pages[str(WEEK)] and "Whoever leads the labelling" in pages[str(WEEK)]
    assert "agreed too little" not in pages[str(WEEKS[2])]
    assert not any("`" in each or "is simulated" in each for each in pages.values())


def test_nothing_is_quoted_from_anchors_open_items_or_the_sealed_audit(shop):
    quotable = {row["trace_id"] for row in query(shop, QUOTABLE)}
    failed = {row["trace_id"] for row in query(shop, "FROM gold_labels WHERE label = 'fail'")}
    held_back = [
        "FROM items WHERE kind = 'anchor'",
        f"FROM items WHERE annotator = 'ben' AND week = '{WEEKS[1]}' AND kind = 'shared'",
        f"FROM audit_sample WHERE in_audit AND week = '{WEEKS[2]}'",
        f"FROM shared_set WHERE week = '{WEEKS[2]}'",
    ]
    for sql in held_back:
        traces = {row["trace_id"] for row in query(shop, sql)}
        assert traces & failed and not traces & quotable
    pages = draw(shop)
    assert set() < quoted(pages) <= quotable
    assert "&lt;i&gt;private remark" in pages[str(WEEKS[2])] and "Where the judge and people" in pages[str(WEEKS[2])]


@pytest.mark.slow
def test_labels_that_come_back_late_are_not_quoted_before_their_second_looks(tmp_path):
    project = make_project(tmp_path, annotators=["ana", "ben"])
    for week in WEEKS[:2]:
        write_traces(project, week)
        run_week(project, week)
    fill_sheets(project, WEEKS[0])
    run_refresh(project)
    assert not query(project, QUOTABLE)
    write_traces(project, WEEKS[2])
    run_week(project, WEEKS[2])
    assert query(project, "FROM items WHERE kind = 'second_look'") and query(project, QUOTABLE)


def test_a_setting_takes_the_quotes_out_of_every_week(shop, cli):
    assert cli(with_settings(shop, report={"quotes": False}), "report").code == 0
    assert not any(re.search("private remark|Question 20", path.read_text()) for path in shop.reports.glob("*.html"))


def test_erasure_redaction_and_retention_reach_every_week(shop, cli):
    def on_disk():
        return {path.stem: path.read_text() for path in shop.reports.glob("*.html")}

    trace = min(quoted({"first": on_disk()[str(WEEK)]}))
    assert cli(shop, "erase", "--where", f"trace_id = '{trace}'", "--yes").code == 0
    assert quoted(on_disk()) and trace not in quoted(on_disk())
    run_refresh(with_settings(shop, traces={"redact": ["private remark"]}))
    assert quoted(on_disk()) and not any("private remark" in each for each in on_disk().values())
    run_refresh(with_settings(shop, retention={"text_weeks": 1}))
    assert len(on_disk()) == 4 and not quoted(on_disk())


def test_the_gate_and_the_report_go_by_the_target(shop, cli):
    assert cli(shop, "gate", *ANY_AGE).code == 0 and "It meets its target" in draw(shop)[str(WEEKS[2])]
    shop = with_settings(shop, criteria={"correct": criterion() | {"target": "99%"}})
    code, text = cli(shop, "gate", *ANY_AGE)
    assert code == 1 and "below 99.0%" in text and "It misses its target" in draw(shop)[str(WEEKS[2])]
    assert cli(shop, "gate", "--min", 0.5, *ANY_AGE).code == 0
    assert cli(with_settings(shop, criteria={"correct": criterion()}), "gate").code == 2


def test_the_report_and_plan_name_the_same_wait(shop, cli):
    weeks = re.search(r"- (\d+) more weeks at today's labels", cli(shop, "plan", "--candidate", "small").text)[1]
    assert f"after about {weeks} more week" in draw(shop)[str(WEEKS[2])]
    assert [row["n_weeks"] for row in query(shop, "FROM comparison_waits ORDER BY n_weeks")] == [1, 4, 12]


def assert_it_reads(page, path):
    for width, medium in ((DESKTOP, "screen"), (PHONE, "screen"), (700, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=medium)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(f"{SMALLEST_TEXT} >= 10")


def test_a_reader_goes_from_the_index_through_the_weeks_on_any_screen(shop, page):
    page.goto((shop.reports / "index.html").as_uri())
    page.get_by_role("link", name=str(WEEK)).click()
    page.click("a[rel=next]")
    page.click("a[rel=next]")
    assert page.inner_text("h1") == f"shop: week of {WEEKS[2]}" and not page.locator("a[rel=next]").count()
    assert page.locator(".answer h3").all_inner_texts() == ["Wait: small in place of large"]
    categories = page.locator("table", has_text="Category").locator("td.name").all_inner_texts()
    assert categories == ["refunds", "<b>delivery</b>"] and page.locator("svg text").count()
    for name in (WEEKS[2], "index"):
        assert_it_reads(page, shop.reports / f"{name}.html")


def test_thirty_long_names_one_annotator_and_a_score_read_with_and_without_labels(tmp_path, page, cli):
    score = {"kind": "score", "question": "How good?", "levels": {1: "Bad", 2: "Fair", 3: "Good"}, "target": 2}
    name = "is_the_answer_helpful_and_complete_" * 2
    project = make_project(tmp_path, criteria={"correct": criterion(), name: score | {"judge": {"recorded": "tool"}}})
    models = [f"a-provider/{'a_very_long_model_name_' * 3}{number}" for number in range(30)]
    write_traces(project, n=20, models=models)
    verdicts = pl.read_parquet(project.verdicts / f"{WEEK}.parquet")
    scores = verdicts.with_columns(pl.col("verdict").replace({"pass": "3", "fail": "1"}), criterion=pl.lit(name))
    scores.write_parquet(project.verdicts / "scores.parquet")
    run_week(project)
    assert "There is no corrected figure yet" in draw(project)[str(WEEK)]
    assert_it_reads(page, project.reports / f"{WEEK}.html")

    items = read_sheet(project.sheets / str(WEEK) / "annotator.csv")
    levels = {"Pass": 3, "Fail": 1}
    write_csv(project.labels / "a.csv", [row | {"correct": honest(row), name: levels[honest(row)]} for row in items])
    run_refresh(project)
    assert "is the mean score" in draw(project)[str(WEEK)]
    assert_it_reads(page, project.reports / f"{WEEK}.html")
    code, text = cli(project, "gate", *ANY_AGE)
    assert code == 0 and "mean score 2." in text


def test_failure_modes_an_exact_judge_and_a_composite_have_their_places(tmp_path):
    criteria = {
        "correct": criterion() | {"failure_modes": {"rude": "It is rude.", "vague": "It says nothing."}},
        "polite": criterion(check={"bans": ["idiot"]}, exact=True),
        "both": {"all_of": ["correct", "polite"], "target": 0.5},
    }
    project = make_project(tmp_path, criteria=criteria, labels=EVERY_TRACE)
    write_traces(project, n=50)
    issue_sheets(project)
    label(project, WEEK, lambda number: "rude" if number % 2 else "vague")
    write_traces(project, WEEKS[1], n=50)
    run_week(project, WEEKS[1])
    page = draw(project)[str(WEEKS[1])]
    assert re.search(r"It is rude\.</small></td>\s*<td><b>10\.0%", page) and "<b>Fail</b> (vague)" in page
    assert "<figcaption>correct: rude" in page and "All of: correct, polite" in page and "meets its target" in page


def test_a_chart_says_when_it_leaves_panels_out(issued, monkeypatch):
    monkeypatch.setattr(charts, "MOST_PANELS", 1)
    fill_sheets(issued)
    run_refresh(issued)
    with read_warehouse(issued) as warehouse:
        drawn = {chart.title: chart for chart in charts.charts(warehouse, WEEK, 0.6, is_latest=True)}
    accuracy = drawn["How often the judge is right, by tier"]
    assert len(accuracy.panels) == 1 and "the first 1 of 2" in accuracy.caption
    assert "the first" not in drawn["Raw against corrected"].caption
