"""`python -m benchmarks [ROW ... | all]`: time Stairwise beside its peers, and merge the rows into out/results.json."""

import json
import sys
from pathlib import Path

from benchmarks import (
    advising,
    datasets,
    dots,
    labelling,
    planning,
    policies,
    robot,
    serving,
    simulator,
    startup,
    tracking,
)
from benchmarks import names as spoken
from benchmarks.row import shown
from stairwise.cli.common import table
from stairwise.files import write_json

RESULTS = Path(__file__).parent / "out" / "results.json"
ROWS = {
    "plan": planning.plan,
    "advise": advising.advice,
    "sim": simulator.sim,
    "load": datasets.load,
    "load-cold": datasets.load_cold,
    "write": datasets.write,
    "infer": policies.infer,
    "latency": policies.latency,
    "train": policies.train_to_success,
    "train-pixels": lambda: policies.train_to_success("train-pixels", "bc", 2500),
    "closed-loop": policies.closed_loop,
    "pusht": policies.pusht,
    "label": tracking.label,
    "laser": dots.laser,
    "names": spoken.names,
    "label-pipeline": labelling.pipeline,
    "label-policy": labelling.policy,
    "serve": serving.serve,
    "run": robot.real_time,
    "run-paired": robot.paired,
    "startup": startup.startup,
}
USUAL = ("sim", "load", "load-cold", "write", "infer", "train", "pusht", "label", "serve", "startup")
"""The others measure accuracy more than speed, and take hours."""


def main(names):
    names = list(ROWS) if names == ["all"] else names or USUAL
    if unknown := set(names) - set(ROWS):
        sys.exit(f"No such row: {', '.join(sorted(unknown))}. The rows are: {', '.join(ROWS)}.")
    results = {row["name"]: row for row in json.loads(RESULTS.read_text())} if RESULTS.exists() else {}
    lines = [["row", "ours", "peer", "unit", "ratio", "target", ""]]
    for name in names:
        print(f"Running {name}", file=sys.stderr)
        row = results[name] = ROWS[name]()
        write_json(RESULTS, list(results.values()))
        ours, peer, ratio = (shown(row[key]) for key in ("ours", "peer", "ratio"))
        ratio = f"over {ratio}" if row.get("lower_bound") else ratio
        lines.append([name, ours, peer, row["unit"], ratio, row["aim"], "met" if row["met"] else "MISSED"])
    print(*table(lines), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
