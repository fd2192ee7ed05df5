"""Factors files and plan files."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints

from stairwise.design.factors import MAX_FORBIDDEN, Factor, FactorSpace, Setup
from stairwise.design.plan import Plan, Step
from stairwise.errors import InputError, listing
from stairwise.files import read_bytes, write_text
from stairwise.stored import M, Record, validate

MAX_MEGABYTES = 8
MAX_DEPTH = 10
MAX_ITEMS = 4_000_000
"""Keys, values and brackets, with each alias written out."""

_NO_BREAK = "\N{NO-BREAK SPACE}"
_FENCE = re.compile(r"^```\w*[ \t]*(?=\r?$)", re.MULTILINE)
_LAYOUT = re.compile(rf"^[- {_NO_BREAK}]*(?:[\w ]+:[ {_NO_BREAK}]+)?", re.MULTILINE)
"""A line's indentation and any simple key, where a no-break space is no part of a name."""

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


def lower_keys(content: object) -> dict[str, object]:
    if not isinstance(content, dict):
        raise ValueError("expected 'key: value' lines")
    lowered = {key.lower(): value for key, value in content.items()}
    if len(lowered) < len(content):
        raise ValueError("a key is given twice, in different letter case. Keep one")
    return lowered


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


def has_setups(path: str | Path) -> bool:
    """Whether a file is a plan, and not only factors."""
    return bool(read_design(_PlanFile, path).setups)


def load_plan(path: str | Path) -> Plan:
    content = read_design(_PlanFile, path)
    with blaming(path):
        if not content.setups:
            raise InputError(f"has no setups. Make a plan from it with `stairwise plan {path} ...`.")
        steps = tuple(Step(s.values, s.demos, s.reason) for s in content.setups)
        return Plan(content.space(), content.strategy, steps, content.start)


def read_design(schema: type[M], path: str | Path) -> M:
    """A factors file, a plan or a schedule. One that is of the wrong kind is called so."""
    content = _top_level(Path(path))
    if "starts" in schema.model_fields and not content.keys() & {"starts", "policies"}:
        raise InputError(f"{path}: is not a schedule. Make one with `stairwise schedule`.")
    if "starts" not in schema.model_fields and "starts" in content:
        raise InputError(f"{path}: is a schedule of trials. Give a factors file or a plan.")
    if not content.get("factors"):
        raise InputError(f"{path}: lists no factors. `stairwise factors` prints an example.")
    return validate(schema, content, Path(path))


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Put a file's name before any error in what was read from it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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


def write_yaml(path: str | Path, text: str, fix: str) -> None:
    """Refuses what could not be read again."""
    if len(text.encode()) > MAX_MEGABYTES * 2**20:
        raise InputError(f"{path}: would be over the limit of {MAX_MEGABYTES} MB. {fix}.")
    write_text(Path(path), text)


class _AsTyped(yaml.CBaseLoader):
    """Keeps every value as text, so that `on` and `010` are names, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value.strip() in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value.strip())
        return mapping


def read_record(schema: type[M], path: Path) -> M:
    return validate(schema, _top_level(path), path)


def _top_level(path: Path) -> dict[str, object]:
    content = read_yaml(path)
    try:
        return lower_keys(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def read_yaml(path: Path) -> object:
    """The maps and lists in a file, with every value as text. An empty file is an empty map."""
    raw = read_bytes(path, MAX_MEGABYTES)
    try:
        text = _unpasted(raw)
        _check_size(text)
        return yaml.load(text, _AsTyped) or {}
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}: {_fault(error, text)}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise InputError(f"{path}: is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def _check_size(text: str) -> None:
    """The C loader recurses without a limit, and aliases of aliases multiply, so measure first."""
    items = 0
    anchored: dict[object, int] = {}
    opened: list[tuple[object, int]] = []
    for event in yaml.parse(text, _AsTyped):
        items += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, items))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first = opened.pop()
            anchored[anchor] = items - first
        if len(opened) > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} levels deep. Check the path")
        if items > MAX_ITEMS:
            raise ValueError(f"holds over {MAX_ITEMS:,} items, with its aliases written out. Remove some")


def _unpasted(raw: bytes) -> str:
    """The text without what a copy from a web page brings: a Markdown fence, and no-break spaces in the layout."""
    text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    text = _FENCE.sub("", text)
    return _LAYOUT.sub(lambda lead: lead[0].replace(_NO_BREAK, " "), text) if _NO_BREAK in text else text


def _fault(error: yaml.MarkedYAMLError, text: str) -> str:
    fix = "Check the indentation and the brackets, and quote names with punctuation."
    if not (mark := error.problem_mark):
        return f"{error.problem}. {fix}"
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "\t" in line:
        fix = "Indent with spaces, not tabs."
    elif _NO_BREAK in line:
        fix = "The line has a no-break space. Type a plain space in its place."
    elif "```" in line:
        fix = "Remove the Markdown fence, ```."
    return f"line {mark.line + 1}: {error.problem}. {fix}"


def dump_yaml(content: object) -> str:
    return yaml.dump(
        content, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=4096
    )
