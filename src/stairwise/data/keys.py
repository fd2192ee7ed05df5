"""The names under which every format's data, and every observation, is presented. They are LeRobot's."""

ACTION = "action"
STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
TASK = "task"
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
