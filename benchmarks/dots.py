"""Row `laser`: how often a laser's dot is found, and how often one is imagined.

`python -m benchmarks.dots [COUNT] [SEED] [FOLDER]` prints each case. FOLDER holds more photos without a laser.
"""

import os
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cues import draw_dot
from benchmarks.row import row
from stairwise.data.frames import read_image
from stairwise.data.sources import open_dataset
from stairwise.data.video import Video
from stairwise.label.laser import Rig, find_laser

PHOTOS = {"1.jpg": (2107, 760), "5.jpg": (1635, 731), "6.jpg": (837, 746)}
COLOURS = ("red", "green")
FAINT = 4
LIT = Rig(threshold=0.3)
"""For small frames that are known to have a dot."""


def laser(count=12, seed=1, folder=None):
    """The peer takes the pixel that is furthest from grey towards a bright red or green, if it is far enough."""
    count, seed, samples = int(count), int(seed), Path(os.environ["STAIRWISE_SAMPLES"])
    cases, ours, peer, seconds = defaultdict(Counter), [], [], []
    for pictures in (real(samples, count, seed, folder), simulated(2 * count, seed)):
        for case, image, place in pictures:
            began, dot = time.process_time(), find_laser(image)
            seconds += [time.process_time() - began] * (image.shape[1] == 3840)
            outcome = judge(dot and (dot.x, dot.y), place, image)
            cases[case][outcome] += 1
            if case.startswith("simulator") and place is not None:
                dot = find_laser(image, LIT)
                cases[f"{case}, threshold {LIT.threshold}"][judge(dot and (dot.x, dot.y), place, image)] += 1
            ours.append(outcome == "right")
            peer.append(judge(_most_coloured(image), place, image) == "right")
    details = {"cases": cases, "seconds_4k": float(np.median(seconds))}
    return row("laser", float(np.mean(ours)), float(np.mean(peer)), "share right", 1, **details)


def judge(found, place, image):
    """A find is right within 15 pixels of a 4K picture, or 3 of a small one."""
    if found is None:
        return "right" if place is None else "missed"
    near = max(3, 15 * max(image.shape) / 3840)
    return "right" if place is not None and np.hypot(*np.subtract(found, place)) <= near else "wrong"


def real(samples, count, seed, folder=None):
    """(case, image, where its dot is or None), from real cameras."""
    rng, photos = np.random.default_rng(seed), []
    for name, place in PHOTOS.items():
        photo = read_image(samples / "laser" / name)
        photos.append(painted_out(photo, name))
        yield "real dot", photo, place
        for scale in rng.uniform(0.3, 1, count // 4):
            quality = rng.integers(60, 96)
            yield "real dot, resaved", resaved(photo, scale, quality), np.multiply(place, scale)
            yield "real dot painted out", resaved(photos[-1], scale, quality), None
    frames = []
    for source, image in footage(samples, count // 2, rng):
        frames.append(image)
        yield f"no dot, {source}", image, None
    yield from (
        ("other photo, no dot", read_image(file), None) for file in sorted(Path(folder).iterdir() if folder else ())
    )
    photos = [resaved(photo, 0.5, 95) for photo in photos]
    for colour in COLOURS:
        for case, strength in ((f"{colour} dot drawn", None), (f"faint {colour} dot drawn", FAINT)):
            for n in range(2 * count):
                images = frames if n % 4 else photos
                image = images[rng.integers(len(images))]
                place = rng.uniform(0.02, 0.98, 2) * image.shape[1::-1]
                yield case, resaved(draw_dot(image, *place, rng, colour, strength), 1, rng.integers(80, 96)), place


def footage(samples, count, rng):
    """(source, frame): `count` from each video, and the first from each of BridgeData's cameras."""
    for file in [samples / "cups.mp4", *sorted(samples.glob("lerobot-v2*/videos/*/*/*.mp4"))]:
        video, source = Video(file), file.name if file.parent == samples else "robot footage"
        numbers = np.sort(rng.choice(video.count(), count, replace=False)).tolist()
        yield from ((source, image) for _, image in video.pick(numbers))
    for episode in open_dataset(samples / "rlds-bridge").episodes:
        yield from (("robot footage", next(camera.read(0, 1))) for camera in episode.videos.values() if camera.count())


def simulated(count, seed):
    """The same from the simulator at 320×240 with every factor drawn, and the dot in the middle of an object."""
    from stairwise.sim import TabletopEnv
    from stairwise.sim.factors import FACTORS

    rng = np.random.default_rng(seed)
    for task in ("pick-place", "press"):
        env = TabletopEnv(task, (240, 320), ("front",), labels=True)
        for _ in range(count):
            setup = {name: FACTORS[name].draw(rng) for name in env.task_type.factors}
            observation, info = env.reset(seed=int(rng.integers(2**31)), options={"setup": setup})
            [(key, masks)] = info["masks"].items()
            yield "simulator, no dot", resaved(observation[key], 1, 90), None
            for name, mask in zip(env.task.objects, masks, strict=True):
                depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
                for colour in COLOURS if name != "gripper" and depth.max() >= 3 else ():
                    place = np.unravel_index(depth.argmax(), depth.shape)[::-1] + rng.uniform(-0.5, 0.5, 2)
                    on = next((f" on the {name}" for paint in (colour, "white") if paint in name), "")
                    case = f"simulator, {colour} dot{on}"
                    yield case, resaved(draw_dot(observation[key], *place, rng, colour), 1, 90), place
        env.close()


def painted_out(image, name):
    """A sample photo without its dot, or the streak that the beam of 5.jpg also makes."""
    image, mask = image.copy(), cv2.circle(np.zeros((121, 121), np.uint8), (60, 60), 45, 1, -1)
    for x, y in [PHOTOS[name], *([(1700, 536)] if name == "5.jpg" else [])]:
        patch = image[y - 60 : y + 61, x - 60 : x + 61]
        patch[:] = cv2.inpaint(patch.copy(), mask, 3, cv2.INPAINT_TELEA)
    return image


def resaved(image, scale, quality):
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    encoded = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return cv2.cvtColor(cv2.imdecode(encoded, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def _most_coloured(image):
    red, green, _ = cv2.split(image)
    tint = cv2.absdiff(red, green) * (cv2.max(red, green) >= 240)
    _, most, _, place = cv2.minMaxLoc(tint)
    return place if most >= 60 else None


if __name__ == "__main__":
    result = laser(*sys.argv[1:])
    for case, outcomes in sorted(result.pop("cases").items()):
        print(f"{case}: {dict(outcomes)}")
    print(result)
