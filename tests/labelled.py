"""Videos of a moving red square and a still green one, with labels folders that hold their true boxes."""

import os

import numpy as np

from stairwise.data.labels.folder import Entry, Index, LabelFolder
from stairwise.data.labels.overlay import content_key
from stairwise.data.labels.tracks import Track, save_tracks
from stairwise.data.sources import open_for_labels
from stairwise.data.video import encode
from stairwise.data.video_files import CAMERA

HEIGHT, WIDTH, SIDE = 48, 80, 12
COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30)}


def corner(name, video, frame):
    return (4 + 2 * (frame % 30), 2 + video % 12) if name == "red" else (60, 32)


def picture(video, frame):
    image = np.full((HEIGHT, WIDTH, 3), 100 + video, np.uint8)
    for name, colour in COLOURS.items():
        x, y = corner(name, video, frame)
        image[y : y + SIDE, x : x + SIDE] = colour
    return image


def true_track(name, video, length):
    """Only the red square has outlines."""
    corners = np.array([corner(name, video, frame) for frame in range(length)])
    boxes = np.float32(np.hstack([corners, corners + SIDE, corners + SIDE / 2]) / ([WIDTH, HEIGHT] * 3))
    outlines = [[box[[0, 1, 2, 1, 2, 3, 0, 3]].tolist()] for box in boxes] if name == "red" else []
    return Track(boxes, np.ones(length, bool), outlines)


def labelled_videos(root, count=3, length=10, names=("red", "green"), doubts=None):
    """The videos as a dataset, their labels folder, and their keys. `names` are what the two squares are called."""
    (root / "videos").mkdir(parents=True)
    for video in range(count):
        frames = (picture(video, frame) for frame in range(length))
        encode(frames, root / "videos" / f"{video}.mp4", 10, (HEIGHT, WIDTH))
    dataset, folder, entries = open_for_labels([root / "videos"])[0], LabelFolder(root / "labels"), {}
    for episode in dataset.episodes:
        key, number = content_key(dataset, episode), episode.number
        tracks = {(CAMERA, name): true_track(c, number, length) for name, c in zip(names, COLOURS, strict=True)}
        save_tracks(tracks, folder.tracked(key), "truth")
        doubted = (doubts or {}).get(number, ())
        entries[key] = Entry(
            episode=number, title=episode.file.name, frames=length, prompted=not number, doubts=doubted
        )
    sources = [os.path.relpath(root / "videos", folder.path)]
    folder.save_index(Index(sources=sources, objects={CAMERA: list(names)}, recordings=entries))
    return dataset, folder, list(entries)


def edit_track(folder, key, name, change):
    tracks = {at: Track(t.boxes.copy(), t.sure.copy(), t.outlines) for at, t in folder.tracks(key, True).items()}
    change(tracks[CAMERA, name])
    save_tracks(tracks, folder.tracked(key), "edited")
