"""The tags file: setups for a dataset recorded elsewhere, keyed by each episode's content and not its number."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from stairwise.data.dataset import Columns, Dataset, Problem
from stairwise.data.keys import ACTION, STATE
from stairwise.design import Setup
from stairwise.errors import InputError, listing
from stairwise.files import write_text
from stairwise.stored import Record, read_json


class Tag(Record):
    """`episode` is the number at the time of tagging. An untagged episode is listed too, with no values."""

    episode: int
    fingerprint: str
    values: dict[str, str]


class _TagsFile(Record):
    version: Literal[1] = 1
    episodes: list[Tag]


def fingerprint(columns: Columns) -> str:
    """A digest of an episode's actions and states, which renumbering, merging and re-encoding leave alone."""
    content = hashlib.sha256()
    for key in (ACTION, STATE):
        if key in columns and columns[key].dtype != object:
            content.update(np.ascontiguousarray(columns[key], "<f4").data)
    return content.hexdigest()[:24]


def load_tags(path: Path) -> list[Tag]:
    return read_json(_TagsFile, path).episodes if path.is_file() else []


def save_tags(tags: list[Tag], path: Path) -> None:
    write_text(path, _TagsFile(episodes=tags).model_dump_json(indent=1) + "\n")


def match_tags(tags: list[Tag], fingerprints: Mapping[int, str]) -> tuple[dict[int, Setup], list[str]]:
    """The setups of the episodes that have these fingerprints now, and each mismatch in words."""
    stored = defaultdict(list)
    for tag in tags:
        stored[tag.fingerprint].append(tag.values)
    present = set(fingerprints.values())
    then = {tag.episode: tag for tag in tags if tag.fingerprint in present}
    # Twins, with the same actions and states, can be told apart only while no episode has moved.
    unmoved = all(fingerprints.get(tag.episode) == tag.fingerprint for tag in tags if tag.fingerprint in present)
    setups: dict[int, Setup] = {}
    twins = []
    for number, own in fingerprints.items():
        candidates = stored.get(own, [{}])
        if unmoved:
            setups[number] = then[number].values if number in then else {}
        elif all(values == candidates[0] for values in candidates):
            setups[number] = candidates[0]
        else:
            twins.append(number)
    findings = {
        "tagged episode(s) are gone or changed; they were numbered": [
            tag.episode for tag in tags if tag.values and tag.fingerprint not in present
        ],
        "episode(s) have lost their tags, because others have the same actions and episodes have moved": twins,
        "episode(s) have no tags": [number for number, setup in setups.items() if not setup],
    }
    mismatches = [f"{len(numbers):,} {what}: {listing(numbers)}" for what, numbers in findings.items() if numbers]
    return {number: setup for number, setup in setups.items() if setup}, mismatches


def tagged_setups(dataset: Dataset, fingerprints: Mapping[int, str]) -> tuple[dict[int, Setup], list[Problem]]:
    """The setups that a dataset's tags file gives its episodes, by their present numbers."""
    path = dataset.tags
    if path is None:
        return {}, []
    if not path.is_file():
        # LeRobot's editor drops the file, and leaves the original in a folder beside the new one.
        old = dataset.path.resolve().with_name(dataset.path.resolve().name + "_old")
        advice = f"editing left its tags behind in {old}. Run: stairwise tag {dataset.path} --from {old}"
        return {}, [Problem("warning", f"{dataset.path}: {advice}")] if (old / "meta" / path.name).is_file() else []
    try:
        setups, mismatches = match_tags(load_tags(path), fingerprints)
    except InputError as error:
        return {}, [Problem("error", str(error))]
    return setups, [Problem("warning", f"{path}: {mismatch}.") for mismatch in mismatches]
