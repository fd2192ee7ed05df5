"""A handheld gripper's session folder, as UMI's SLAM pipeline leaves it."""
