"""Rows `label-pipeline` and `label-policy`: labelling from end to end, against the simulator's own boxes.

Their work is kept in out/labelling, so that a run that is cut short carries on. Delete that folder to start afresh.
"""

import io
import statistics
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.cues import draw_dot, speak, write_video
from benchmarks.row import figure
from stairwise.analysis import load_results, save_results
from stairwise.data.boxes import is_seen, overlap
from stairwise.data.keys import TARGET, boxes_key, image_key, short_name
from stairwise.data.labels.folder import LabelFolder
from stairwise.data.sources import open_dataset
from stairwise.data.video import Video
from stairwise.data.video_files import CAMERA
from stairwise.design import make_plan
from stairwise.evaluate.simulated import evaluate
from stairwise.jobs import is_finished
from stairwise.label.detector import load_detector
from stairwise.label.options import Click, LabelOptions
from stairwise.label.pipeline import label
from stairwise.sim import collect, draw_factors
from stairwise.sim.arm import FPS
from stairwise.sim.tasks import TASKS
from stairwise.train import TrainOptions, train

WORK = Path(__file__).parent / "out" / "labelling"
SIZE = (240, 320)
_PHRASES = ("{}", "The {}", "Press the {}")
_DOT_FRAMES, _PROMPTED, _STARTS, _STEPS = 4, 8, 400, 2500
_GRIPPER_FRAME = 6
"""Before this, the black gripper is in front of the black base."""


def pipeline(seed=2, episodes=96):
    """Videos of `press` with a dot and a spoken name, and nothing else, go in. Six buttons differ only in colour.

    Seed 1 was used for tuning.
    """
    folder, names = WORK / f"press-{seed}", TASKS["press"].targets
    space = draw_factors("press", 3, seed)
    truth = _collected(make_plan(space, "stair", episodes), folder / "truth", seed, cameras=("front",))
    columns = [episode.columns() for episode in truth.episodes]
    targets = [str(own[TARGET][0]) for own in columns]
    boxes = [_boxes(own, image_key("front"))[:, : len(names)] for own in columns]
    videos = [folder / "videos" / f"{number:03}.mp4" for number in range(episodes)]
    if not videos[-1].exists():
        _film(truth, [own[:, names.index(t)] for own, t in zip(boxes, targets, strict=True)], targets, videos, seed)
    result = label(folder / "videos", folder / "labels", LabelOptions(objects=names, seed=seed))
    labels, overlaps = LabelFolder(result.folder), {True: [], False: []}
    for key, entry in labels.index().recordings.items():
        # A wrong or missing name scores nothing.
        true = boxes[entry.episode][:, names.index(targets[entry.episode])]
        found = labels.tracks(key).get((CAMERA, targets[entry.episode]))
        right = found is not None and entry.target == targets[entry.episode]
        overlaps[entry.prompted] += (overlap(true, found.boxes) if right else 0 * true[:, 0])[is_seen(true)].tolist()
    held_out = [entry.episode for entry in labels.index().recordings.values() if not entry.prompted]
    detector = load_detector(result.folder, "cpu")
    return figure("label-pipeline", statistics.fmean(overlaps[True] + overlaps[False]), "mean IoU", 0.85) | {
        "iou_tracked": statistics.fmean(overlaps[True]),
        "iou_detected": statistics.fmean(overlaps[False]),
        "names_right": statistics.fmean(result.targets.get(n) == target for n, target in enumerate(targets)),
        "names_wrong": sum(targets[number] != name for number, name in result.targets.items()),
        "prompted": result.prompted,
        "doubtful": len(result.doubts),
        "map50": _map50(detector, names, [(videos[number], boxes[number]) for number in held_out]),
        "frames_a_second": _rate(detector, videos[0], names[0]),
    }


