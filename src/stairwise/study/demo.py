"""The demo: plan, collect, train, evaluate and report, on pick-place with five factors."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from stairwise.analysis import Summary, load_results, save_results, summarise
from stairwise.console import say, track
from stairwise.design import FactorSpace, make_plan, save_factors, save_plan
from stairwise.evaluate.simulated import evaluate
from stairwise.jobs import is_finished, output_folder
from stairwise.parallel import in_processes
from stairwise.report.trials_page import write_report
from stairwise.sim import collect, draw_factors

REPORT = "report.html"

POLICIES = {
    "stair": ("stair", "objects"),
    "random": ("random", "objects"),
    "no-variation": ("no-variation", "objects"),
    "stair-pixels": ("stair", "bc"),
}
"""Each policy's strategy and preset."""


@dataclass(frozen=True)
class DemoSize:
    """
    Attributes:
        demos: a dataset. 312 is 12 for each of Stair's 26 setups.
        steps: of each policy's training, if not its preset's.
    """

    values: int = 6
    demos: int = 312
    episodes: int = 100
    steps: int | None = None


QUICK = DemoSize(values=2, demos=6, episodes=2, steps=4)
"""The least that runs every stage, as a check of an install."""

MEANINGLESS = (
    "This quick run only checks the install. Its policies were trained too briefly for any score or advice to mean "
    "anything. For the real comparison, run `stairwise demo` without --quick."
)


def demo(out: str | Path, *, seed: int = 0, size: DemoSize | None = None, force: bool = False) -> Summary:
    """Compare strategies from nothing, leaving every stage's files and `report.html` in `out`. Resumes if cut short."""
    out, size = Path(out), size or DemoSize()
    with output_folder(out, ["demo", seed, size], marker=REPORT, force=force):
        space = draw_factors("pick-place", size.values, seed)
        save_factors(space, out / "factors.yaml")
        for strategy in dict.fromkeys(strategy for strategy, _ in POLICIES.values()):
            plan = make_plan(space, strategy, size.demos, changes=sum(space.sizes), seed=seed)
            save_plan(plan, out / "plans" / f"{strategy}.yaml")
            say(f"Collecting {strategy}: {plan.demos} demonstrations in {len(plan.steps)} setup(s).")
            if not is_finished(out / "datasets" / strategy):
                collect(plan, out / "datasets" / strategy, seed=seed)
        wait = "" if size == QUICK else " On two cores, this takes five to twenty minutes."
        say(f"Training and evaluating {', '.join(POLICIES)}.{wait}")
        runs = in_processes(partial(_train_and_evaluate, out, space, seed, size), POLICIES)
        summary = summarise(load_results(list(track(runs, "Training and evaluating", len(POLICIES)))))
        if size == QUICK:
            summary = replace(summary, remarks=[MEANINGLESS, *summary.remarks])
        write_report(summary, out / REPORT)
    return summary


def _train_and_evaluate(out: Path, space: FactorSpace, seed: int, size: DemoSize, name: str) -> Path:
    from stairwise.train import TrainOptions, train  # Only workers need torch.

    strategy, preset = POLICIES[name]
    checkpoint, trials = out / "checkpoints" / name, out / "trials" / f"{name}.csv"
    if not is_finished(checkpoint):
        options = TrainOptions(policy=preset, size="small", steps=size.steps, seed=seed, device="cpu")
        train(out / "datasets" / strategy, checkpoint, options)
    if not trials.exists():
        save_results(evaluate(checkpoint, space, size.episodes, seed=seed, workers=1), trials)
    return trials
