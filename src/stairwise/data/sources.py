"""Opening a dataset, whatever its format and wherever it is."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from platformdirs import user_data_path

from stairwise.data.dataset import Columns, Dataset, Episode, expanded
from stairwise.data.keys import boxes_key, image_key, short_name
from stairwise.data.labels.folder import LabelFolder
from stairwise.data.labels.overlay import with_labels
from stairwise.data.lerobot.info import INFO
from stairwise.data.lerobot.read import open_lerobot
from stairwise.data.video_files import open_videos, videos_in
from stairwise.errors import InputError, choose, gist, listing, require_extra

Source = str | Path | Dataset

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HDF5 = (".hdf5", ".h5")
_FORMATS = (
    f"Give a LeRobot folder (it holds {INFO}), an HDF5 file or a folder of them, a zarr folder or zip, an RLDS folder "
    "(it holds dataset_info.json), or a UMI session after SLAM (it holds demos/demo*/camera_trajectory.csv)."
)
ONLY_VIDEOS = (
    "Videos alone cannot train a policy, but `stairwise label` and `export` give their boxes. If they are from a UMI "
    "gripper, first get their poses with UMI's `python run_slam_pipeline.py FOLDER`; see docs/handheld.md."
)


def open_dataset(source: Source) -> Dataset:
    """Read a dataset's index, in place.

    Args:
        source: a file, a folder or a Hub id such as `lerobot/pusht`. `FOLDER@val` names an RLDS split.
            A labels folder stands for its dataset with those labels.
    """
    if isinstance(source, Dataset):
        return source
    dataset, folder = open_for_labels([source])
    if dataset.format == "videos":
        raise InputError(f"{source}: is not a dataset: it has videos but no actions. {ONLY_VIDEOS}")
    return with_labels(dataset, folder) if folder and folder.exists else dataset


def open_for_labels(sources: Sequence[Source]) -> tuple[Dataset, LabelFolder | None]:
    """A dataset without its labels, or videos, and where the labels are kept. Videos have no place of their own.

    Args:
        sources: one dataset, one labels folder, or any videos and folders of them.
    """
    first, *others = sources
    if isinstance(first, Dataset):
        return first, _own_labels(first)
    if (folder := LabelFolder(expanded(first))).exists and not others:
        paths = [os.path.normpath(folder.path.resolve() / path) for path in folder.index().sources]
        if not paths or any(LabelFolder(Path(path)).exists for path in paths):
            raise InputError(f"{first}: its labels.json names no recordings. Run `stairwise label` on them again.")
        return open_for_labels(paths)[0], folder
    opened = [_open_source(source) for source in sources]
    if not others:
        return opened[0], _own_labels(opened[0])
    if any(dataset.format != "videos" for dataset in opened):
        raise InputError("Give one dataset at a time, or merge them first with `stairwise convert`.")
    files = list({e.file.resolve(): e.file for dataset in opened for e in dataset.episodes}.values())
    return open_videos(Path(os.path.commonpath([file.resolve() for file in files])), files), None


def _own_labels(dataset: Dataset) -> LabelFolder | None:
    """Beside the tags."""
    tags = dataset.tags
    return LabelFolder(tags.with_name(tags.stem.replace("stairwise-tags", "stairwise-labels"))) if tags else None


def _open_source(source: Source) -> Dataset:
    name, split = str(source), None
    if "@" in name and not Path(name).exists():
        name, _, split = name.rpartition("@")
    path, tags = expanded(name), None
    if not path.exists() and _HUB_ID.fullmatch(name) and not path.parent.exists():
        path, tags = _from_hub(name)
    if not path.exists():
        raise InputError(f"{source}: no such dataset. Check the path.")
    dataset = _open(path, split)
    if split and dataset.format != "rlds":
        raise InputError(f"{source}: only an RLDS dataset has splits. Leave out @{split}.")
    return dataset if dataset.format == "videos" else replace(dataset, tags=tags or _tags_file(dataset, split))


def _open(path: Path, split: str | None) -> Dataset:
    """Each reader is imported only for its own format, since their libraries are slow to load."""
    if (path / INFO).is_file():
        return open_lerobot(path)
    if path.suffix.lower() == ".zip" or (path / "meta" / "episode_ends").is_dir():
        require_extra("formats", "Reading zarr", "zarr", "imagecodecs")
        from stairwise.data.replay_buffer import open_replay_buffer

        return open_replay_buffer(path)
    if versions := sorted([*path.glob("dataset_info.json"), *path.glob("[0-9]*/dataset_info.json")]):
        require_extra("formats", "Reading RLDS", "google_crc32c", "google.protobuf")
        from stairwise.data.rlds import open_rlds

        return open_rlds(versions[-1].parent, split)
    nearby = [path] if path.is_file() else [*path.glob("*"), *path.glob("*/*")]
    if files := [file for file in nearby if file.suffix.lower() in _HDF5 and not file.name.startswith("._")]:
        require_extra("formats", "Reading HDF5", "h5py")
        from stairwise.data.hdf5 import open_hdf5

        return open_hdf5(path, files)
    if demos := next((d for d in (path / "demos", path) if any(d.glob("demo*/camera_trajectory.csv"))), None):
        from stairwise.data.umi.folder import open_umi

        return open_umi(path, demos)
    if any(path.glob("data/chunk-*/*.parquet")):
        raise InputError(f"{path / INFO}: is missing from this LeRobot dataset. Restore it from a copy.")
    if videos := videos_in(path):
        return open_videos(path, videos)
    raise InputError(f"{path}: is not a dataset. {_FORMATS}")


def _from_hub(name: str) -> tuple[Path, Path | None]:
    """LeRobot's own copy if it has one. A download's tags are kept outside it, since a new revision replaces it."""
    from huggingface_hub import constants, snapshot_download

    home = expanded(os.environ.get("HF_LEROBOT_HOME") or Path(constants.HF_HOME, "lerobot"))
    if (home / name / INFO).is_file():
        return home / name, None
    # What LeRobot has downloaded is in a cache of its own.
    caches = (Path(constants.HF_HUB_CACHE), home / "hub")
    cache = next((cache for cache in caches if (cache / f"datasets--{name.replace('/', '--')}").is_dir()), None)
    try:
        folder = snapshot_download(name, repo_type="dataset", cache_dir=cache)
    except Exception as error:  # The Hub's client raises its own errors, and those of its HTTP library.
        if stamped := sorted(home.glob(f"{name}_{'[0-9]' * 8}_{'[0-9]' * 6}"), reverse=True):
            ids = listing(path.relative_to(home).as_posix() for path in stamped)
            raise InputError(f"{name}: lerobot-record added the time to this name. Give one of: {ids}.") from None
        raise InputError(
            f"{name}: is not a folder here, and could not be fetched from the Hugging Face Hub ({gist(error)}). "
            "Check the name, and log in with `hf auth login` if it is private."
        ) from None
    return Path(folder), user_data_path("stairwise") / "tags" / f"{name}.json"


def _tags_file(dataset: Dataset, split: str | None) -> Path:
    path, name = dataset.path, f"stairwise-tags{f'-{split}' if split not in (None, 'train') else ''}.json"
    if dataset.format.startswith("lerobot"):
        return path / "meta" / name
    # zarr's readers object to strange files inside a store.
    beside = path.is_file() or dataset.format.endswith("zarr")
    return path.resolve().with_name(f"{path.resolve().name}.{name}") if beside else path / name


def camera_keys(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """The keys of cameras that are given by key or by short name."""
    keys = {short_name(key): key for key in dataset.cameras}
    return [choose(keys, short_name(name), f"camera of {dataset.path}") for name in names]


def rename_cameras(datasets: Sequence[Dataset], renames: Mapping[str, str]) -> list[Dataset]:
    """The datasets with cameras, and their boxes, under new names. Each old name must be in one of them."""
    known = {short_name(key): key for dataset in datasets for key in dataset.cameras}
    keys = {choose(known, short_name(old), "camera"): image_key(short_name(new)) for old, new in renames.items()}
    return [_renamed(dataset, keys) if keys.keys() & dataset.cameras.keys() else dataset for dataset in datasets]


def _renamed(dataset: Dataset, cameras: dict[str, str]) -> Dataset:
    keys = cameras | {boxes_key(old): boxes_key(new) for old, new in cameras.items()}

    def move(mapping: Mapping) -> dict:
        return {keys.get(key, key): value for key, value in mapping.items()}

    def columns(episode: Episode) -> Columns:
        return move(episode.columns())

    if len(move(dataset.cameras)) < len(dataset.cameras):
        raise InputError(f"{dataset.path}: --rename would give two of {listing(dataset.cameras)} the same name.")
    return replace(
        dataset,
        cameras=move(dataset.cameras),
        names=move(dataset.names),
        optional=frozenset(keys.get(key, key) for key in dataset.optional),
        episodes=[replace(e, columns=partial(columns, e), videos=move(e.videos)) for e in dataset.episodes],
    )