def policy(seed=1):
    """`objects` on pick-place, from the simulator's boxes and from those that eight episodes' prompts spread to.

    The prompts are what a person would give: a point in the object, and boxes round the
    container and the gripper, each a pixel or so off.
    """
    folder, names = WORK / f"pick-place-{seed}", TASKS["pick-place"].objects
    space, rng = draw_factors("pick-place", 6, seed), np.random.default_rng(seed)
    truth = _collected(make_plan(space, "stair", 156), folder / "truth", seed)
    clicks = []
    for number in np.linspace(0, len(truth.episodes) - 1, _PROMPTED).round().astype(int).tolist():
        for camera in truth.cameras:
            boxes = _boxes(truth.episodes[number].columns(), camera)
            for place, name in enumerate(names):
                frame = _GRIPPER_FRAME * (name == "gripper")
                pixels = (boxes[frame, place] * (SIZE[::-1] * 3) + rng.normal(0, 1, 6)).clip(0, SIZE[::-1] * 3).tolist()
                where = {"point": tuple(pixels[4:])} if name == "object" else {"box": tuple(pixels[:4])}
                if is_seen(boxes[frame, place]):
                    clicks.append(Click(name, episode=number, camera=short_name(camera), frame=frame, **where))
    peer = _success(truth.path, folder / "simulator", space, seed)
    result = label(truth.path, folder / "labels", LabelOptions(seed=seed), clicks=clicks)
    ours = _success(result.folder, folder / "labelled", space, seed)
    return figure("label-policy", ours, "success", peer - 0.05, peer=peer, doubtful=len(result.doubts))


def _success(source, checkpoint, space, seed):
    if not is_finished(checkpoint):
        train(source, checkpoint, TrainOptions("objects", "small", steps=_STEPS, seed=seed, device="cpu"))
    if not (trials := checkpoint.with_suffix(".csv")).exists():
        save_results(evaluate(checkpoint, space, _STARTS, seed=seed), trials)
    return statistics.fmean(trial.success for trial in load_results([trials]).trials)


def _collected(plan, folder, seed, **rig):
    return open_dataset(folder if is_finished(folder) else collect(plan, folder, seed=seed, size=SIZE, **rig))


def _boxes(columns, camera):
    rows = columns[boxes_key(camera)]
    return rows.reshape(len(rows), -1, 6)


def _film(truth, boxes, targets, videos, seed):
    """The dot is red or green, somewhere on the target's face, in the first few frames."""
    rng = np.random.default_rng(seed)
    sounds = speak([rng.choice(_PHRASES).format(target) for target in targets], seed)
    videos[0].parent.mkdir(exist_ok=True)
    for episode, own, sound, path in zip(truth.episodes, boxes, sounds, videos, strict=True):
        (camera,) = episode.videos.values()
        frames, colour = list(camera.read(0, episode.length)), rng.choice(["red", "green"])
        aside = rng.uniform(-0.15, 0.15, 2)
        for number in np.flatnonzero(is_seen(own[:_DOT_FRAMES])):
            x, y = (own[number, 4:] + aside * (own[number, 2:4] - own[number, :2])) * SIZE[::-1] - 0.5
            frames[number] = draw_dot(frames[number], x, y, rng, colour)
        write_video(path, frames, FPS, sound)


def _map50(detector, names, episodes):
    """Of every button in every third frame, target or not."""
    true, found, count = [], [], 0

    def entry(image, name, box):
        left, top, right, bottom = (box[:4] * (SIZE[::-1] * 2)).tolist()
        bbox = [left, top, right - left, bottom - top]
        return {"image_id": image, "category_id": names.index(name), "bbox": bbox, "area": bbox[2] * bbox[3]}

    for path, boxes in episodes:
        guesses, confidence = detector.locate(list(Video(path).read(0, len(boxes)))[::3])
        for image, (own, guess, chances) in enumerate(zip(boxes[::3], guesses, confidence, strict=True), count):
            true += [entry(image, name, box) for name, box in zip(names, own, strict=True) if is_seen(box)]
            rows = zip(detector.card.objects, guess, chances.tolist(), strict=True)
            found += [entry(image, name, box) | {"score": chance} for name, box, chance in rows if is_seen(box)]
        count += len(guesses)
    with redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(count)],
            "categories": [{"id": place} for place in range(len(names))],
            "annotations": [one | {"id": number, "iscrowd": 0} for number, one in enumerate(true, 1)],
        }
        coco.createIndex()
        scores = COCOeval(coco, coco.loadRes(found), "bbox")
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
    return float(scores.stats[1])


def _rate(detector, path, name):
    """One frame at a time, as beside a running policy."""
    image, seconds = next(Video(path).read(0, 1)), []
    for _ in range(40):
        began = time.perf_counter()
        detector.detect(image, name)
        seconds.append(time.perf_counter() - began)
    return 1 / statistics.median(seconds)
