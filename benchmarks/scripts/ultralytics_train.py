"""Train a YOLO model from random weights on an export, untouched, and print what Ultralytics read and scored."""

import json
import os
import sys
import time
from pathlib import Path

data, scratch, model, epochs, pixels = sys.argv[1:]
config = Path(scratch, "config")
(config / "Ultralytics").mkdir(parents=True, exist_ok=True)
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(config)}
os.environ.pop("ULTRALYTICS_API_KEY", None)  # With one, it would upload the run.
# Ultralytics fetches a font for its plots unless it finds one. No plot is made.
for font in ("Arial.ttf", "Arial.Unicode.ttf"):
    (config / "Ultralytics" / font).touch()

import ultralytics  # noqa: E402

ultralytics.settings.update(sync=False)
yolo, started = ultralytics.YOLO(model), time.process_time()
# Mixed precision is off because its check downloads a model. A short run needs a step for each batch.
offline = {"pretrained": False, "amp": False, "plots": False, "device": "cpu", "workers": 0, "project": scratch}
short = {"batch": 16, "nbs": 16, "optimizer": "AdamW", "lr0": 0.003, "warmup_epochs": 0, "mosaic": 0, "val": False}
scores = yolo.train(data=data, epochs=int(epochs), imgsz=int(pixels), seed=0, **offline, **short)
sets = {"train": yolo.trainer.train_loader.dataset, "val": yolo.trainer.test_loader.dataset}
read = {name: {"images": len(s.labels), "boxes": sum(len(one["cls"]) for one in s.labels)} for name, s in sets.items()}
result = {"version": ultralytics.__version__, "classes": list(yolo.trainer.data["names"].values()), "read": read}
result |= {"map50": scores.box.map50, "map50_95": scores.box.map, "cpu_seconds": time.process_time() - started}
print(json.dumps(result))
