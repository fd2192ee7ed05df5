"""The setups that were demonstrated, from a plan or from a dataset."""

from pathlib import Path

from stairwise.design import Coverage, FactorSpace, Plan, load_plan
from stairwise.design.schedule import space_of
from stairwise.design.yaml_files import load_plan_or_factors
from stairwise.errors import InputError


def demonstrated(source: str | Path, *, or_factors: bool = False) -> tuple[FactorSpace, Coverage]:
    """The factors of a plan or a tagged dataset, and what it shows. With `or_factors`, a factors file will do too."""
    if Path(source).suffix.lower() in (".yaml", ".yml"):
        read = load_plan_or_factors(source) if or_factors else load_plan(source)
        return (read.space, Coverage(read.steps)) if isinstance(read, Plan) else (read, Coverage(()))
    # These take a second to import, and a plan has no use for them.
    from stairwise.data.checks import survey
    from stairwise.data.dataset import first_text
    from stairwise.data.keys import TASK

    found = survey(source)
    if not found.coverage.steps:
        raise InputError(f"{source}: no episode has a setup. Attach them with `stairwise tag`, or give the plan.")
    return space_of(found.coverage, first_text(found.dataset.episodes[0].columns(), TASK)), found.coverage
