from itertools import combinations

from stairwise.data.tagging import tag
from stairwise.design import load_factors, make_plan
from tests.helpers import stairwise, write_dataset

FACTORS = """
factors:
  height: {values: [base, high], minutes: 5}
  cup: {values: [red, blue], minutes: 1}
  drop: {values: [near, middle, far], minutes: 0}
forbidden:
  - {height: high, drop: far}
"""


def test_a_second_plan_fills_a_datasets_gaps_in_the_time_given(tmp_path):
    (factors := tmp_path / "f.yaml").write_text(FACTORS)
    first = make_plan(load_factors(factors), "stair", 6)
    data = write_dataset(tmp_path / "data", 6)
    tag(data, plan=first)
    options = ("--strategy", "pairwise", "--minutes", 10, "--demo-minutes", 0.5, "--out", tmp_path / "p.yaml")
    second = stairwise("plan", factors, "--have", data, *options, "--json")
    # The Stair ended at the high table with the blue cup, so one change of height is enough.
    assert (second["minutes"], second["total_minutes"]) == (6, 10)
    setups = first.episode_setups() + [setup["values"] for setup in second["setups"]]
    pairs = {pair for setup in setups for pair in combinations(setup.items(), 2)}
    assert second["pairs"] == {"shown": len(pairs), "possible": 15} and len(pairs) == 15
