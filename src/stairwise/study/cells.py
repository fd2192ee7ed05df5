"""What a study is: cells to run, and what to compare once they have."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from stairwise.study.work import Trying

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Cell:
    """One policy's trials in one test. Cells with the same labels are repeats, and are pooled."""

    labels: Labels
    seed: int
    trials: Trying


@dataclass(frozen=True)
class Contrast:
    """Compare the cells labelled `a` with those labelled `b`, start by start.

    There is one comparison for each value of the labels in `within`. All other labels are pooled.
    """

    a: Labels
    b: Labels
    within: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    """
    Attributes:
        cells: those of one seed.
        claim: what the paper found.
        law: the label against which a power law is fitted, in the cells labelled `law_of`.
        spent: for a study in rounds, labelled `method` and `round`: what a cell has cost so far, given the work folder.
            Its curves are drawn against the first of these figures, up to the success rate `goal`.
    """

    name: str
    cells: Callable[[int], Iterable[Cell]]
    seeds: tuple[int, ...] = (1, 2, 3)
    claim: str = ""
    contrasts: tuple[Contrast, ...] = ()
    law: str | None = None
    law_of: Labels | None = None
    spent: Callable[[Cell, Path], dict[str, int]] | None = None
    goal: float = 0.8


def titled(seed: int, *parts: object) -> str:
    """A job's title."""
    return f"{', '.join(str(part) for part in parts if part)}, seed {seed}"
