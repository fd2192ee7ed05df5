"""From a UMI session, after its SLAM has run, to a policy that goes for the object in a box.

    python examples/handheld.py SESSION --out out/handheld                  # a laser's dot marks each object
    python examples/handheld.py SESSION --out out/handheld --click 960 540  # or click it in the first frame

With only videos so far, first run `python run_slam_pipeline.py SESSION` in UMI's checkout.
The commands are `stairwise inspect`, `label` and `train`; see docs/handheld.md.
"""

import argparse
from pathlib import Path

from stairwise.data.checks import inspect
from stairwise.errors import InputError
from stairwise.label.options import Click
from stairwise.label.pipeline import label
from stairwise.train import TrainOptions, train


def main(session, out, click=None, steps=None):
    found = inspect(session)
    print(f"{len(found.dataset.episodes)} demonstrations.", *(problem.message for problem in found.problems), sep="\n")

    labelled = label(session, clicks=[Click("object", point=tuple(click))] if click else [])
    if not labelled.objects:
        raise SystemExit(f"No laser's dot was found. Find the object in {labelled.review}, and give --click X Y.")
    print(f"Look through {labelled.review}, above all the episodes that it doubts: {list(labelled.doubts) or 'none'}.")

    result = train(session, out, TrainOptions(policy="bbox-dp", steps=steps, skip_broken=True))
    print(f"The loss went from {result.first_loss:.3f} to {result.last_loss:.3f}.")
    if held := result.validation:
        print(f"Held-out action error: {held.error:.4g}, against {held.hold_still_error:.4g} for holding still.")
    print(f"Next, with an arm file as in docs/run.md: stairwise run {out} --arm arm.yaml --robot ...")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("session", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--click", type=float, nargs=2, metavar=("X", "Y"))
    parser.add_argument("--steps", type=int, help="of training. The default takes about ten minutes on one core")
    try:
        main(**vars(parser.parse_args()))
    except InputError as error:
        raise SystemExit(error) from None
