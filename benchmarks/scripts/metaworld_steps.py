"""Steps a second of Meta-World's pick-place with every rendering feature off, by pair of cameras."""

import json
import os
import sys
import time

os.environ["MUJOCO_GL"] = "egl"

import gymnasium
import metaworld  # noqa: F401
import mujoco

env = gymnasium.make("Meta-World/MT1", env_name="pick-place-v3", seed=0)
model, data = env.unwrapped.model, env.unwrapped.data
quality = model.vis.quality
quality.offsamples, quality.shadowsize, quality.numslices, quality.numstacks, quality.numquads = 0, 0, 10, 4, 1
model.vis.global_.offwidth = model.vis.global_.offheight = 84
renderer = mujoco.Renderer(model, 84, 84)
renderer.scene.flags[:] = 0
renderer.scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = 1

rates = {}
# Two views of the whole scene, as ours are; then the two cameras that see the least of it.
for cameras in (("corner", "corner2"), ("behindGripper", "gripperPOV")):
    steps, seconds = -10, 0.0
    while seconds < float(sys.argv[1]):
        if steps == -10 or steps % 400 == 0:
            env.reset()
        action = env.action_space.sample()
        began = time.perf_counter()
        env.step(action)
        for camera in cameras:
            renderer.update_scene(data, camera)
            renderer.render()
        steps += 1
        seconds += (time.perf_counter() - began) * (steps > 0)
    rates["+".join(cameras)] = steps / seconds
print(json.dumps(rates))
