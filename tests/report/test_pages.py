import re
from xml.etree import ElementTree

from stairwise.analysis import Results, Trial, summarise
from stairwise.analysis.trials import Details
from stairwise.design import Coverage, Factor, FactorSpace, make_plan
from stairwise.report.grids import coverage_picture
from stairwise.report.trials_page import write_report

EVIL = '<script>"x'
SPACE = FactorSpace("", (Factor(EVIL, (EVIL, "b", "c")), Factor("lamp", ("on", "off"))))
PLAN = make_plan(SPACE, "stair", 8)


def test_the_coverage_picture_fills_one_cell_a_setup():
    picture = ElementTree.fromstring(coverage_picture(Coverage(PLAN.steps, SPACE), EVIL))
    hints = [title.text for title in picture.iter("{http://www.w3.org/2000/svg}title")]
    assert hints == [f"{EVIL} with on: 2", "b with on: 2", "b with off: 2", "c with off: 2"]


def test_the_coverage_picture_tells_forbidden_cells_from_missing_ones():
    space = FactorSpace("", SPACE.factors, ({EVIL: "c", "lamp": "on"},))
    picture = coverage_picture(Coverage(PLAN.steps, space), "")
    assert re.findall(r"<title>([^<]*): forbidden", picture) == ["c with on"] and "× is forbidden" in picture
    assert "forbidden" not in coverage_picture(Coverage(PLAN.steps, SPACE), "")


def test_the_report_is_self_contained_marks_trained_cells_and_keeps_names_as_text(tmp_path):
    trials = [Trial(EVIL, setup["lamp"] == "on", setup) for setup in SPACE.sample(12, 0)]
    details = Details(trained_on=PLAN.steps, attention={EVIL: 1.9, "table": 0.1})
    write_report(summarise(Results(trials, {EVIL: details})), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert page.count('stroke="#111"') == 4
    assert "6/12" in page and "2/4" in page and "largely ignores table" in page


def test_findings_effects_and_remarks_reach_the_page_as_text(tmp_path):
    setups = SPACE.sample(120, 0)
    trials = [Trial(EVIL, s[EVIL] != EVIL, s, str(n), (True, s[EVIL] != EVIL), 5 + n) for n, s in enumerate(setups)]
    trials += [Trial("other", s != {EVIL: EVIL, "lamp": "on"}, s, str(n), (), 9) for n, s in enumerate(setups)]
    write_report(summarise(Results(trials, remarks=[EVIL + " was left out"])), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "x was left out" in page and "80% stages reached and 20% speed" in page
    assert "x is weak with &lt;script&gt;" in page and "other beats &lt;script&gt;" in page and "Welch" in page
    assert page.count('<b class="error">weak</b>') == 2
