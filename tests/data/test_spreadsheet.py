import csv
import io
import sys

import openpyxl
import pytest

from stairwise.analysis import load_results
from stairwise.analysis.scaling_table import read_table
from stairwise.data.spreadsheet import read_rows
from stairwise.errors import InputError

DIGITS = "policy,cup,success\na,x,1\na,y,0\n"
WORDS = "policy,cup,success\na,x,success\na,y,fail\n"


def saved(tmp_path, text, stray=None):
    """As CSV, or as a workbook with a stray cell if one is named."""
    path = tmp_path / "t.csv"
    path.write_text(text)
    if stray:
        book = openpyxl.Workbook()
        for row in csv.reader(io.StringIO(text)):
            book.active.append([cell or None for cell in row])
        book.active[stray] = " ."
        book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{DIGITS}\nrobot,lamp,success\nb,on,1", 5),
        (f"{DIGITS}robot,lamp,Success\nb,on,1", 4),
        (f"{DIGITS}\nrobot,2nd_lamp,success", 5),
        (f"{DIGITS}\nrobot,lamp,success\nb,on,1\n\nrobot,mat,success\nc,red,0", 5),
        (f"{DIGITS}\nrobot,lamp,ok\nb,on,1", 5),
        (f"{DIGITS}\nrobot,success,fail\nb,1,0", 5),
        (f"{DIGITS}\n,policy,cup,success\n,b,x,1", 5),
        ("policy,cup,success\na,x,yes\na,y,no\nrobot,lamp,success\nb,on,no", 4),
        (f"{WORDS}\nrobot,lamp,success\nb,on,fail", 5),
        (f"{WORDS}model,lamp,success\nb,on,fail", 4),
        ("policy,trials,successes\na,10,4\n\noverall,wins,attempts\nb,9,5", 4),
    ],
)
def test_a_second_table_is_never_read_as_trials(tmp_path, text, line):
    with pytest.raises(InputError, match=f"line {line}: starts a table with other columns"):
        load_results([saved(tmp_path, text)])


@pytest.mark.parametrize(
    ("text", "successes"),
    [
        (f"{DIGITS}\na,z,success\na,x,0", [1, 0, 1, 0]),
        (f"{DIGITS}\nb,z,success\nb,z,success", [1, 0, 1, 1]),
        (f"{DIGITS}\npolicy,cup,success\nb,z,1", [1, 0, 1]),
        (f"{WORDS}\nb,z,success\nb,x,fail", [1, 0, 1, 0]),
        (f"{WORDS}\nb,z,success", [1, 0, 1]),
        (f"{WORDS}b,z,success\na,x,fail", [1, 0, 1, 0]),
        ("object,success\ncup,success\npen,fail\n\nball,success\nlime,fail", [1, 0, 1, 0]),
    ],
)
def test_a_trial_that_looks_like_a_header_is_kept(tmp_path, text, successes):
    assert [trial.success for trial in load_results([saved(tmp_path, text)]).trials] == successes


@pytest.mark.parametrize("second", ["rooms,score\n1,0.3", "n,loss\n1,0.3", ",,,,rooms,score\n,,,,1,0.3"])
def test_a_second_table_of_runs_is_refused(tmp_path, second):
    with pytest.raises(InputError, match="line 3: starts a table"):
        read_table(saved(tmp_path, f"n,seed,score,,,\n4,1,0.5\n{second}"), "n", "score")


def test_a_sheet_keeps_its_places_and_a_second_table_in_it_is_refused(tmp_path):
    path = saved(tmp_path, '\n\n,episode,cup\n,0,"é,\n"""\n', stray="F900")
    rows = read_rows(path, lambda header: "episode" in header, "")
    assert [(row.place[-6:], row.cells) for row in rows] == [("line 4", {"episode": "0", "cup": 'é,\n"'})]
    with pytest.raises(InputError, match="line 5: starts a table"):
        load_results([saved(tmp_path, f"{DIGITS}\nrobot,lamp,success\nb,on,1", stray="F900")])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps the reader's memory")
@pytest.mark.parametrize(("stray", "cause"), [("AZ1048576", "needs more memory"), ("XFD1048576", "has too large")])
def test_a_far_cell_is_refused_before_it_fills_the_memory(tmp_path, stray, cause):
    with pytest.raises(InputError, match=rf"t\.csv: {cause}.* stray ones"):
        load_results([saved(tmp_path, DIGITS, stray)])
