"""YOLO's and COCO's annotation files. Both sit beside pictures in `images/train` and `images/val`."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import yaml

from stairwise.data.frames import Size
from stairwise.files import atomic, write_text


@dataclass(frozen=True)
class Instance:
    """An object in view, in fractions of the image.

    Attributes:
        category: its place among the classes.
        box: left, top, right, bottom.
        polygons: each (points, 2). Empty unless masks are exported.
    """

    category: int
    box: np.ndarray
    polygons: list[np.ndarray]


@dataclass(frozen=True)
class Picture:
    file: Path
    size: Size
    episode: int
    camera: str
    frame: int
    instances: list[Instance]


Splits = Mapping[str, Iterable[Picture]]


def write_yolo(out: Path, classes: Sequence[str], splits: Splits) -> None:
    for split, pictures in splits.items():
        (folder := out / "labels" / split).mkdir(parents=True, exist_ok=True)
        for picture in pictures:
            (folder / f"{picture.file.stem}.txt").write_text("".join(map(_yolo_row, picture.instances)), newline="")
    # With no `path`, Ultralytics looks beside this file, so the folder can be moved.
    lines = [f"{split}: images/{split}" for split in splits]
    lines += ["names:", *(f"  {place}: {_quoted(name)}" for place, name in enumerate(classes))]
    write_text(out / "data.yaml", "\n".join(lines) + "\n")


def write_coco(out: Path, classes: Sequence[str], splits: Splits) -> None:
    """Annotations go to disk as they come, since outlines can outgrow the memory."""
    categories = [{"id": number, "name": name, "supercategory": "object"} for number, name in enumerate(classes, 1)]
    image_ids, annotation_ids = count(1), count(1)
    for split, pictures in splits.items():
        images, comma = [], ""
        with atomic(out / "annotations" / f"instances_{split}.json") as scratch, scratch.open("w") as file:
            file.write('{"info": {"description": "Exported by Stairwise"}, "licenses": [], "annotations": [')
            for picture in pictures:
                images.append({"id": (image := next(image_ids))} | _coco_image(picture))
                for instance in picture.instances:
                    ids = {"id": next(annotation_ids), "image_id": image, "category_id": instance.category + 1}
                    file.write(f"{comma}\n{json.dumps(ids | _coco_shape(instance, picture.size))}")
                    comma = ","
            file.write(f'],\n"images": {json.dumps(images)},\n"categories": {json.dumps(categories)}}}\n')


FORMATS: dict[str, Callable[[Path, Sequence[str], Splits], None]] = {"yolo": write_yolo, "coco": write_coco}


def _quoted(name: str) -> str:
    """Always, since YAML's versions disagree on which bare words are numbers or truth values."""
    return yaml.safe_dump(name, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")


def _yolo_row(instance: Instance) -> str:
    low, high = instance.box.reshape(2, 2)
    numbers = joined(instance.polygons).ravel() if instance.polygons else (*(low + high) / 2, *high - low)
    return " ".join([str(instance.category), *(f"{number:.6f}" for number in numbers)]) + "\n"


def joined(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """One polygon, as YOLO needs, with each piece reached by the shortest bridge of no width."""
    from scipy.spatial import KDTree  # It is slow to load, and boxes have no use for it.

    path, *others = polygons
    for piece in others:
        distances, nearest = KDTree(path).query(piece)
        entry = distances.argmin()
        path = np.vstack([path[: nearest[entry] + 1], piece[entry:], piece[: entry + 1], path[nearest[entry] :]])
    return path


def _coco_image(picture: Picture) -> dict[str, object]:
    origin = {"episode": picture.episode, "camera": picture.camera, "frame": picture.frame}
    return {"file_name": picture.file.name, "height": picture.size[0], "width": picture.size[1], **origin}


def _coco_shape(instance: Instance, size: Size) -> dict[str, object]:
    low, high = instance.box.reshape(2, 2) * size[::-1]
    polygons = [points * size[::-1] for points in instance.polygons]
    area = sum(cv2.contourArea(points.astype(np.float32)) for points in polygons) or (high - low).prod()
    shape = {"bbox": np.round([*low, *high - low], 2).tolist(), "area": round(float(area), 2), "iscrowd": 0}
    return shape | {"segmentation": [points.ravel().round(2).tolist() for points in polygons]}
