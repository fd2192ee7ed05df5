"""Attaching setups to a dataset that was recorded elsewhere."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from stairwise.console import say
from stairwise.data.checks import Inspection, survey
from stairwise.data.sources import Source, open_dataset
from stairwise.data.spreadsheet import NOTES, Row, SetupSpelling, read_rows
from stairwise.data.tags import Tag, load_tags, match_tags, save_tags
from stairwise.design import Plan, Setup
from stairwise.design.factors import TRIAL_COLUMN
from stairwise.errors import InputError, listing

_EPISODES = ("episode", "episodes", "episode_index", "episode_id", "episode_number", "range")
_ENDS = [(a + s, b + s) for a, b in (("from", "to"), ("first", "last"), ("start", "end")) for s in ("", "_episode")]
_NO_FACTOR = re.compile(f"{TRIAL_COLUMN.pattern}|{NOTES}")
_RANGE = re.compile(r"(\d{1,9})(?:\.0)?(?:\s*(?:-|–|—|\.\.|to)\s*(\d{1,9})(?:\.0)?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Tagged:
    episodes: int
    tagged: int
    file: Path
    factors: tuple[str, ...]


def tag(
    source: Source,
    *,
    plan: Plan | None = None,
    table: str | Path | None = None,
    copy_from: Source | None = None,
    force: bool = False,
    clear: bool = False,
) -> Tagged:
    """Give episodes their setups, in a small file beside the data. The data itself is not touched.

    Args:
        plan: its demonstrations are the dataset's episodes, in order.
        table: a spreadsheet with a column of episodes or ranges, and a column for each factor.
        copy_from: a tagged dataset that holds the same recordings, under any numbers.
        force: replace values that episodes already have. Adding new ones needs no force.
        clear: discard the earlier tags first.
    """
    if [plan, table, copy_from].count(None) != 2:
        raise InputError("Say where the setups come from, with one of --plan, --csv and --from.")
    dataset = open_dataset(source)
    if dataset.tags is None:
        raise InputError(f"{dataset.path}: was not opened from a path, so there is nowhere to keep its tags.")
    earlier = [] if clear else load_tags(dataset.tags)
    found = survey(replace(dataset, tags=None) if clear else dataset)
    listed = [episode.number for episode in dataset.episodes]
    if plan is not None:
        setups = _from_plan(plan, listed, found)
    else:
        setups = _from_table(Path(table), listed) if table is not None else _from_dataset(copy_from or "", found)
    # An episode that cannot be read just now keeps its tags for when it is back.
    present = set(found.fingerprints.values())
    tags, absent = [], [tag for tag in earlier if tag.values and tag.fingerprint not in present]
    spelt = SetupSpelling(episode.setup for episode in found.dataset.episodes)
    for episode in found.dataset.episodes:
        old, new = episode.setup, spelt(setups.get(episode.number, {}))
        if not force and (changed := [factor for factor in new if old.get(factor, new[factor]) != new[factor]]):
            had = f"{changed[0]} = {old[changed[0]]}, not {new[changed[0]]}"
            raise InputError(f"{dataset.path}: episode {episode.number} already has {had}. Pass --force to change it.")
        tags.append(Tag(episode=episode.number, fingerprint=found.fingerprints[episode.number], values={**old, **new}))
    if not setups.keys() & found.fingerprints.keys():
        raise InputError(f"{dataset.path}: none of its readable episodes would get a setup. Nothing was written.")
    save_tags(tags + absent, dataset.tags)
    factors = tuple(dict.fromkeys(factor for tag in tags for factor in tag.values))
    return Tagged(len(tags), sum(bool(tag.values) for tag in tags), dataset.tags, factors)


def _from_plan(plan: Plan, listed: list[int], found: Inspection) -> dict[int, Setup]:
    """An unreadable episode keeps its place in the plan if the counts say that it has one."""
    for numbers in (listed, list(found.fingerprints)):
        if len(numbers) == plan.demos:
            return dict(zip(numbers, plan.episode_setups(), strict=True))
    raise InputError(
        f"{found.dataset.path}: has {len(found.fingerprints):,} episodes, but the plan has {plan.demos:,} "
        "demonstrations. Correct the counts in the plan, or list the episodes in a spreadsheet for --csv."
    )


def _from_dataset(source: Source, found: Inspection) -> dict[int, Setup]:
    other = survey(source)
    tags = [
        Tag(episode=e.number, fingerprint=other.fingerprints[e.number], values=dict(e.setup))
        for e in other.dataset.episodes
    ]
    setups, mismatches = match_tags(tags, found.fingerprints)
    for mismatch in mismatches:
        say(f"{mismatch}.")
    return setups


def _episode_columns(header: Collection[str]) -> tuple[str, ...]:
    choices = [*((name,) for name in _EPISODES), *_ENDS]
    return next((columns for columns in choices if all(name in header for name in columns)), ())


def _from_table(path: Path, listed: list[int]) -> dict[int, Setup]:
    rows = read_rows(path, lambda h: 0 < len(_episode_columns(h)) < len(set(h) - {""}), "'episode' and a factor")
    setups: dict[int, dict[str, str]] = defaultdict(dict)
    spelt = SetupSpelling()
    known = sorted(listed)
    for row in rows:
        columns = _episode_columns(row.cells)
        cells = ((f, v) for f, v in row.cells.items() if v and f not in columns and not _NO_FACTOR.fullmatch(f))
        values = spelt(dict(cells))
        for number in _numbers(row, "-".join(filter(None, (row.cells[name] for name in columns))), known):
            for factor, value in values.items():
                if setups[number].setdefault(factor, value) != value:
                    earlier = setups[number][factor]
                    raise InputError(
                        f"{row.place}: an earlier row gives episode {number} {factor} = {earlier}. Keep one."
                    )
    return dict(setups)


def _numbers(row: Row, text: str, known: list[int]) -> list[int]:
    """The episodes in a cell such as "3", "0-9" or "1, 4-6". Both ends of a range count."""
    numbers = []
    for part in re.split(r"[,;]", text):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(
                f"{row.place}: {text!r} is not an episode or a range such as 0-9. If the spreadsheet turned a range "
                "into a date, use two columns called from and to."
            )
        first, last = bisect_left(known, int(match[1])), bisect_right(known, int(match[2] or match[1]))
        if first == last or (known[first], known[last - 1]) != (int(match[1]), int(match[2] or match[1])):
            span = f"{known[0]} to {known[-1]}" if known and known[-1] - known[0] < len(known) else listing(known)
            raise InputError(f"{row.place}: {part.strip()} is not among the dataset's episodes, which are {span}.")
        numbers += known[first:last]
    return numbers
