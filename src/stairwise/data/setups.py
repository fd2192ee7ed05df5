"""The setup that an episode carries in its own rows, where LeRobot's editing tools keep it."""

import json

import numpy as np

from stairwise.data.dataset import Columns
from stairwise.data.keys import SETUP
from stairwise.design import Setup
from stairwise.errors import InputError


def setup_column(setup: Setup, length: int) -> np.ndarray:
    return np.full(length, json.dumps({"version": 1, "values": dict(setup)}), object)


def stored_setup(columns: Columns) -> Setup:
    """An episode's setup. It is empty if there is none, or if another tool owns the column of that name."""
    try:
        stored = json.loads(columns[SETUP][0])
        version, values = stored["version"], dict(stored["values"])
    except (KeyError, TypeError, ValueError):
        return {}
    if version != 1:
        raise InputError(f"has a setup of version {version}, which needs a newer Stairwise")
    return {str(factor): str(value) for factor, value in values.items()}
