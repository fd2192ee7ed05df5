import json

from typer.testing import CliRunner

from stairwise.cli import app
from stairwise.design import load_plan


def test_the_loop_runs_end_to_end_on_equal_terms_and_a_quick_run_says_what_it_is(tmp_path):
    done = CliRunner().invoke(app, ["demo", "--quick", "--out", str(tmp_path), "--json"], catch_exceptions=False)
    summary, page = json.loads(done.stdout), (tmp_path / "report.html").read_text()
    assert list(summary["policies"]) == ["stair", "random", "no-variation", "stair-pixels"]
    assert {comparison["test"] for comparison in summary["comparisons"]} == {"mcnemar"}
    stair, random, still = (load_plan(tmp_path / "plans" / f"{name}.yaml") for name in list(summary["policies"])[:3])
    assert stair.demos == random.demos == still.demos and stair.nominal_changes == random.nominal_changes
    assert "data:image/webp" in page
    assert all("too briefly" in text for text in (page, done.stderr, summary["remarks"][0]))
