"""Run each line of standard input as a command, as if no extra were installed. Prints each status and message."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

HIDDEN = """
    gymnasium mujoco google_crc32c h5py imagecodecs numcodecs zarr timm torchvision transformers
    fastapi starlette uvicorn msgpack websockets gym_pusht pymunk ray
"""


def run(line):
    from stairwise.cli import main

    said, sys.argv[1:] = io.StringIO(), line.split()
    try:
        with redirect_stdout(said), redirect_stderr(said):
            main()
    except SystemExit as end:
        return end.code, said.getvalue()


if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(set(HIDDEN.split()) - set(sys.argv[1:])))
    print(json.dumps({line: run(line) for line in sys.stdin.read().splitlines()}))
