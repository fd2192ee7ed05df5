"""Rows `run` and `run-paired`: a joint policy and a pose policy on the stand-in robot, with 150 ms of added latency.

Both policies are trained once, and kept in out/run or the folder that STAIRWISE_RUN_FOLDER names.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.peers import HERE, python_of
from benchmarks.row import figure
from stairwise.deploy.arm import Arm
from stairwise.deploy.body import Body
from stairwise.deploy.clock import SimulatedClock
from stairwise.deploy.controller import Controller
from stairwise.deploy.entrant import enter
from stairwise.deploy.options import RunOptions
from stairwise.deploy.policies import open_policy
from stairwise.deploy.stand_in import STAND_IN, STAND_IN_ARM
from stairwise.design import load_factors, make_plan, save_factors
from stairwise.evaluate.players import start_numbers
from stairwise.evaluate.simulated import evaluate
from stairwise.files import write_json
from stairwise.jobs import is_finished
from stairwise.sim import collect, draw_factors
from stairwise.sim.robot import StandInRobot

FOLDER = Path(os.environ.get("STAIRWISE_RUN_FOLDER", HERE / "out" / "run"))
CONTROLS, CAMERAS = ("joints", "pose"), ("front", "wrist")
RATE, LATENCY, SECONDS = 30, 0.15, 8
STARTS, SEED, TRIALS = 400, 1, 10


def checkpoint(control):
    """The small `objects` preset with its usual chunk: four actions at 10 Hz."""
    from stairwise.train import TrainOptions, train

    data, out = FOLDER / f"{control}-data", FOLDER / control
    if not is_finished(out):
        space = draw_factors("pick-place", 4, seed=7, names=["object_position", "table_texture", "distractors"])
        save_factors(space, FOLDER / "factors.yaml")
        if not is_finished(data):
            collect(make_plan(space, "stair", 150), data, seed=7, cameras=CAMERAS, control=control, workers=1)
        train(data, out, TrainOptions("objects", "small", steps=2000, seed=7, device="cpu"))
    return out


def real_time():
    """The command itself, on the wall clock, with the stand-in made by LeRobot 0.7. `ours` counts stalled ticks."""
    runs = {}
    for control in CONTROLS:
        command = [python_of("lerobot-sim"), "-m", "stairwise", "run", checkpoint(control), "--robot", STAND_IN]
        command += [f"--robot.factors={FOLDER / 'factors.yaml'}", "--rate", RATE, "--add-latency", LATENCY]
        command += ["--seconds", SECONDS, "--trials", TRIALS, "--device", "cpu", "--yes", "--json"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, env=environment, check=True)
        trials = json.loads(done.stdout)["trials"]
        runs[control] = {key: sum(trial[key] for trial in trials) for key in ("success", "ticks", "stalls", "late")}
        runs[control] |= {
            "trials": len(trials),
            "hz": sum(trial["ticks"] - 1 for trial in trials) / sum(trial["seconds"] for trial in trials),
            "latency": statistics.median(trial["latency"] for trial in trials),
        }
    stalls = sum(run["stalls"] for run in runs.values())
    return figure("run", stalls, "stalls", 0, lower_is_better=True, **runs)


def paired():
    """On simulated time, from the starts of `eval`. `ours` is the larger loss of success. Resumes if cut short."""
    progress = FOLDER / "paired.json"
    done = json.loads(progress.read_text()) if progress.exists() else {}
    for control in CONTROLS:
        folder, own = checkpoint(control), done.setdefault(control, {"run": []})
        space = load_factors(FOLDER / "factors.yaml")
        if "eval" not in own:
            own["eval"] = [trial.success for trial in evaluate(folder, space, STARTS, seed=SEED, workers=1).trials]
        starts = list(zip(start_numbers(STARTS, SEED), space.sample(STARTS, f"trials {SEED}"), strict=True))
        for tally in simulated_trials(folder, starts[len(own["run"]) :]):
            own["run"].append([tally.success and not tally.stop, tally.stalls, bool(tally.stop)])
            if len(own["run"]) % 20 == 0:
                write_json(progress, done)
                print(f"{control}: {len(own['run'])} of {STARTS}", file=sys.stderr)
    runs = {control: _compared(done[control]["eval"], done[control]["run"]) for control in CONTROLS}
    progress.unlink(missing_ok=True)
    loss = max(100 * (run["eval"] - run["run"]) / STARTS for run in runs.values())
    return figure("run-paired", loss, "points lost", 5, lower_is_better=True, **runs)


def simulated_trials(folder, starts, **options):
    """The tally of a trial from each (number, setup). The arm begins where `eval` puts it, so it is not homed."""
    clock, arms = SimulatedClock(), [Arm(STAND_IN_ARM)]
    robot, entrant = StandInRobot(views=CAMERAS, now=clock.now), enter(open_policy(folder, device="cpu"), folder)
    options = RunOptions(**{"rate": RATE, "seconds": SECONDS, "add_latency": LATENCY} | options)
    robot.connect()
    for number, setup in starts:
        robot.begin(number, setup)
        controller = Controller(Body(robot), {"policy": entrant}, clock, options, arms)
        controller.prepare(check_views=False)
        controller.start("policy")
        controller.finish()
        yield controller.tally
    robot.disconnect()


def _compared(evaluated, ran):
    successes, stalls, stops = zip(*ran, strict=True)
    pairs = list(zip(evaluated, successes, strict=True))
    return {
        "eval": sum(evaluated),
        "run": sum(successes),
        "only_eval": pairs.count((True, False)),
        "only_run": pairs.count((False, True)),
        "stalls": sum(stalls),
        "stops": sum(stops),
    }
