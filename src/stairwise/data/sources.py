"""Opening a dataset, whatever its format."""

from pathlib import Path

from stairwise.data.dataset import Dataset
from stairwise.data.lerobot.info import INFO
from stairwise.data.lerobot.read import open_lerobot
from stairwise.errors import InputError

Source = str | Path | Dataset


def open_dataset(source: Source) -> Dataset:
    """Read a dataset's index, in place."""
    if isinstance(source, Dataset):
        return source
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such dataset. Check the path.")
    if (path / INFO).is_file():
        return open_lerobot(path)
    raise InputError(f"{path}: is not a dataset. Give the LeRobot folder that holds {INFO}.")
