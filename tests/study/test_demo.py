from stairwise.design import load_plan
from stairwise.study.demo import DemoSize, demo


def test_the_loop_runs_end_to_end_on_equal_terms(tmp_path):
    summary = demo(tmp_path, size=DemoSize(values=2, demos=6, episodes=2, steps=4))
    assert list(summary.policies) == ["stair", "random", "no-variation", "stair-pixels"]
    assert {comparison.test for comparison in summary.comparisons} == {"mcnemar"}
    stair, random, still = (load_plan(tmp_path / "plans" / f"{name}.yaml") for name in list(summary.policies)[:3])
    assert stair.demos == random.demos == still.demos and stair.nominal_changes == random.nominal_changes
    assert "data:image/webp" in (tmp_path / "report.html").read_text()
