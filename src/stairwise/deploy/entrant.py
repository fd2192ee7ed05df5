"""A policy together with what is known of its demonstrations."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stairwise.deploy.opened import OpenPolicy
from stairwise.errors import InputError, listing
from stairwise.policy.card import CARD, read_card
from stairwise.policy.limits import Limits, measure_limits, read_limits
from stairwise.policy.views import VIEWS, Views, first_views, read_views


@dataclass(frozen=True)
class Entrant:
    policy: OpenPolicy
    limits: Limits
    views: Views


def enter(policy: OpenPolicy, source: str, demos: str | None = None, limits: Path | None = None) -> Entrant:
    """Find a policy's limits and views. There is no running without limits.

    Args:
        source: what the policy was opened from.
        demos: a dataset to measure them in, or a checkpoint to take them from, in place of `source`.
        limits: a limits file, which takes precedence.
    """
    found, views = demonstrations(demos) if demos else (policy.card and policy.card.limits, _saved_views(source))
    if not (chosen := read_limits(limits) if limits else found):
        raise InputError(
            f"{source}: does not say how far and how fast its demonstrations moved, and a robot is never run "
            "without limits. Pass --demos with the dataset that the policy was trained on, or --limits FILE."
        )
    count, names = policy.description.action_dim, policy.signature.actions if policy.signature else chosen.names
    if names != chosen.names or count not in (None, len(names)):
        own = listing(names) if policy.signature else f"{count} numbers"
        raise InputError(
            f"{limits or demos or source}: is for the actions {listing(chosen.names)}, but those of {source} "
            f"are {own}. Give the demonstrations that this policy was trained on."
        )
    return Entrant(policy, chosen, views)


def demonstrations(source: str, cameras: bool = True) -> tuple[Limits, Views]:
    """The limits and, if asked for, the views of a checkpoint or a dataset. Broken episodes are left out."""
    from stairwise.data.checks import inspect, survey

    if (Path(source) / CARD).is_file():
        if not (limits := read_card(Path(source)).limits):
            raise InputError(f"{source}: holds no limits. Give the dataset that it was trained on.")
        return limits, _saved_views(source) if cameras else {}
    found = inspect(source, decode=False) if cameras else survey(source)
    broken = {problem.episode for problem in found.problems if problem.severity == "error" and not problem.camera}
    if not (episodes := [episode for episode in found.dataset.episodes if episode.number not in broken]):
        raise InputError(f"{source}: has no usable episode. See `stairwise inspect`.")
    views: dict[str, np.ndarray] = {}
    for camera in found.dataset.cameras if cameras else ():
        if filmed := [episode for episode in episodes if camera in episode.videos]:
            views |= first_views([replace(found.dataset, episodes=filmed)], [camera])
    return measure_limits([replace(found.dataset, episodes=episodes)]), views


def _saved_views(source: str) -> Views:
    return read_views(path) if (path := Path(source) / VIEWS).is_file() else {}
