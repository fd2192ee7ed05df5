import json

import pytest
from typer.testing import CliRunner

from stairwise.analysis import Results, Trial, load_results, save_results, summarise
from stairwise.analysis.trials import Details
from stairwise.cli import app
from stairwise.data.tagging import tag
from stairwise.design import Factor, FactorSpace, load_plan, make_plan, save_factors, save_plan
from stairwise.design.schedule import load_schedule
from stairwise.errors import InputError
from stairwise.report.trials_page import write_report
from stairwise.station.collect import Collect
from stairwise.station.page import Place
from tests.helpers import write_dataset

SHOWN = FactorSpace("pour", (Factor("cup_place", ("centre", "near left")), Factor("lamp", ("on", "off"))))
PLAN = make_plan(SHOWN, "stair", 6)
SETUPS = [{"cup_place": p, "lamp": lamp} for p in ("centre", "near left", "<far>") for lamp in ("on", "off")] * 10


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials = [
        Trial(name, name == "expert" or s["cup_place"] != "<far>", s) for name in ("ours", "expert") for s in SETUPS
    ]
    save_results(Results(trials, {"ours": Details(trained_on=PLAN.steps)}), "eval.csv")
    return tmp_path


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def test_a_typed_table_and_a_tagged_dataset_give_a_plan_that_the_station_opens(folder):
    tag(write_dataset(folder / "data", 6, cameras={}), plan=PLAN)
    rows = [f"{s['cup_place'].title()};{s['lamp'].upper()};{'no' if '<' in s['cup_place'] else 'yes'}" for s in SETUPS]
    (folder / "typed.csv").write_text("\n".join(["Cup Place;Lamp;Success", *rows]))
    result = json.loads(run("advise typed.csv --dataset data --demos 12 --changes 3 --out plan.yaml --json"))
    plan = load_plan("plan.yaml")
    assert [(setup["values"], setup["demos"]) for setup in result["setups"]] == [
        (s.values, s.demos) for s in plan.steps
    ]
    assert plan.demos == 12 and result["changes"] == result["nominal_changes"] == 3
    assert plan.space.values == {"cup_place": ("centre", "near left", "<Far>"), "lamp": ("on", "off")}
    assert (result["reasons"][0]["setup"], result["reasons"][0]["cause"]) == ({"cup_place": "<Far>"}, "missing")
    with Collect(folder / "plan.yaml") as page:
        assert "cup_place = <Far>: never shown, and weak at 0/20" in page.view(Place())["setup"]["reason"]


def test_our_own_trials_need_no_dataset_and_a_factors_file_adds_minutes():
    save_factors(FactorSpace("", (Factor("Cup Place", ("Centre",), 2), Factor("lamp", ("on", "off"), 9))), "f.yaml")
    budget = "--minutes 30 --demo-minutes 2"
    result = json.loads(run(f"advise eval.csv --policy OURS --demos 9 --factors f.yaml {budget} --json"))
    assert [setup["values"]["Cup Place"] for setup in result["setups"]] == ["<far>"] and result["minutes"] == 11


def test_further_trials_are_written_as_a_schedule(folder):
    save_plan(PLAN, "old.yaml")
    (folder / "few.csv").write_text("policy,success\nact,1\nact,0\n")
    assert "20 trials in random setups" in run("advise few.csv --dataset old.yaml --demos 9 --schedule more.yaml")
    schedule = load_schedule("more.yaml")
    assert schedule.policies == ("act",) and len(schedule.starts) >= 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "eval.csv: has the trials of ours, expert. Choose one with --policy"),
        ("--policy other", "Choose --policy from: ours, expert"),
        ("--policy expert", "--dataset"),
        ("--policy ours --changes 1", "eval.csv: .* --changes 2 or more"),
        ("--policy ours --minutes 5 --demo-minutes 1", "9 demonstrations take 9 minutes"),
        ("--policy ours --out eval.details.json", "--force"),
        ("--policy ours --out eval.csv --force", "given twice"),
    ],
)
def test_mistakes_say_what_to_do(options, message):
    with pytest.raises(InputError, match=message):
        run(f"advise eval.csv --demos 9 {options}")


def test_the_report_ends_with_the_advice_as_text(folder):
    write_report(summarise(load_results(["eval.csv"])), "r.html")
    expert, ours = (folder / "r.html").read_text().split("<h2>Advice for ")[1:]
    assert "nothing in particular" in expert and "What the policy was shown is not known" in expert
    assert "Weak with cup_place = &lt;far&gt;: 0/20" in ours and "set cup_place to &lt;far&gt;" in ours
    assert "<h2>" not in ours and "Advice for expert" in run("report eval.csv")


def test_a_factors_file_is_no_dataset():
    save_factors(SHOWN, "factors.yaml")
    with pytest.raises(InputError, match=r"factors\.yaml: has no setups"):
        run("advise eval.csv --policy ours --demos 9 --dataset factors.yaml")


def test_a_bad_day_is_not_planned_for(folder):
    save_plan(PLAN, "old.yaml")
    rows = [f"{lamp},2026-03-0{day},{int(day != 4)}" for day in (3, 4, 5) for lamp in ("on", "off") * 15]
    (folder / "days.csv").write_text("\n".join(["lamp,date,success", *rows]))
    run("advise days.csv --dataset old.yaml --demos 9 --out next.yaml")
    assert "date" not in load_plan("next.yaml").space.names
