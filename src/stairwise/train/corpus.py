"""Opening a run's datasets, and making each of them fit the first."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from stairwise.console import say
from stairwise.data.checks import usable
from stairwise.data.dataset import Dataset, first_text
from stairwise.data.keys import TARGET, short_name
from stairwise.data.matching import unlike_cameras
from stairwise.data.sources import Source, camera_keys, open_dataset, rename_cameras
from stairwise.errors import InputError, listing
from stairwise.train.options import TrainOptions


def open_corpus(sources: Sequence[Source], options: TrainOptions) -> tuple[list[Dataset], list[Dataset]]:
    """The in-domain datasets and the prior ones, checked, and all with the first one's cameras."""
    first, *others = rename_cameras([open_dataset(source) for source in (*sources, *options.prior)], options.rename)
    first = usable(
        first, skip_broken=options.skip_broken, cameras=options.cameras and camera_keys(first, options.cameras)
    )
    fitted = [first]
    for number, dataset in enumerate(others, 1):
        by_name = list(first.cameras) if first.cameras.keys() <= dataset.cameras.keys() else None
        checked = usable(dataset, skip_broken=options.skip_broken, cameras=by_name)
        fitted.append(_with_cameras_of(first, checked, is_prior=number >= len(sources)))
    return fitted[: len(sources)], fitted[len(sources) :]


def with_targets(dataset: Dataset, targets: Sequence[str], skip_broken: bool) -> Dataset:
    """Where there is a choice of target, an episode that names none would teach the policy to ignore it."""
    named = [len(targets) < 2 or bool(first_text(episode.columns(), TARGET)) for episode in dataset.episodes]
    if all(named):
        return dataset
    numbers = listing(episode.number for episode, has_name in zip(dataset.episodes, named, strict=True) if not has_name)
    if not (skip_broken and any(named)):
        fix = "Name each with `stairwise label --name EPISODE=NAME`, or pass --skip-broken"
        raise InputError(f"{dataset.path}: these episodes name no target: {numbers}. {fix}.")
    say(f"Dropped the episodes that name no target: {numbers}.")
    return replace(dataset, episodes=list(compress(dataset.episodes, named)))


def _with_cameras_of(first: Dataset, dataset: Dataset, is_prior: bool) -> Dataset:
    """Match cameras by name, and what is left in order.

    Any view will do for prior data. In-domain data must leave no doubt, since a swapped pair would spoil the policy.
    """
    wanted = [key for key in first.cameras if key not in dataset.cameras]
    spare = [key for key in dataset.cameras if key not in first.cameras]
    if len(wanted) > len(spare) or (wanted and len(spare) > 1 and not is_prior):
        raise unlike_cameras(dataset, first)
    renames = dict(zip(spare, wanted, strict=False))
    for old, new in renames.items():
        say(f"{dataset.path}: camera {short_name(old)} stands in for {short_name(new)}. See --rename.")
    (renamed,) = rename_cameras([dataset], renames)
    return replace(renamed, cameras={key: renamed.cameras[key] for key in first.cameras})
