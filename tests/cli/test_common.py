import os
import subprocess
import sys

import pytest

from stairwise.cli.common import pairs
from stairwise.errors import InputError
from tests.helpers import stairwise


@pytest.mark.parametrize("items", [["front"], [" =top"], ["front= "], ["front=top", "front=side"]])
def test_a_pair_needs_two_names_and_one_meaning(items):
    with pytest.raises(InputError, match=r"front|top"):
        pairs(items)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command, environment = [sys.executable, "-m", "stairwise", "factors"], os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert done.stderr == b""


def test_a_letter_that_the_output_lacks_is_escaped(tmp_path):
    assert "\\u03b1.yaml" in stairwise("factors", "--out", tmp_path / "α.yaml", PYTHONIOENCODING="cp1252")
