"""Steps a second of pick-place, with the expert's grasps and all five factors varied. Resets are not timed."""

import sys
import time

import gymnasium

from stairwise.sim import Expert, draw_factors

env = gymnasium.make("Stairwise/PickPlace-v0")
expert, steps, seconds = Expert(env.unwrapped), 0, 0.0
for number, setup in enumerate(draw_factors("pick-place", seed=1).sample(10_000, 0)):
    env.reset(seed=number, options={"setup": setup})
    over = False
    while not over:
        action = expert.action()
        began = time.perf_counter()
        over = any(env.step(action)[2:4])
        if number:  # The first episode compiles Mesa's shaders.
            steps, seconds = steps + 1, seconds + time.perf_counter() - began
    if seconds > float(sys.argv[1]):
        break
print(steps / seconds)
