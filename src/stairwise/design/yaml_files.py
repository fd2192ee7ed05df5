"""Factors files and plan files."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints

from stairwise.design.factors import MAX_FORBIDDEN, Factor, FactorSpace, Setup
from stairwise.design.plan import Plan, Step
from stairwise.errors import InputError, blaming, listing
from stairwise.files import write_text
from stairwise.stored import M, Record, validate
from stairwise.typed_yaml import dump_yaml, lower_keys, top_level, write_yaml

TEMPLATE = """\
# What the robot does, in words.
task: put the fork in the container

# What may differ between recording and use. The first value of each factor is its base:
# the scene as you would set it up first. Values are names, and stay exactly as typed.
factors:
  object_position: [centre, left, right, down]
  table_texture: [wood, marble, cloth, tile]

  # The long form also gives the minutes that one change takes, and whether the
  # factor changes the motion (physical) or only the view.
  table_height: {values: [base, high, low], minutes: 5, physical: true}

  # A factor that takes no time changes with every demonstration. Values can be given in groups.
  # drop_point: {values: [near, middle, far], minutes: 0}
  # object: {groups: {long: [fork, pen], round: [ball, lime]}}

# Values that never go together.
# forbidden:
#   - {table_height: high, object_position: [left, down]}

# Next: stairwise plan factors.yaml --strategy stair --demos 100 --out plan.yaml
"""


def _long_form(entry: object) -> object:
    if isinstance(entry, str):
        raise ValueError("put the values in square brackets, such as [wood, marble]")
    return {"values": entry} if isinstance(entry, list) else lower_keys(entry)


Name = Annotated[str, StringConstraints(strip_whitespace=True)]
_NameOrNames = Annotated[list[Name], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


def _combinations(entries: object) -> object:
    if entries == "":
        return []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("give each combination a line of its own, such as: - {table_height: high, lamp: off}")
    return entries


class _FactorEntry(Record):
    values: list[Name] | None = None
    minutes: float | None = None
    physical: bool = False
    groups: dict[Name, list[Name]] = Field(default_factory=dict)

    def factor(self, name: str) -> Factor:
        grouped = [(value, group) for group, values in self.groups.items() for value in values]
        values, group_of = [value for value, _ in grouped], dict(grouped)
        if self.values is not None:
            ours, theirs = Counter(set(self.values)), Counter(values)
            if self.groups and (odd := sorted((ours - theirs) + (theirs - ours))):
                raise InputError(f"Each value of {name} must be in `values` and in one group. Check: {listing(odd)}.")
            values = self.values
        groups = tuple(group_of[value] for value in values) if self.groups else ()
        return Factor(name, tuple(values), self.minutes, self.physical, groups)


class FactorsFile(Record):
    version: Literal["1"] = "1"
    task: Name = ""
    factors: dict[Name, Annotated[_FactorEntry, BeforeValidator(_long_form)]]
    forbidden: Annotated[list[dict[Name, _NameOrNames]], BeforeValidator(_combinations)] = Field(default_factory=list)

    def space(self) -> FactorSpace:
        factors = tuple(entry.factor(name) for name, entry in self.factors.items())
        return FactorSpace(self.task, factors, tuple(islice(self._forbidden(), MAX_FORBIDDEN + 1)))

    def _forbidden(self) -> Iterator[Setup]:
        for entry in self.forbidden:
            if empty := [name for name, values in entry.items() if not values]:
                raise InputError(f"A forbidden combination lists no value of {empty[0]}. Give it one, or take it out.")
            yield from (dict(zip(entry, values, strict=True)) for values in product(*entry.values()))


class _StepEntry(Record):
    values: dict[Name, Name]
    demos: PositiveInt
    reason: Name = ""


class _PlanFile(FactorsFile):
    strategy: Name = "custom"
    start: dict[Name, Name] = Field(default_factory=dict)
    setups: list[Annotated[_StepEntry, BeforeValidator(lower_keys)]] = Field(default_factory=list)


def load_factors(path: str | Path) -> FactorSpace:
    """The factors in a factors file, or in a plan."""
    content = read_design(_PlanFile, path)
    with blaming(path):
        return content.space()


def load_plan(path: str | Path) -> Plan:
    plan = load_plan_or_factors(path)
    if not isinstance(plan, Plan):
        raise InputError(f"{path}: has no setups. Make a plan from it with `stairwise plan {path} ...`.")
    return plan


def load_plan_or_factors(path: str | Path) -> Plan | FactorSpace:
    """A plan, or only the factors of a file that has no setups."""
    content = read_design(_PlanFile, path)
    with blaming(path):
        steps = tuple(Step(s.values, s.demos, s.reason) for s in content.setups)
        return Plan(content.space(), content.strategy, steps, content.start) if steps else content.space()


def read_design(schema: type[M], path: str | Path) -> M:
    """A factors file, a plan or a schedule. One that is of the wrong kind is called so."""
    content = top_level(Path(path))
    if "starts" in schema.model_fields and not content.keys() & {"starts", "policies"}:
        raise InputError(f"{path}: is not a schedule. Make one with `stairwise schedule`.")
    if "starts" not in schema.model_fields and "starts" in content:
        raise InputError(f"{path}: is a schedule of trials. Give a factors file or a plan.")
    if not content.get("factors"):
        raise InputError(f"{path}: lists no factors. `stairwise factors` prints an example.")
    return validate(schema, content, Path(path))


def factors_text(space: FactorSpace) -> str:
    """The content of a factors file."""
    factors: dict[str, object] = {}
    for factor in space.factors:
        entry: dict[str, object] = {"values": list(factor.values)}
        if factor.minutes is not None:
            entry["minutes"] = factor.minutes
        if factor.physical:
            entry["physical"] = True
        if factor.groups:
            groups: dict[str, list[str]] = {}
            for value, group in zip(factor.values, factor.groups, strict=True):
                groups.setdefault(group, []).append(value)
            entry["groups"] = groups
        factors[factor.name] = entry if len(entry) > 1 else entry["values"]
    forbidden = {"forbidden": [dict(rule) for rule in space.forbidden]} if space.forbidden else {}
    return dump_yaml({"version": 1, "task": space.task, "factors": factors, **forbidden})


def save_factors(space: FactorSpace, path: str | Path) -> None:
    write_text(Path(path), factors_text(space))


def save_plan(plan: Plan, path: str | Path) -> None:
    """Write a plan, with its checklist as the opening comment."""
    checklist = "".join(f"# {number}. {line}\n" for number, line in enumerate(plan.checklist(), 1))
    setups = [
        {"values": dict(s.values), "demos": s.demos} | ({"reason": s.reason} if s.reason else {}) for s in plan.steps
    ]
    content = {"strategy": plan.strategy, **({"start": dict(plan.start)} if plan.start else {}), "setups": setups}
    write_yaml(path, f"{checklist}\n{factors_text(plan.space)}{dump_yaml(content)}", "Lower --changes")
