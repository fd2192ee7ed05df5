"""What a study found: its cells pooled over seeds, and the comparisons that it asks for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from stairwise.analysis import load_results
from stairwise.analysis.curves import Curve
from stairwise.analysis.duels import Duel, duels
from stairwise.analysis.rates import Rate
from stairwise.analysis.scaling import Law, fit_law
from stairwise.analysis.scores import Scoring
from stairwise.analysis.trials import Trial
from stairwise.analysis.words import points
from stairwise.errors import InputError
from stairwise.evaluate.simulated import UNKNOWN_TARGET
from stairwise.jobs import is_finished
from stairwise.policy.card import read_card
from stairwise.study.cells import Cell, Contrast, Labels, Study
from stairwise.study.work import TRIALS, Training


@dataclass(frozen=True)
class Run:
    """A finished cell. `seconds` is its training's, with that of a detector or a policy that it started from."""

    cell: Cell
    trials: list[Trial]
    seconds: float
    attention: Mapping[str, float]
    spent: Mapping[str, int]

    @property
    def score(self) -> float:
        """The mean share of the stages reached."""
        return fmean(Scoring(0).scores(self.trials))


@dataclass(frozen=True)
class Row:
    """The runs that share their labels."""

    labels: Labels
    runs: list[Run]

    @property
    def name(self) -> str:
        return " / ".join(self.labels.values()) or "policy"

    @property
    def rate(self) -> Rate:
        return Rate.of(_trials(self.runs))

    @property
    def rates(self) -> list[Rate]:
        return [Rate.of(run.trials) for run in self.runs]

    @property
    def score(self) -> float:
        return fmean(run.score for run in self.runs)

    @property
    def seconds(self) -> float:
        return fmean(run.seconds for run in self.runs)

    @property
    def attention(self) -> dict[str, float]:
        return {name: fmean(run.attention.get(name, 0) for run in self.runs) for name in self.runs[0].attention}

    @property
    def spent(self) -> dict[str, float]:
        return {name: fmean(run.spent[name] for run in self.runs) for name in self.runs[0].spent}

    def as_json(self) -> dict[str, Any]:
        runs = [
            {"seed": run.cell.seed, "successes": rate.successes, "trials": rate.trials}
            for run, rate in zip(self.runs, self.rates, strict=True)
        ]
        figures = {"score": self.score, "training_seconds": self.seconds, "attention": self.attention, "runs": runs}
        return {"labels": dict(self.labels), "spent": self.spent} | self.rate.as_json() | figures


@dataclass(frozen=True)
class Difference:
    a: str
    b: str
    where: str
    duel: Duel

    @property
    def failure_ratio(self) -> float | None:
        """How often a fails, for each failure of b."""
        a, b = (1 - rate.share for rate in (self.duel.a, self.duel.b))
        return a / b if b else None

    def words(self) -> str:
        duel, where = self.duel, f" ({self.where})" * bool(self.where)
        gap = "{} points ({} to {})".format(*map(points, (duel.difference, *duel.interval)))
        return f"{self.a} against {self.b}{where}: {duel.a.share:.0%} against {duel.b.share:.0%}, {gap}."

    def as_json(self) -> dict[str, Any]:
        duel, (test, p) = self.duel, self.duel.test()
        figures = {"difference": duel.difference, "interval": duel.interval, "failure_ratio": self.failure_ratio}
        rates = {"rate_a": duel.a.as_json(), "rate_b": duel.b.as_json()}
        return {"a": self.a, "b": self.b, "where": self.where, "test": test, "p": p} | rates | figures


