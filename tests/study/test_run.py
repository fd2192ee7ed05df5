import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from stairwise.analysis import load_results
from stairwise.design import Factor, FactorSpace
from stairwise.errors import InputError
from stairwise.evaluate.simulated import evaluate
from stairwise.policy.description import describe_checkpoint
from stairwise.policy.interface import Policy
from stairwise.sim import SETS
from stairwise.study.outcome import Outcome, Row, Run
from stairwise.study.run import cells_of, estimate, find_study, run_study

STORED = Path(__file__).parents[1] / "stored/v1"

GRID = """\
task: press
factors: table_texture
values: 2
demos: 4
size: 32
cameras: front
episodes: 2
seeds: 7
policy:
  quick: {policy: bc, steps: 150, batch: 4}
"""


def grid(tmp_path, text=GRID):
    (tmp_path / "grid.yaml").write_text(text)
    return find_study(tmp_path / "grid.yaml")


def kill_the_training(work):
    """Kill the worker once, as soon as its training has begun."""
    for _ in range(6000):
        for process in psutil.Process().children(recursive=True) if list(work.glob("checkpoints/*/curves")) else ():
            with suppress(psutil.NoSuchProcess):
                if any("import _work" in part for part in process.cmdline()):
                    return process.kill()
        time.sleep(0.02)


def test_a_study_gives_the_same_trials_locally_and_on_ray_when_a_worker_is_killed(tmp_path):
    study, here, there = grid(tmp_path), tmp_path / "here", tmp_path / "there"
    local = run_study(study, here, workers=1)
    threading.Thread(target=kill_the_training, args=[there / "work"], daemon=True).start()
    remote = run_study(study, there, workers=1, ray="local")
    tries = [json.loads(line)["tries"] for line in (there / "work/times.jsonl").read_text().splitlines()]
    assert tries == [1, 2, 1]
    assert not local.failures and local.trials == remote.trials and len(local.trials) == 2
    weights = [next(out.glob("work/checkpoints/*/model.safetensors")).read_bytes() for out in (here, there)]
    assert weights[0] == weights[1]
    assert load_results([here / "trials.csv"]).trials == local.trials

    # A wider grid takes over the finished work, and a cell that fails takes no other with it.
    wider = grid(tmp_path, GRID + "  broken: {policy: bc, frozen: true}\n")
    assert estimate(cells_of(wider), here / "work").jobs == 2
    outcome = run_study(wider, tmp_path / "wider", work=here / "work")
    assert [row.name for row in outcome.rows] == ["quick"] and "broken" in next(iter(outcome.failures))
    assert "Cells without trials" in (tmp_path / "wider/report.html").read_text()
    with pytest.raises(InputError, match="finished output"):
        run_study(study, here)
    times = (here / "work/times.jsonl").read_text()
    assert run_study(study, here, force=True).trials == local.trials
    assert (here / "work/times.jsonl").read_text() == times


def test_a_target_that_was_never_shown_is_a_failure_with_a_remark():
    described, (shown, other, *_) = describe_checkpoint(STORED / "checkpoint"), SETS["training"]
    signature = described.card.signature.model_copy(update={"targets": (shown,)})
    described = described.model_copy(update={"card": described.card.model_copy(update={"signature": signature})})
    told = []
    policy = Mock(Policy, description=described, act=lambda seen: told.append(seen["target"]) or np.zeros((80, 4)))
    space = FactorSpace("dispose", (Factor("target_object", (shown, other)),))
    setups = [{"target_object": other}, {"target_object": shown}]
    trials = evaluate(policy, space, 2, setups=setups, unknown_fails=True, clips=0).trials
    assert told == [shown] and [(trial.success, trial.seconds) for trial in trials] == [(False, None), (False, 8)]
    outcome = Outcome(None, {}, [Row({"policy": "ours"}, [Run(None, trials, 0, {}, {})])], [], None, {})
    assert [remark.partition(",")[0] for remark in outcome.remarks] == ["ours: 1 trial(s) count as failures"]


def test_cells_share_data_and_detectors_only_within_one_dataset(tmp_path):
    text = "task: pick-place\nvalues: 2\nstrategy: [stair, random]\nseeds: [1, 2]\npolicy: [objects, bbox-dp, bc]\n"
    policies = [cell.trials.policy for cell in cells_of(grid(tmp_path, text))]
    assert len(set(policies)) == 12 and len({policy.data for policy in policies}) == 4
    borrowers = [policy for policy in policies if policy.detector]
    assert [policy.options["policy"] for policy in borrowers] == ["bbox-dp"] * 4
    assert all(policy.detector in policies and policy.detector.data == policy.data for policy in borrowers)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("press", "juggle"), "Unknown simulator task 'juggle'"),
        (("policy: bc", "policy: act"), "Unknown policy 'act'"),
        (("steps: 150", "step: 150"), "step: is not a known key"),
        (("steps: 150", "head: linear"), "Unknown head 'linear'"),
        (("demos: 4", "demos: []"), "demos"),
        (("front", "top"), "Unknown camera 'top'"),
        (("values: 2", "strategy: zigzag"), "Unknown strategy 'zigzag'"),
        (("seeds: 7", f"seeds: {list(range(10_001))}"), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_grid_is_refused_before_anything_runs(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"grid\.yaml: .*{cause}"):
        run_study(grid(tmp_path, GRID.replace(*change)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_names_in_a_grid_may_be_in_any_case(tmp_path):
    text = "task: pick-place\nfactors: table_texture\nvalues: 2\nstrategy: stair\npolicy: objects\ncameras: front\n"
    clean, typed = (cells_of(grid(tmp_path, own)) for own in (text, text.title()))
    assert [cell.trials for cell in typed] == [cell.trials for cell in clean]
