"""Row `names`: how often a spoken name is right, flagged or wrong.

`python -m benchmarks.names [MODEL] [COUNT] [SEED]` prints each case.
"""

import sys
import time
from collections import Counter, defaultdict

import numpy as np
import torch

from benchmarks.cues import RATE, VOICES, room_noise, speak
from benchmarks.row import row
from stairwise.label.names import said_outright
from stairwise.label.speech import Listener

BUTTONS = [f"{colour} button" for colour in ("red", "green", "blue", "yellow", "purple", "white")]
HOUSEHOLD = ["cup", "cap", "bowl", "ball", "pan", "pen", "red mug", "red jug", "bottle", "sponge", "towel", "trowel"]
CARRIERS = ("{}", "{}", "pick up the {}", "this is the {}", "the {}, please")
CASES = {
    "buttons": (BUTTONS, BUTTONS),
    "household": (HOUSEHOLD, HOUSEHOLD),
    "unlisted button": (["orange button", "black button", "grey button", "green bottle", "button", "red"], BUTTONS),
    "unlisted household": (["can", "cat", "bell", "pin", "red rug", "blue mug", "spoon", "kettle"], HOUSEHOLD),
    "no list": ([*BUTTONS, "bottle", "sponge", "red mug", "towel"], []),
}
"""What is said, and the list that the listener has."""

FRESH_VOICES = VOICES[1:]
"""The listener's thresholds were set on the first voice."""


def names(model="openai/whisper-base", count=24, seed=1):
    """Of listed names. The peer takes a name only where the same transcript spells it out."""
    listener, cases = Listener(model, "en", torch.device("cpu")), defaultdict(Counter)
    made, ours, peer = clips(int(count), int(seed), FRESH_VOICES), [], []
    began = time.process_time()
    for case, sound, objects, right in made:
        heard = listener.hear(sound, objects)
        cases[case]["flagged" if heard.doubt else "right" if heard.name == right else "wrong"] += 1
        if heard.name != right:
            print(f"{case}: {right!r} became {heard}", file=sys.stderr)
        if right in objects:
            ours.append(heard.name == right)
            peer.append(said_outright(heard.words, objects) == [right])
    details = {"model": model, "cases": cases, "core_seconds_a_clip": (time.process_time() - began) / len(made)}
    return row("names", float(np.mean(ours)), float(np.mean(peer)), "share right", 1, **details)


def clips(count, seed, voices):
    """(case, sound, list, the right answer or "" if there is none). Only listed names get the whole count."""
    rng, asked = np.random.default_rng(seed), []
    for case, (said, objects) in CASES.items():
        for name in np.resize(rng.permutation(said), count if said is objects else count // 4).tolist():
            right = name if name in objects or not objects else ""
            asked.append((case, rng.choice(CARRIERS).format(name), objects, right))
    sounds = speak([text for _, text, _, _ in asked], seed, voices)
    made = [(case, sound, objects, right) for (case, _, objects, right), sound in zip(asked, sounds, strict=True)]
    return made + [("noise", clatter(rng), BUTTONS if n % 2 else [], "") for n in range(count // 6)]


def clatter(rng):
    """A fan, and a few knocks."""
    sound = 0.01 * room_noise(6 * RATE, rng)
    for start in rng.integers(5 * RATE, size=rng.integers(5)):
        sound[start : start + 3000] += 0.2 * room_noise(3000, rng) * np.exp(-np.arange(3000) / 400)
    return sound


if __name__ == "__main__":
    result = names(*sys.argv[1:])
    for case, outcomes in result.pop("cases").items():
        print(f"{case}: {dict(outcomes)}")
    print(result)
