"""One object's boxes through one video, and the parquet file that holds a recording's tracks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data.boxes import FIELDS, is_seen
from stairwise.errors import InputError
from stairwise.files import atomic

Outline = list[list[float]]
"""A mask as polygons, each x, y, x, y… in fractions of the image."""

_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("camera", "object")),
        ("frame", pa.int32()),
        *((name, pa.float32()) for name in FIELDS),
        *((name, pa.bool_()) for name in ("hidden", "sure")),
        ("outline", pa.list_(pa.list_(pa.float32()))),
    ]
)


@dataclass(frozen=True)
class Track:
    """
    Attributes:
        boxes: (frames, 6), with zeros where the object is hidden.
        sure: (frames,). Where it is false, the box or its absence is only a best guess.
        outlines: one a frame, if SAM made the track.
    """

    boxes: np.ndarray
    sure: np.ndarray
    outlines: list[Outline] = field(default_factory=list)

    @property
    def hidden(self) -> np.ndarray:
        return ~is_seen(self.boxes)


Tracks = dict[tuple[str, str], Track]
"""By camera key and object."""


def seen_by(camera: str, tracks: Tracks) -> dict[str, Track]:
    """One camera's tracks, by object."""
    return {name: track for (own, name), track in tracks.items() if own == camera}


def unsure_frames(tracks: Mapping[str, Track]) -> list[int]:
    """The frames in which any object's box, or its absence, is a guess."""
    return sorted({frame for track in tracks.values() for frame in np.flatnonzero(~track.sure).tolist()})


def save_tracks(tracks: Mapping[tuple[str, str], Track], path: Path, made_from: str) -> None:
    """`made_from` is a digest of all that decided them, by which a later run knows that it can keep them."""
    schema = _SCHEMA.with_metadata({"version": "1", "made_from": made_from})
    with atomic(path) as scratch, pq.ParquetWriter(scratch, schema) as file:
        for (camera, name), track in tracks.items():
            count = len(track.boxes)
            columns = [[camera] * count, [name] * count, np.arange(count), *track.boxes.T, track.hidden, track.sure]
            file.write_table(pa.table([*columns, track.outlines or [None] * count], schema=schema), count)


def load_tracks(path: Path, made_from: str | None = None, outlines: bool = False) -> Tracks:
    """Empty if there is no such file, or if it was made from something else."""
    if not path.is_file():
        return {}
    tracks = {}
    try:
        with pq.ParquetFile(path) as file:
            notes = file.schema_arrow.metadata or {}
            if notes.get(b"version") != b"1":
                raise InputError(f"{path}: is not of a version that this release reads. Upgrade Stairwise.")
            if made_from is not None and notes[b"made_from"] != made_from.encode():
                return {}
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, _SCHEMA.names if outlines else _SCHEMA.names[:-1], use_threads=False)
                shapes = rows["outline"].drop_null().to_pylist() if outlines else []
                boxes = np.stack([rows[name].to_numpy() for name in FIELDS], 1)
                tracks[rows["camera"][0].as_py(), rows["object"][0].as_py()] = Track(
                    boxes, rows["sure"].to_numpy(), shapes
                )
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):  # The disk's fault. Arrow's own OSError, for a damaged page, has no number.
            raise
        raise InputError(f"{path}: is damaged. Delete it, and run `stairwise label` again.") from None
    return tracks