@dataclass(frozen=True)
class Outcome:
    """
    Attributes:
        shared: the labels that every cell has alike. Rows have only the others.
        failures: why each cell without trials has none, by its title.
    """

    study: Study
    shared: Labels
    rows: list[Row]
    differences: list[Difference]
    law: Law | None
    failures: dict[str, str]

    @property
    def trials(self) -> list[Trial]:
        """All of them, with each row as a policy."""
        return [replace(trial, policy=row.name) for row in self.rows for trial in _trials(row.runs)]

    @property
    def masks(self) -> dict[str, dict[str, float]]:
        """What each masked policy attends to, averaged over seeds. Its tests all show the same mask."""
        tests: dict[Training, list[Row]] = defaultdict(list)
        for row in (row for row in self.rows if row.attention):
            tests[row.runs[0].cell.trials.policy].append(row)
        return {
            " / ".join(v for name, v in first.labels.items() if all(r.labels[name] == v for r in rest)): first.attention
            for first, *rest in tests.values()
        }

    @property
    def curves(self) -> list[Curve]:
        """Each method's rounds, if the study has them."""
        methods = dict.fromkeys(row.labels.get("method", "") for row in self.rows if row.spent)
        return [
            Curve(name, [(row.spent, row.rate) for row in self.rows if row.labels.get("method", "") == name])
            for name in methods
        ]

    @property
    def conclusions(self) -> list[str]:
        """What the law or the curves say."""
        law, x = self.law, self.study.law or ""
        said = [f"{law.formula(x)}, r = {law.r:.2f}.", law.answer(x), *law.remarks(x)] if law else []
        return said + [curve.words(self.study.goal) for curve in self.curves]

    @property
    def remarks(self) -> list[str]:
        untried = Counter(trial.policy for trial in self.trials if trial.notes.endswith(UNKNOWN_TARGET))
        return [
            f"{name}: {count:,} trial(s) count as failures, since no demonstration had their target."
            for name, count in untried.items()
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "study": self.study.name,
            "seeds": self.study.seeds,
            "claim": self.study.claim,
            "shared": dict(self.shared),
            "cells": [row.as_json() for row in self.rows],
            "comparisons": [difference.as_json() for difference in self.differences],
            "law": self.law.as_json(self.study.law or "") if self.law else None,
            "spent_to_reach_goal": {curve.name: curve.spent_to_reach(self.study.goal) for curve in self.curves},
            "remarks": self.remarks,
            "failures": self.failures,
        }


def gather(study: Study, cells: Sequence[Cell], work: Path, causes: Mapping[Any, str]) -> Outcome:
    """Read what has finished in `work`. `causes` are those of the jobs that failed."""
    runs = [_run(study, cell, work) for cell in cells if is_finished(cell.trials.folder(work))]
    done = {run.cell.trials for run in runs}
    failures = {c.trials.title: causes.get(c.trials, "It has not run.") for c in cells if c.trials not in done}
    shared = {name: value for name, value in cells[0].labels.items() if all(c.labels[name] == value for c in cells)}
    groups = _grouped(runs, [name for name in cells[0].labels if name not in shared])
    rows = [Row(dict(labels), own) for labels, own in groups.items()]
    differences = [difference for contrast in study.contrasts for difference in _differences(contrast, runs)]
    return Outcome(study, shared, rows, differences, _law(study, runs), failures)


def _run(study: Study, cell: Cell, work: Path) -> Run:
    results, policy = load_results([cell.trials.folder(work) / TRIALS]), cell.trials.policy
    (details,) = results.details.values()
    spent = study.spent(cell, work) if study.spent else {}
    return Run(cell, results.trials, _seconds(policy, work), details.attention, spent)


def _seconds(training: Training, work: Path) -> float:
    before = sum(_seconds(earlier, work) for earlier in (training.init, training.detector) if earlier)
    return before + read_card(training.folder(work)).training["seconds"]


def _trials(runs: Iterable[Run]) -> list[Trial]:
    return [trial for run in runs for trial in run.trials]


def _having(runs: Iterable[Run], labels: Labels) -> list[Run]:
    return [run for run in runs if labels.items() <= run.cell.labels.items()]


def _grouped(runs: Iterable[Run], names: Sequence[str]) -> dict[tuple[tuple[str, str], ...], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple((name, run.cell.labels[name]) for name in names)].append(run)
    return groups


def _differences(contrast: Contrast, runs: Sequence[Run]) -> Iterator[Difference]:
    common = dict(contrast.a.items() & contrast.b.items())
    names = (", ".join(v for name, v in side.items() if name not in common) for side in (contrast.a, contrast.b))
    a, b = names
    for labels, own in _grouped(runs, contrast.within).items():
        sides = {"a": _trials(_having(own, contrast.a)), "b": _trials(_having(own, contrast.b))}
        if all(sides.values()):
            where = [
                f"{name} {value}"
                for name, value in (*contrast.a.items(), *labels)
                if name in (*common, *contrast.within)
            ]
            yield Difference(a, b, ", ".join(where), duels(sides)["a", "b"])


def _law(study: Study, runs: Sequence[Run]) -> Law | None:
    """Fitted to the scores, as in the paper. There is none until enough points have a gap."""
    if not study.law:
        return None
    own = _having(runs, study.law_of or {})
    x = [float(run.cell.labels[study.law]) for run in own]
    with suppress(InputError):
        return fit_law(x, [run.score for run in own])
    return None
