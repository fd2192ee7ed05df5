"""The names under which every format's data, and every observation, is presented. They are LeRobot's."""

ACTION = "action"
STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
TASK = "task"
TARGET = "target"
SETUP = "setup"
BOXES = "boxes."

_IMAGES = "observation.images."


def image_key(camera: str) -> str:
    return _IMAGES + camera


def short_name(key: str) -> str:
    """A camera's name without its prefix: `front` for `observation.images.front`."""
    return key.removeprefix(_IMAGES).removeprefix("observation.")


def boxes_key(camera_key: str) -> str:
    """The column of a camera's boxes. It is not an `observation.*`, so LeRobot's policies never see it."""
    return BOXES + short_name(camera_key)


def goal_key(camera_key: str) -> str:
    """Where an observation carries a camera's picture of the finished task."""
    return "goal." + short_name(camera_key)


def box_key(camera_key: str) -> str:
    """Where an observation carries the target's box in a camera."""
    return "box." + short_name(camera_key)
