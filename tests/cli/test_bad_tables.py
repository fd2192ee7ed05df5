"""The commands that read typed files, given the wrong thing."""

import io
import json
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.main import get_command

from stairwise.analysis import load_results
from stairwise.analysis.scaling_table import read_table
from stairwise.cli import app
from stairwise.design import load_factors, load_plan, make_plan, save_plan
from stairwise.design.schedule import load_schedule, make_schedule, save_schedule
from stairwise.errors import InputError

COMMAND = get_command(app)
FACTORS = """factors:
  table: {values: [wood, glass], minutes: 2}
  lamp: [on, off]
forbidden:
- {table: glass, lamp: on}
"""
TRIALS = 'policy,Table,success,seconds,notes\nact,Wood,1,12.5,\nact,glass,0,,"a, b"\nact,wood,1,9,\nact,glass,0,,\n'
COUNTS = "table,n,successes,rate\nwood,10,4,40%\nglass,10,5,0.5\nTotal,20,9,45\n"
GRID = "table,act,ours\nwood,4/5,1 of 5\nglass,0/5,2/5\nAll,4/10,3/10\n"
SCORES = "n,score\n1,0.2\n2,0.5\n4,0.7\n8,1\n"


def run(line):
    COMMAND.main(line.split(), standalone_mode=False)


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["policy", "success"])
    book.save(saved)
    return saved.getvalue()


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("tables"))
        texts = {"factors.yaml": FACTORS, "trials.csv": TRIALS, "scores.csv": SCORES, "cut.yaml": FACTORS[:30]}
        for name, text in (texts | {"cut.csv": TRIALS[:70], "empty.yaml": "", "empty.csv": ""}).items():
            Path(name).write_text(text)
        Path("cut.xlsx").write_bytes(workbook()[:2000])
        Path("video.mp4").write_bytes(b"\0\0\0 ftypisom\0\0\2\0\xff\xfe\x80")
        Path("folder").mkdir()
        space = load_factors("factors.yaml")
        save_plan(make_plan(space, "no-variation", 4), "plan.yaml")
        save_schedule(make_schedule(space, ["act"], "random", starts=2), "schedule.yaml")
        yield


BAD = "missing.yaml empty.yaml empty.csv cut.yaml cut.csv cut.xlsx video.mp4 folder schedule.yaml"


@pytest.mark.parametrize(
    ("line", "wrong_kind"),
    [
        ("plan {} --demos 5 --out new.yaml", "trials.csv"),
        ("plan factors.yaml --demos 5 --have {}", "factors.yaml"),
        ("schedule {} --policy a --out new.yaml", "trials.csv"),
        ("schedule plan.yaml --policy a --factors {}", "trials.csv"),
        ("report {} --out new.html", "plan.yaml"),
        ("report trials.csv --dataset {}", "factors.yaml"),
        ("advise {} --dataset plan.yaml --demos 5 --out new.yaml", "scores.csv"),
        ("advise trials.csv --dataset {} --demos 5", "scores.csv"),
        ("advise trials.csv --dataset plan.yaml --factors {} --demos 5", "scores.csv"),
        ("scaling {} --x n --score score --out new.svg", "trials.csv"),
    ],
)
def test_a_bad_input_is_named_and_nothing_is_written(line, wrong_kind):
    for name in [*BAD.split(), wrong_kind]:
        with pytest.raises(InputError, match=name):
            run(line.format(name))
    assert not list(Path().glob("new.*"))


@pytest.mark.parametrize(
    "line",
    [
        "factors",
        "plan factors.yaml --demos 5",
        "schedule plan.yaml --policy a --kind held-out",
        "report trials.csv",
        "advise trials.csv --dataset plan.yaml --demos 5",
        "scaling scores.csv --x n --score score",
    ],
)
def test_an_output_that_is_taken_or_cannot_be_written(line):
    for out, cause in (("cut.csv", "--force"), ("folder", "is a folder"), ("cut.csv/out.html", "cannot be written")):
        with pytest.raises(InputError, match=cause):
            run(f"{line} --out {out}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("plan schedule.yaml --demos 5", "is a schedule"),
        ("plan empty.yaml --demos 5", "`stairwise factors` prints an example"),
        ("report empty.csv", "is empty"),
        ("report cut.csv", "line 3: cannot be read .* quotes"),
        ("scaling scores.csv --x objects --score score", "It has 'n', 'score'"),
        ("report --expect 0.6 0.8", "in percent"),
        ("factors --values 3", "simulator task"),
    ],
)
def test_the_cause_is_given(line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)


def test_a_plan_is_no_schedule():
    with pytest.raises(InputError, match="is not a schedule"):
        load_schedule("plan.yaml")


def test_a_report_on_typed_trials_can_be_told_what_was_recorded(capsys):
    Path("both.csv").write_text("Table,lamp,day,success\n" + "WOOD,on,1,1\nglass,off,1,0\n" * 10)
    run("report both.csv --dataset plan.yaml --out both.html --json")
    printed = capsys.readouterr()
    assert list(json.loads(printed.out)["factors"]["table"]) == ["wood", "glass"]
    # The key, and glass and off. Nothing is known of the day.
    assert Path("both.html").read_text().count("○") == 3 and "is not known" not in printed.err


PIECES = st.sampled_from(
    [*"\n,;\"'|:-[]{}&*!?#%/. \t0٣²\0\xa0", "9" * 30, "1e99", "nan", "Total", "success", "<<", "- "]
)
READERS = [
    (FACTORS, load_factors),
    (FACTORS + "start: {lamp: on}\nsetups:\n- {values: {table: wood, lamp: on}, demos: 2}", load_plan),
    (FACTORS + "policies: [a]\nstarts:\n- {values: {table: wood, lamp: on}, order: [a]}", load_schedule),
    *((text, lambda path: load_results([path])) for text in (TRIALS, COUNTS, GRID)),
    (SCORES, lambda path: read_table(path, "n", "score").fit()),
]


@pytest.mark.parametrize(("text", "read"), READERS, ids=range(len(READERS)))
@given(edits=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 6), PIECES), max_size=4))
def test_a_mangled_file_is_read_or_refused(text, read, edits):
    for place, length, piece in edits:
        text = text[: place % len(text)] + piece + text[place % len(text) + length :]
    (path := Path("mangled")).write_text(text, encoding="utf-8")
    with suppress(InputError if edits else ()):
        assert read(path)
