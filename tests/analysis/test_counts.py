import openpyxl
import pytest

from stairwise.analysis import Trial, load_results, summarise
from stairwise.errors import InputError
from tests.helpers import stairwise

# Gao et al., Table III: the three policies that were co-fine-tuned with prior data.
TABLE_III = """Change,Kitchen,Stair,L,No Variation
None,CompKitch,4/5,5/5,0/5
None,TileKitch,5/5,5/5,0/5
Fork down + blue plate,CompKitch,4/5,3/5,1/5
Fork down + blue plate,TileKitch,4/5,3/5,0/5
Wooden fork + pink bowl,CompKitch,3/5,2/5,0/5
Wooden fork + pink bowl,TileKitch,4/5,3/5,0/5
Plastic fork + higher table,CompKitch,4/5,1/5,0/5
Plastic fork + higher table,TileKitch,3/5,2/5,0/5
Overall,CompKitch,15/20,11/20,1/20
,TileKitch,16/20,13/20,0/20
,Combined,31/40,24/40,1/40
"""


def load(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return load_results([tmp_path / "t.csv"])


def rates(results):
    return {name: str(policy.overall) for name, policy in summarise(results).policies.items()}


def test_table_iii_as_printed(tmp_path):
    results = load(tmp_path, TABLE_III)
    assert rates(results) == {"stair": "31/40", "l": "24/40", "no_variation": "1/40"}
    assert len(results.remarks) == 1 and "line 10 and 2 more: left out totals" in results.remarks[0]


def test_table_iii_as_counts_through_the_command(tmp_path):
    (tmp_path / "t.csv").write_text("policy,successes,trials\nStair,31,40\nL,24,40\nNo Variation,1,40\n")
    result = stairwise("report", tmp_path / "t.csv", "--out", tmp_path / "r.html", "--json")
    assert [(own["successes"], own["trials"]) for own in result["policies"].values()] == [(31, 40), (24, 40), (1, 40)]
    assert [comparison["significant"] for comparison in result["comparisons"]] == [False, True, True]
    assert result["comparisons"][0]["p"] == pytest.approx(0.1470, abs=1e-3)
    sentence = "Stair and L cannot be told apart: 31/40 against 24/40 is not significant"
    assert result["findings"]["cannot_show"][0].startswith(sentence) and sentence in (tmp_path / "r.html").read_text()


def test_the_battery_counts(samples):
    summary = summarise(load_results([samples / "battery-counts.csv"]))
    assert str(summary.policies["battery-counts"].overall) == "172/200"
    assert {factor: len(values) for factor, values in summary.factors.items()} == {"condition": 4}


@pytest.mark.parametrize(
    "text",
    [
        "light,trials,successes\ndim,10,4\nall,20,15\nTOTAL:,30,19",
        "light,N,Wins,Success rate (%)\nOverall (both),30,19,63\ndim,10,4,40\ntotal darkness,20,15,75",
        "light;Attempts;Success\ndim;10;4\naverage;20;15\n;30;19",
        "light,successes,failures\ndim,4,6\nbright,15,5\nAll lights,19,11\nAverage,9.5,5.5",
        "light,trials,success rate\ndim,10,0.4\nbright,20,75%\nuntried,0,0",
        "light,result\ndim,4 of 10\nbright,15/20 (75%)\nTotal,19/30",
        "light,trials,successes\ndim,10,4\nbright,10,8\nred,10,7\nGesamt,30,19",
    ],
)
def test_counts_as_people_type_them(tmp_path, text):
    assert rates(load(tmp_path, text)) == {"t": "19/30"}


def test_subtotals_and_a_total_that_does_not_add_up(tmp_path):
    text = "policy,cup,trials,successes\na,x,5,1\na,y,5,2\na total,,10,3\nb,x,5,5\nb,y,5,4\nb,Total,10,8\nc,overall,9,3"
    results = load(tmp_path, text)
    assert rates(results) == {"a": "3/10", "b": "9/10", "c": "3/9"}
    assert "line 7: the total is 8/10, but its rows add up to 9/10" in results.remarks[1]


def test_a_row_that_happens_to_add_up_two_others_is_kept_with_a_remark(tmp_path):
    results = load(tmp_path, "policy,trials,successes\na,10,4\nb,10,6\nc,20,10")
    assert len(results.trials) == 40 and "If it is a total" in results.remarks[0]


def test_a_workbooks_summary_sheet_is_not_counted_again(tmp_path):
    book = openpyxl.Workbook()
    sheets = {"act": [["cup", "success"], ["x", 1]], "ours": [["cup", "success"], ["x", 0]]}
    for name, rows in (sheets | {"Summary": [["policy", "trials", "successes"], ["act", 1, 1]]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    results = load_results([tmp_path / "t.xlsx"])
    assert results.trials == [Trial("act", True, {"cup": "x"}), Trial("ours", False, {"cup": "x"})]
    assert "sheet Summary: left out" in results.remarks[-1]


def test_a_typed_sheet_with_its_own_headings_blank_stages_and_a_total(tmp_path):
    text = "Trial #,Model,Stage 1: reach,Stage 2,Time (s),Comments\n1,act,✅,Yes,1:05,\n2,act,y,,,slip\nTotal,,2,1,,"
    assert load(tmp_path, text).trials == [
        Trial("act", True, {}, "1", (True, True), 65),
        Trial("act", False, {}, "2", (True, False), notes="slip"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("policy,trials,successes\na,5,6", "line 2: has 6 successes in 5 trials"),
        ("policy,trials,successes\na,5,2.5", "successes is '2.5'. Write a whole number"),
        ("policy,trials,successes\na,1.000,2", "trials is '1.000'"),
        ("policy,trials,successes\na,999999999,2", "limit of 1,000,000"),
        ("policy,trials,successes\n,5,2", "names no policy"),
        ("policy,trials,rate\na,10,0.75", "no single count out of 10"),
        ("policy,trials,success\na,10,1\nb,10,0", "one trial or a count"),
        ("date,robot,worked\n1/4,a,yes", "header has 'policy' and 'success'"),
        (",act,ours\nx,1/5,2/5\ny,1/5,2/5\nTotal,2/10,4/10", "first column has no heading"),
        ("cup,act,ours\nx,0/5,2027-04-05", "turns 4/5 into a date"),
    ],
)
def test_bad_counts_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)
