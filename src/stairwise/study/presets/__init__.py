"""The papers' experiments. Each is a function of whether the paper's full grid is wanted, or the reduced one."""

from collections.abc import Callable

from stairwise.study.cells import Study
from stairwise.study.presets.composing import composition, strategies

PRESETS: dict[str, Callable[[bool], Study]] = {"strategies": strategies, "composition": composition}
