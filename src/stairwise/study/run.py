"""Running a study, from its estimate to its report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stairwise.analysis.trials import Results, save_results
from stairwise.console import duration, say
from stairwise.errors import InputError, listing, require_extra
from stairwise.files import write_json, write_text
from stairwise.jobs import output_folder
from stairwise.parallel import cores
from stairwise.report.pages import render, write_page
from stairwise.report.scaling_plot import scaling_picture
from stairwise.sim.render import Renderer
from stairwise.study.cells import Cell, Study
from stairwise.study.executors import pending, run_jobs
from stairwise.study.grid import load_study
from stairwise.study.outcome import Outcome, gather
from stairwise.study.presets import PRESETS
from stairwise.study.work import TRIALS

REPORT, WORK = "report.html", "work"


@dataclass(frozen=True)
class Estimate:
    """What is left to do. The hours are rough, and for one core."""

    cells: int
    jobs: int
    core_hours: float

    def words(self, workers: int) -> str:
        length = duration(3600 * self.core_hours / workers)
        return f"{self.cells:,} cells need {self.jobs:,} more jobs: about {length} on {workers:,} core(s)."


class _Incomplete(Exception):
    """Leaves the folder unfinished, so that the same command tries the failed cells again."""


def find_study(source: str | Path, *, full: bool = False, seeds: Sequence[int] = ()) -> Study:
    """A preset by its name, with the paper's grid if `full`, or the grid in a file."""
    if not Path(source).is_file() and (preset := PRESETS.get(str(source).lower())):
        study = preset(full)
    elif not Path(source).exists():
        raise InputError(f"{source}: is neither a file nor a preset. The presets are {listing(PRESETS)}.")
    elif full:
        raise InputError("--full is for presets. In a file, give a policy `size: full`.")
    else:
        study = load_study(source)
    return replace(study, seeds=tuple(dict.fromkeys(seeds or study.seeds)))


def cells_of(study: Study) -> list[Cell]:
    """Seed after seed, so that a study that is cut short has whole seeds. A cell that is listed twice counts once."""
    cells = (cell for seed in study.seeds for cell in study.cells(seed))
    return list({(cell.trials, *cell.labels.values()): cell for cell in cells}.values())


def estimate(cells: Sequence[Cell], work: Path) -> Estimate:
    jobs = pending([cell.trials for cell in cells], work)
    return Estimate(len(cells), len(jobs), sum(job.seconds for job in jobs) / 3600)


def run_study(
    study: Study,
    out: str | Path,
    *,
    work: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    force: bool = False,
) -> Outcome:
    """Run every cell, and write `trials.csv`, `results.json` and `report.html` in `out`. Resumes if cut short.

    Args:
        work: where datasets and checkpoints go, by default `out/work`. Studies may share one, and `force` keeps it.
        ray: the address of a Ray cluster, or "local".
    """
    if ray:
        require_extra("ray", "Running on Ray", "ray")
    else:
        Renderer(8, 8).close()  # If nothing can be drawn, say so once and not for every cell.
    out, cells = Path(out), cells_of(study)
    work, jobs = Path(work or out / WORK), [cell.trials for cell in cells]
    whole = ["study", [job.key for job in jobs]]
    with suppress(_Incomplete), output_folder(out, whole, marker=REPORT, force=force, keep=WORK):
        say(estimate(cells, work).words(workers or cores()))
        outcome = gather(study, cells, work, run_jobs(jobs, work, workers=workers, ray=ray))
        save_outcome(outcome, out)
        if outcome.failures:
            raise _Incomplete
    return outcome


def save_outcome(outcome: Outcome, out: Path) -> None:
    save_results(Results(outcome.trials), out / TRIALS)
    write_json(out / "results.json", outcome.as_json())
    plot = ""
    if outcome.law:
        plot = scaling_picture(outcome.law, outcome.study.law or "")
    elif outcome.curves:
        plot = render("curves.svg", curves=outcome.curves, goal=outcome.study.goal)
    if plot:
        write_text(out / "plot.svg", plot)
    write_page(out / REPORT, "study.html", outcome=outcome, plot=plot)
