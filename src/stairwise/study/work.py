"""A study's jobs: recording, training and trying.

A job's folder is named by a digest of all that decides its output. So cells that ask for the same dataset or detector
share it, and nothing else is ever shared.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from stairwise.analysis import save_results
from stairwise.data.sources import open_dataset
from stairwise.design import FactorSpace, Plan, Setup, save_plan
from stairwise.evaluate.simulated import evaluate
from stairwise.files import digest
from stairwise.jobs import output_folder
from stairwise.sim import TASKS, collect
from stairwise.sim.factors import FACTORS
from stairwise.study.costs import recording_seconds, training_seconds, trying_seconds

TRIALS = "trials.csv"


@dataclass(frozen=True, eq=False)
class _Job:
    """`title` is for people, and has no part in the digest."""

    kind: ClassVar[str]
    title: str

    @cached_property
    def key(self) -> str:
        return digest({name: _essence(value) for name, value in self.settings.items()})

    @property
    def settings(self) -> dict[str, Any]:
        """Those that differ from their defaults, so that a later release can add more without losing finished work."""
        return {f.name: getattr(self, f.name) for f in fields(self)[1:] if getattr(self, f.name) != f.default}

    @property
    def needs(self) -> tuple[Any, ...]:
        items = (item for value in self.settings.values() for item in (value if isinstance(value, tuple) else [value]))
        return tuple(item for item in items if isinstance(item, _Job))

    def folder(self, work: Path) -> Path:
        return work / self.kind / self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Job) and self.key == other.key

    def __str__(self) -> str:
        return f"{type(self).__name__} {self.title}"


def _essence(setting: object) -> object:
    if isinstance(setting, Plan):
        return setting.space.task, [(dict(step.values), step.demos) for step in setting.steps], *_code(setting.space)
    if isinstance(setting, FactorSpace):
        return setting.task, [(factor.name, factor.values) for factor in setting.factors], *_code(setting)
    if isinstance(setting, tuple):
        return list(map(_essence, setting))
    return setting.key if isinstance(setting, _Job) else setting


def _code(space: FactorSpace) -> list[str]:
    """Someone who is writing a task or a factor must not get the results of its last version."""
    return TASKS.code_of(space.task) + FACTORS.code_of(*space.values)


@dataclass(frozen=True, eq=False)
class Recording(_Job):
    """A dataset. The settings are those of `collect`."""

    kind = "datasets"
    plan: Plan
    seed: int
    size: int = 84
    cameras: tuple[str, ...] = ("front", "side")
    stride: int = 1
    label_distractors: bool = False

    @property
    def seconds(self) -> float:
        return recording_seconds(self.plan.demos, self.stride, len(self.cameras), self.size)

    def run(self, work: Path) -> None:
        plan = self.planned(work)
        save_plan(plan, self.plan_file(work))
        rig: dict[str, Any] = {name: getattr(self, name) for name in ("size", "cameras", "stride", "label_distractors")}
        collect(plan, self.folder(work), seed=self.seed, workers=1, **rig)

    def planned(self, work: Path) -> Plan:
        return self.plan

    def plan_file(self, work: Path) -> Path:
        return work / "plans" / f"{self.key}.yaml"


@dataclass(frozen=True, eq=False)
class Training(_Job):
    """A checkpoint.

    Attributes:
        options: those of `TrainOptions`.
        detector: the training that lends one.
        more: further datasets of the same task.
        without: episodes of `data` to leave out.
    """

    kind = "checkpoints"
    data: Recording
    options: Mapping[str, Any] = field(default_factory=dict)
    init: "Training | None" = None
    prior: Recording | None = None
    detector: "Training | None" = None
    more: tuple[Recording, ...] = ()
    without: tuple[int, ...] = ()

    @property
    def gpu(self) -> bool:
        return self.options.get("size") == "full"

    @property
    def seconds(self) -> float:
        data = self.data
        return training_seconds(
            self.options, data.plan.demos // data.stride, len(data.cameras), data.size, not self.detector
        )

    def run(self, work: Path) -> None:
        from stairwise.train import TrainOptions, train

        options = TrainOptions(
            # On a CPU the same job gives the same weights wherever it runs.
            **{"size": "small", "seed": self.data.seed, "device": None if self.gpu else "cpu", **self.options},
            init=self.init.folder(work) if self.init else None,
            prior=[self.prior.folder(work)] if self.prior else (),
            detector_from=self.detector.folder(work) if self.detector else None,
        )
        data = open_dataset(self.data.folder(work))
        data = replace(data, episodes=[episode for episode in data.episodes if episode.number not in self.without])
        train([data, *(more.folder(work) for more in self.more)], self.folder(work), options)


@dataclass(frozen=True, eq=False)
class Trying(_Job):
    """A policy's trials. The settings are those of `evaluate`."""

    kind = "trials"
    policy: Training
    space: FactorSpace
    episodes: int
    seed: int
    setups: tuple[Setup, ...] = ()
    oracle: bool = False

    @property
    def gpu(self) -> bool:
        return self.policy.gpu

    @property
    def seconds(self) -> float:
        return trying_seconds(self.policy.options, self.episodes, len(self.policy.data.cameras), self.policy.data.size)

    def run(self, work: Path) -> None:
        with output_folder(self.folder(work), self.key, marker=TRIALS, force=False):
            results = evaluate(
                self.policy.folder(work),
                self.space,
                self.episodes,
                seed=self.seed,
                name="policy",
                workers=1,
                setups=self.setups,
                oracle=self.oracle,
                unknown_fails=True,
                clips=0,
            )
            save_results(results, self.folder(work) / TRIALS)
