"""`python -m benchmarks.yolo`: Ultralytics trains on the YOLO export of simulated demonstrations, as it is."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.peers import python_of, run_script
from stairwise.design import make_plan
from stairwise.label.export import export
from stairwise.sim import collect, draw_factors

DEMOS, STRIDE, EPOCHS, PIXELS = 30, 4, 25, 96


def train_on(folder, exported, model="yolo11n.yaml", epochs=EPOCHS):
    """Ultralytics' scores. It skips files that it cannot parse, so what it read is checked against the export."""
    with tempfile.TemporaryDirectory() as scratch:
        found = run_script(
            python_of("ultralytics"), "ultralytics_train.py", folder / "data.yaml", scratch, model, epochs, PIXELS
        )
    parts = {name: asdict(exported)[name] for name in ("train", "val")}
    written = {name: {"images": part["images"], "boxes": sum(part["boxes"].values())} for name, part in parts.items()}
    if (found["read"], found["classes"]) != (written, exported.classes):
        raise RuntimeError(f"Ultralytics read {found}, but the export has {written} of {exported.classes}.")
    return found


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "yolo")
        collect(make_plan(draw_factors("pick-place", 2, seed=0), "stair", DEMOS), data, workers=1)
        print(json.dumps(train_on(out, export(data, out, cameras=["front"], stride=STRIDE)), indent=1))


if __name__ == "__main__":
    main()
