"""Run in openpi-client's environment: ask a server about saved observations, in each of openpi's styles."""

import json
import sys

import numpy as np
from openpi_client.image_tools import resize_with_pad
from openpi_client.websocket_client_policy import WebsocketClientPolicy

port, token, saved = int(sys.argv[1]), sys.argv[2], np.load(sys.argv[3])
styles = {
    "ours": lambda image, goal, state: {"observation.images.top": image, "goal.top": goal, "observation.state": state},
    "slashes": lambda image, goal, state: {"observation/top": image, "goal/top": goal, "observation/state": state},
    "nested": lambda image, goal, state: {
        "images": {"top": image.transpose(2, 0, 1)},
        "goal": {"top": goal / 255},
        "state": state.tolist(),
        "prompt": np.asarray("point"),
        "step": np.int64(3),
    },
}
actions = {}
for name, style in styles.items():
    client = WebsocketClientPolicy("127.0.0.1", port, token)
    answers = [client.infer(style(*step)) for step in zip(saved["images"], saved["goals"], saved["states"])]  # noqa: B905
    actions[name] = [answer["actions"].tolist() for answer in answers]
told = {"observation": client.get_server_metadata()["observation"], "timing": answers[-1]["server_timing"]}
print(json.dumps({"actions": actions, "padded": resize_with_pad(saved["wide"], 32, 24).tolist(), **told}))
