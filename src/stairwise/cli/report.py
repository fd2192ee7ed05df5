from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stairwise.cli.common import Force, Json, finish, table

if TYPE_CHECKING:
    from stairwise.analysis import Summary
    from stairwise.analysis.rates import Rate

app = typer.Typer()


@app.command("report")
def command(
    trials: Annotated[list[Path], typer.Argument(help="Trials files: CSV or a workbook.")],
    out: Annotated[Path | None, typer.Option(help="HTML page to write.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Show what trials say: success, comparisons and weak spots."""
    from stairwise.analysis import load_results, summarise
    from stairwise.files import refuse_overwrite
    from stairwise.report.trials_page import write_report

    summary = summarise(load_results(trials))
    if out:
        refuse_overwrite(out, force=force)
        write_report(summary, out)
    show_summary(summary, as_json, out)


def show_summary(summary: "Summary", as_json: bool, written: Path | None) -> None:
    from stairwise.report.trials_page import verdict

    rows = [["Policy", "Success (95% interval)", "On unseen combinations"]]
    rows += [[name, _rate(policy.overall), _rate(policy.composed)] for name, policy in summary.policies.items()]
    lines = [*table(rows), "", *(verdict(summary, comparison) for comparison in summary.comparisons)]
    result = summary.as_json()
    for name, figures in result["policies"].items():
        if "mean_best_reward" in figures:
            lines.append(f"{name}: mean best reward {figures['mean_best_reward']:.3f}.")
    finish([*lines, f"Wrote {written}."] if written else lines, result, as_json)


def _rate(rate: "Rate | None") -> str:
    if rate is None or not rate.trials:
        return "-"
    return f"{rate.successes}/{rate.trials} = {rate.share:.0%} ({rate.interval[0]:.0%} to {rate.interval[1]:.0%})"
