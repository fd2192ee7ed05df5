# How a pose policy drives the stand-in robot.
version: 1
urdf: arm.urdf
link: hand
tool: {xyz: [0.094, 0, 0]}
units: radians
# The simulator's recordings give the gripper's opening from 0 to 1, where a handheld gripper's give metres.
gripper: {motor: gripper, widths: [0, 1], positions: [0, 1]}
latency: {camera: 0, arm: 0.05, gripper: 0.05}
