"""Row `sim`: Gymnasium steps a second with two 84×84 cameras, in one process, against Meta-World."""

import sys

from benchmarks.peers import python_of, run_script
from benchmarks.row import row

SECONDS = 4


def sim():
    ours = run_script(sys.executable, "stairwise_steps.py", SECONDS)
    # Mesa's rasteriser with and without its own threads.
    runs = [run_script(python_of("metaworld"), "metaworld_steps.py", SECONDS, LP_NUM_THREADS=n) for n in ("0", "2")]
    peer = {views: max(run[views] for run in runs) for views in runs[0]}
    return row("sim", ours, peer["corner+corner2"], "steps/s", 10, peer_by_cameras=peer)
