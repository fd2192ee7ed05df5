"""Run by LeRobot's Python: its own SO-101 and configuration, over a made-up motor bus."""

import json
from unittest.mock import MagicMock

import numpy as np
from lerobot.robots.so_follower import so_follower

from stairwise.deploy.lerobot_robot import make_body
from stairwise.errors import InputError

cut = []


def bus(port, motors, calibration):
    made = MagicMock(motors=motors, is_connected=False)
    made.connect.side_effect = lambda: setattr(made, "is_connected", True)
    made.disconnect.side_effect = lambda release: (cut.append(release), setattr(made, "is_connected", False))
    made.sync_read.side_effect = lambda *_, **__: dict.fromkeys(motors, 10.0)
    return made


def refused(kind, settings, words):
    try:
        make_body(kind, settings)
    except InputError as error:
        return words in str(error)


so_follower.SerialMotorsBus = bus
cameras = "{top: {type: opencv, index_or_path: unopened.mp4, width: 640, height: 480, fps: 30}}"
found = {"cameras": make_body("so101_follower", {"port": "none", "cameras": cameras}).cameras}
found |= {"torque cut": {}, "keeps torque": {}}

body = make_body("so101_follower", {"port": "none", "max_relative_target": "5"})
body.robot.connect()
body.read(0)
body.send(np.full(6, 90.0))
found |= {"motors": body.motors[::5], "accepted": body.command[::5].tolist()}
body.hold()
found["held"] = list(body.robot.bus.sync_write.call_args.args[1].values())[::5]
body.robot.__del__()
found["torque cut"]["collected"] = cut.copy()

for case, (kind, settings) in {
    "default": ("so101_follower", {"port": "none"}),
    "asked": ("so101_follower", {"port": "none", "disable_torque_on_disconnect": "true"}),
    "two arms": ("bi_so_follower", {"left_arm_config.port": "left", "right_arm_config.port": "right"}),
}.items():
    cut.clear()
    body = make_body(kind, settings)
    body.robot.connect()
    body.robot.disconnect()
    found["torque cut"][case], found["keeps torque"][case] = cut.copy(), body.keeps_torque

found["refused"] = [refused("so101_follower", {}, "port"), refused("so101_follower", {"prot": "x"}, "prot")]
print(json.dumps(found))
