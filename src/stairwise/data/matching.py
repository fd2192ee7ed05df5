"""Whether two datasets' columns and cameras mean the same, as merging and training on both need."""

from collections.abc import Sequence

from stairwise.data.dataset import Dataset
from stairwise.data.keys import short_name
from stairwise.errors import InputError, listing


def dimension_names(dataset: Dataset, key: str, count: int) -> tuple[str, ...]:
    """The dataset's names for a column of `count` numbers, or else action_0, action_1 and so on."""
    given = dataset.names.get(key, ())
    return given if len(given) == count else tuple(f"{short_name(key)}_{i}" for i in range(count))


def misfit(key: str, names: Sequence[str], wanted: Sequence[str]) -> str | None:
    """In words, how a column differs from the wanted one in its size or its order. Other names alone are no misfit."""
    if len(names) != len(wanted):
        return f"its {key} has {len(names)} dimensions, not {len(wanted)}"
    if names != wanted and sorted(names) == sorted(wanted):
        return f"its {key} is in another order: {listing(names)}, not {listing(wanted)}"
    return None


def unlike_cameras(dataset: Dataset, first: Dataset) -> InputError:
    return InputError(
        f"{dataset.path} has the cameras {listing(dataset.cameras)}, but {first.path} has {listing(first.cameras)}. "
        "Match them up with --rename OLD=NEW, or choose some with --cameras."
    )
