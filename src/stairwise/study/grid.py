"""Grids of tasks, strategies, budgets and policies, and the file that describes one."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from stairwise.data.spreadsheet import Spelling
from stairwise.design import FactorSpace, make_plan
from stairwise.design.strategies import STRATEGIES
from stairwise.errors import InputError, blaming, choose
from stairwise.sim import TASKS, draw_factors
from stairwise.sim.factors import FACTORS
from stairwise.sim.scene import CAMERAS
from stairwise.stored import Record
from stairwise.study.cells import Cell, Study, titled
from stairwise.study.work import Recording, Training, Trying
from stairwise.typed_yaml import lower_keys, read_record

MAX_CELLS = 10_000


@cache
def drawn_factors(task: str, values: int, seed: int, names: tuple[str, ...] | None) -> FactorSpace:
    """The expert must try each value, so grids that have a factor in common share its draw."""
    if names and len(names) > 1:
        return FactorSpace(task, tuple(drawn_factors(task, values, seed, (name,)).factors[0] for name in names))
    return draw_factors(task, values, seed, names)


def _listed(entry: object) -> object:
    """One item needs no brackets."""
    return [part.strip() for part in entry.split(",")] if isinstance(entry, str) else entry


def _among(known: Iterable[str]) -> AfterValidator:
    """Each name once, spelt as we spell it."""
    return AfterValidator(lambda names: names and tuple(dict.fromkeys(map(Spelling(known), names))))


def _policies(entry: object) -> object:
    """A list of presets, or a map from each policy's name to its settings."""
    named = _listed(entry)
    if isinstance(named, list) and all(isinstance(name, str) for name in named):
        named = dict.fromkeys(named)
    if not isinstance(named, dict):
        raise ValueError("give a list of presets, such as [bc, objects], or a `name: {steps: 2000}` line for each")
    return {name: {"policy": name} | lower_keys(settings or {}) for name, settings in named.items()}


class PolicyEntry(Record):
    """A preset, with the options of `stairwise train` that make sense in a grid."""

    policy: Annotated[str, AfterValidator(str.lower)]
    size: str | None = None
    mask: str | None = None
    steps: PositiveInt | None = None
    detector_steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    encoder: str | None = None
    frozen: bool | None = None
    head: str | None = None
    crops: bool | None = None
    pixels: PositiveInt | None = None
    history: PositiveInt | None = None
    horizon: PositiveInt | None = None
    execute: PositiveInt | None = None
    batch: PositiveInt | None = None
    rate: PositiveFloat | None = None


_Some = (BeforeValidator(_listed), Field(min_length=1))


class Grid(Record):
    """Every combination of task, strategy, changes, demos and policy is a cell.

    Attributes:
        factors, values: what each seed draws for a task. By default they are the task's usual factors.
        changes: budgets of nominal changes. By default it is what the whole Stair costs.
        size: of the images, in pixels.
    """

    task: Annotated[tuple[str, ...], *_Some, _among(TASKS)]
    factors: Annotated[tuple[str, ...] | None, BeforeValidator(_listed), _among(FACTORS)] = None
    values: Annotated[int, Field(ge=1, le=100)] = 6
    strategy: Annotated[tuple[str, ...], *_Some, _among(STRATEGIES)] = ("stair",)
    changes: Annotated[tuple[PositiveInt | None, ...], *_Some] = (None,)
    demos: Annotated[tuple[PositiveInt, ...], *_Some] = (100,)
    policy: Annotated[dict[str, PolicyEntry], BeforeValidator(_policies), Field(min_length=1)]
    episodes: Annotated[int, Field(ge=1, le=100_000)] = 100
    size: Annotated[int, Field(ge=32, le=1024)] = 84
    cameras: Annotated[tuple[str, ...], *_Some, _among(CAMERAS)] = ("front", "side")

    def cells(self, seed: int) -> Iterator[Cell]:
        for camera in self.cameras:
            choose(dict.fromkeys(CAMERAS), camera, "camera")
        for task, strategy, changes, demos in product(self.task, self.strategy, self.changes, self.demos):
            space = drawn_factors(task, self.values, seed, self.factors)
            yield from self._cells_of(space, strategy, changes or sum(space.sizes), demos, seed)

    def _cells_of(self, space: FactorSpace, strategy: str, changes: int, demos: int, seed: int) -> Iterator[Cell]:
        # Complete has no budget: it is the ceiling that the others are held against.
        plan = make_plan(space, strategy, demos, None if strategy == "complete" else changes, seed=seed)
        title = partial(titled, seed, space.task, plan.strategy, f"{plan.nominal_changes} changes")
        data = Recording(title(), plan, seed, self.size, self.cameras)
        labels = {"task": space.task, "factors": ", ".join(space.names), "strategy": plan.strategy}
        labels |= {"changes": "any" if strategy == "complete" else str(changes), "demos": str(demos)}
        for name, entry in self.policy.items():
            policy = _training(title(name), data, entry.model_dump(exclude_none=True))
            yield Cell(labels | {"policy": name}, seed, Trying(title(name), policy, space, self.episodes, seed))


def _training(title: str, data: Recording, options: dict[str, Any]) -> Training:
    """Other presets that need boxes take the detector of plain `objects` on the same data, which is trained once.

    `objects` itself never borrows, since it would then learn from the labels and no longer from its detector's boxes.
    """
    from stairwise.train.options import TrainOptions
    from stairwise.train.presets import PRESETS

    TrainOptions(**options)
    preset = choose(choose(PRESETS, options["policy"], "policy"), options.get("size", "small"), "size")
    if not preset.architecture.needs_boxes or options["policy"] == "objects" or "minutes" in options:
        return Training(title, data, options)
    plain = {key: options[key] for key in ("size", "steps", "detector_steps", "pixels") if key in options}
    lender = Training(f"{data.title}, with a detector", data, plain | {"policy": "objects"})
    own = {key: value for key, value in options.items() if key not in ("detector_steps", "pixels")}
    return Training(title, data, own, detector=lender)


class _StudyFile(Grid):
    version: Literal["1"] = "1"
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], *_Some] = (1, 2, 3)


def load_study(path: str | Path) -> Study:
    """The study that a grid file describes."""
    path = Path(path)
    grid = read_record(_StudyFile, path)
    axes = (grid.task, grid.strategy, grid.changes, grid.demos, grid.policy, grid.seeds)
    if (count := prod(map(len, axes))) > MAX_CELLS:
        raise InputError(f"{path}: has {count:,} cells, over the limit of {MAX_CELLS:,}. Split it.")

    def cells(seed: int) -> list[Cell]:
        with blaming(path):
            return list(grid.cells(seed))

    return Study(path.stem, cells, grid.seeds)
