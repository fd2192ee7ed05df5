"""The papers' experiments. Each is a function of whether the paper's full grid is wanted, or the reduced one."""

from collections.abc import Callable

from stairwise.study.cells import Study
from stairwise.study.presets.advising import advice
from stairwise.study.presets.composing import composition, strategies
from stairwise.study.presets.masking import mask
from stairwise.study.presets.pointing import instructions, objects_law
from stairwise.study.presets.priors import prior_data

PRESETS: dict[str, Callable[[bool], Study]] = {
    "strategies": strategies,
    "composition": composition,
    "prior-data": prior_data,
    "mask": mask,
    "instructions": instructions,
    "objects-law": objects_law,
    "advice": advice,
}
