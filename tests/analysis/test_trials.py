import csv

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.analysis import Results, Trial, load_results, save_results
from stairwise.analysis.trials import Details
from stairwise.errors import InputError

CLEAN = "policy,success,seconds,table\nact,1,12.5,wood\nact,0,,marble\nact,1,3,wood\n"
EXPECTED = [
    Trial("act", True, {"table": "wood"}, seconds=12.5),
    Trial("act", False, {"table": "marble"}),
    Trial("act", True, {"table": "wood"}, seconds=3),
]


def load(tmp_path, raw):
    (tmp_path / "t.csv").write_bytes(raw)
    return load_results([tmp_path / "t.csv"]).trials


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode(),
        CLEAN.replace("12.5", "1.25E+01").replace(",,", ",n/a,").replace("3,wood", "3,ｗｏｏｄ").encode(),
        CLEAN.replace(",,", ",NaN,").replace("act,1,3,wood", "act.,yes.,3,wood.").encode(),
        CLEAN.replace("table", "table,notes,remarks").replace("marble", "marble,,checked").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        f"```csv\n{CLEAN}```".encode(),
        "".join(f"| {r.replace(',', ' | ')} |\n" for r in CLEAN.replace("\n", "\n---,:--,---\n", 1).split()).encode(),
        CLEAN.replace("success", "Pass/Fail").replace(",1,", ",WAHR,").replace(",0,", ",FALSCH,").encode(),
        b"Monday's trials,,,\n\n" + CLEAN.replace("\n", ",\n,,,,\n").encode(),
        b"Policy, Success, Seconds, Table\nact, yes, 12.5, wood\nACT, FALSE, , marble \nact, Y, 3 s, Wood",
    ],
)
def test_tables_as_people_save_them(tmp_path, raw):
    assert load(tmp_path, raw) == EXPECTED


def test_every_sheet_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    rows = [["act", True, 12.5, "wood"], ["act", 0, None, "marble"], ["act", 1.0, 3, "wood"]]
    for day in (rows[:2], rows[2:]):
        sheet = book.create_sheet()
        for row in [["Trials"], [], ["policy", "success", "seconds", "table"], *day]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert load_results([tmp_path / "t.xlsx"]).trials == EXPECTED


def test_merged_cells_count_in_each_row_and_the_name_of_a_workbook_does_not_matter(tmp_path):
    book = openpyxl.Workbook()
    for row in [["policy", "table", "success"], ["act", "wood", 1], [None, None, 0], [None, "glass", 0]]:
        book.active.append(row)
    book.active.merge_cells("A2:A9")
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "t.csv")
    trials = [(t.policy, t.setup["table"], t.success) for t in load_results([tmp_path / "t.csv"]).trials]
    assert trials == [("act", "wood", True), ("act", "wood", False), ("act", "glass", False)]


def test_blanks_and_columns_without_a_heading_get_a_remark(tmp_path):
    (tmp_path / "t.csv").write_text("policy,table,success,\nact,wood,1,dim\nact,,0,\n,,,a note at the side")
    results = load_results([tmp_path / "t.csv"])
    assert [trial.setup for trial in results.trials] == [{"table": "wood"}, {}]
    assert "no heading, in column 4" in results.remarks[0] and "table in 1" in results.remarks[1]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "is empty"),
        (b"Model,Table,Worked?\nact,wood,success\nact,glass,fail", "no column of outcomes"),
        (b"policy,cup,success\na,x,1\n\npolicy,lamp,success\nb,on,1", "line 4: starts a table with other columns"),
        (b"policy,success\n", "no trials"),
        (b"policy,success\na,1\na,maybe", "line 3: success is 'maybe'"),
        (b"policy,success\na,\n", "line 2: success is ''"),
        (b"policy,success\na,1,extra", "more cells"),
        (b"policy,success,Success\na,1,0", "two columns"),
        (b"policy;success;seconds\na;1;1,234", "seconds is '1,234'"),
        (b'policy,success,notes\na,1,"open\na,0,\n', "quotes"),
        (b"policy,success\ncaf\xe9,1", "CSV UTF-8"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, raw, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, raw)


text = st.text("=+-@'\",;ab\n", min_size=1, max_size=6).filter(lambda t: t == t.strip())


@given(text, text, text)
def test_text_survives_and_is_never_a_formula(tmp_path_factory, policy, value, notes):
    path = tmp_path_factory.mktemp("trials") / "t.csv"
    trials = [Trial(policy, True, {"f": value}, "1", (True, False), 1.5, notes)]
    save_results(Results(trials), path)
    assert load_results([path]).trials == trials
    with path.open(newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)


def test_two_policies_of_one_name_are_not_pooled(tmp_path):
    for name in "ab":
        save_results(Results([Trial("run", True)], {"run": Details(weights=name)}), tmp_path / f"{name}.csv")
    with pytest.raises(InputError, match="different policy called 'run'"):
        load_results([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_a_small_file_cannot_fill_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("stairwise.data.spreadsheet.MAX_CELLS", 12)
    assert load(tmp_path, CLEAN.encode()) == EXPECTED
    with pytest.raises(InputError, match="line 5: is past the limit"):
        load(tmp_path, f"{CLEAN}act,1".encode())
    book = openpyxl.Workbook()
    book.active["D4"] = "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="stray ones"):
        load_results([tmp_path / "t.xlsx"])
