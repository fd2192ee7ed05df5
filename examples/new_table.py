"""You have 50 episodes from one table, and a policy that often fails on others. What should you record?

    python examples/new_table.py --out out/new-table

The simulator stands in for the arm. With your own, `collect` is `lerobot-record`, `evaluate` is a spreadsheet of
trials with a column for the table, and the rest is:

    stairwise tag data --csv tags.csv      # two lines: "episode,table" and "0-49,wood"
    stairwise advise trials.csv --dataset data --demos 50 --out next.yaml
    stairwise train data more --out after
"""

import argparse
from pathlib import Path

from stairwise.analysis import summarise
from stairwise.analysis.advice import advise
from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.evaluate.simulated import evaluate
from stairwise.sim import collect
from stairwise.train import TrainOptions, train

PLACES = Factor("object_position", ("x-7y-7", "x-7y+7", "x+7y+7", "x+7y-7"))
TABLES = Factor("table_texture", ("wood-0", "marble-3", "cloth-8", "tile-5"))
SPACE = FactorSpace("pick-place", (PLACES, TABLES))
RIG = {"control": "joints", "cameras": ("front", "wrist"), "size": 48}


def main(out, demos=50, steps=1500, trials=60):
    def train_and_try(name, datasets, seed):
        train(datasets, out / name, TrainOptions(policy="bc", size="small", steps=steps))
        results = evaluate(out / name, SPACE, trials, seed=seed)
        by_table = summarise(results).policies[name].by("table_texture")
        print(f"{name}:", ", ".join(f"{table} {rate}" for (table,), rate in sorted(by_table.items())))
        return results.trials

    first = make_plan(SPACE, "single-factor", demos)  # The object moves about, on the first table.
    data = collect(first, out / "data", **RIG)
    advice = advise(train_and_try("before", [data], seed=0), first.steps, demos, space=SPACE)
    print(*(f"[{reason.kind}] {reason.text}" for reason in advice.reasons), *advice.plan.checklist(), sep="\n")
    # New starts, since the old ones chose the data.
    train_and_try("after", [data, collect(advice.plan, out / "more", seed=1, **RIG)], seed=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    main(parser.parse_args().out)
