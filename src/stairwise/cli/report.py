import gc
from pathlib import Path
from shutil import get_terminal_size
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated

import typer

from stairwise.cli.common import Force, Json, finish, table
from stairwise.errors import InputError

if TYPE_CHECKING:
    from stairwise.analysis import Summary
    from stairwise.analysis.rates import Rate
    from stairwise.analysis.scores import Mean

app = typer.Typer()


@app.command("report")
def command(
    trials: Annotated[list[Path] | None, typer.Argument(help="Trials or counts: CSV or a workbook.")] = None,
    out: Annotated[Path | None, typer.Option(help="HTML page to write.")] = None,
    dataset: Annotated[
        str | None, typer.Option(help="What the policies were trained on: a tagged dataset, or the plan followed.")
    ] = None,
    time_weight: Annotated[float | None, typer.Option(help="Speed's share of the score. Default: 0.2.")] = None,
    fastest: Annotated[float | None, typer.Option(help="Seconds that earn all of it. Default: the best.")] = None,
    slowest: Annotated[float | None, typer.Option(help="Seconds that earn none. Default: the worst success.")] = None,
    expect: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="A B", help="Before any trials: how many it takes to tell A% from B%."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Show what trials say: success, comparisons and weak spots."""
    from stairwise.analysis import Scoring, load_results, summarise
    from stairwise.analysis.words import planned
    from stairwise.data.demonstrated import demonstrated
    from stairwise.files import refuse_overwrite

    if expect and not (trials or out):
        needed, words = planned(expect[0] / 100, expect[1] / 100)
        return finish([words], {"trials_needed": needed}, as_json)
    if expect or not trials:
        raise InputError("Give one or more trials files, or --expect alone to plan how many trials to run.")
    if out:
        refuse_overwrite(out, force=force)
    gc.disable()  # A report keeps nearly all that it makes, and searching that for cycles took a sixth of a large one.
    trained_on = demonstrated(dataset)[1].steps if dataset else ()
    summary = summarise(load_results(trials, trained_on), Scoring(time_weight, fastest, slowest))
    if out:
        from stairwise.report.trials_page import write_report

        write_report(summary, out)
    show_summary(summary, as_json, out)


def show_summary(summary: "Summary", as_json: bool, written: Path | None) -> None:
    from stairwise.analysis.words import scored

    rows = [["Policy", "Success (95% interval)", "On unseen combinations", "Score"]]
    rows += [
        [name, rate_text(p.overall), rate_text(p.composed), _score(p.score)] for name, p in summary.policies.items()
    ]
    filled = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    lines = table(list(zip(*filled, strict=True)))
    for name, policy in summary.policies.items():
        if (reward := policy.as_json().get("mean_best_reward")) is not None:
            lines.append(f"{name}: mean best reward {reward:.3f}.")
    lines += wrap(scored(summary.scoring), _width()) if summary.scoring else []
    lines += bullets({"How the files were read": summary.remarks} | summary.findings.sections())
    for best in summary.advised[:1]:
        said = [best.advice] if isinstance(best.advice, str) else [reason.text for reason in best.advice.reasons]
        lines += bullets({f"Advice for {best.name} (`stairwise advise` writes the plan)": said})
    finish([*lines, "", f"Wrote {written}."] if written else lines, summary.as_json() if as_json else None, as_json)


def bullets(sections: dict[str, list[str]]) -> list[str]:
    """Each heading that has sentences, after an empty line, and its sentences."""
    lines = []
    for heading, sentences in sections.items():
        lines += ["", f"{heading}:"] if sentences else []
        for sentence in sentences:
            lines += wrap(sentence, _width(), initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    return lines


def _width() -> int:
    return max(get_terminal_size((10_000, 0)).columns, 40)


def rate_text(rate: "Rate | None") -> str:
    if rate is None or not rate.trials:
        return "-"
    return f"{rate} = {rate.share:.0%} ({rate.interval[0]:.0%} to {rate.interval[1]:.0%})"


def _score(score: "Mean | None") -> str:
    if score is None:
        return "-"
    return f"{score.value:.2f}" + (" ({:.2f} to {:.2f})".format(*score.interval) if score.interval else "")
