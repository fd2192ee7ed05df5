"""`python -m docs.make_station_images`: redraw the manual's screenshots of the station, with the real SAM."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from stairwise.data.sources import open_dataset
from stairwise.design import Coverage, Factor, FactorSpace, make_plan, save_plan
from stairwise.design.schedule import make_schedule, save_schedule
from stairwise.sim import collect, draw_factors
from tests.station.browser import Browser

IMAGES = Path(__file__).parent / "images"
FACTORS = {
    "object_position": ("centre", "left", "right", "down"),
    "table_texture": ("wood", "marble", "cloth", "tile"),
    "table_height": ("base", "high", "low"),
}


def shoot(browser, name):
    picture = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    picture.resize((640, 480), Image.Resampling.LANCZOS).save(IMAGES / f"station-{name}.webp", quality=85)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    space = FactorSpace("put the block in the bowl", tuple(Factor(*factor) for factor in FACTORS.items()))
    plan = make_plan(space, "stair", 36)
    save_plan(plan, folder / "plan.yaml")
    stages = ["reach", "grasp", "place"]
    schedule = make_schedule(space, ["stair", "act"], "pairs", Coverage(plan.steps), stages=stages, seconds=30)
    save_schedule(schedule, folder / "schedule.yaml")
    simulated = make_plan(draw_factors("pick-place", 2), "stair", 7)
    collect(simulated, folder / "data", size=(240, 320), cameras=["front"], workers=1)
    options = "--plan plan.yaml --dataset data --first-episode 0 --schedule schedule.yaml --trials trials.csv --port 0"
    command = [sys.executable, "-m", "stairwise", "station", *options.split()]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as station:
        try:
            address = next(line for line in station.stderr if "http" in line).split()[-1]
            with Browser(folder / "profile") as browser:
                browser.get(address)
                browser.shows("After this one")
                shoot(browser, "collect")

                browser.touch("nav a[href='/label']", "Episode 0")
                browser.find_element("css selector", "input[type=text]").send_keys("tray\n")
                centre = open_dataset(folder / "data").episodes[0].columns()["boxes.front"][0, 10:12].tolist()
                browser.touch(".picture", "Finding its outline", at=centre)
                browser.until(lambda: "Finding its outline" not in browser.text, "The mask", seconds=900)
                shoot(browser, "label")

                browser.touch("nav a[href='/trials']", "Run policy")
                browser.key(" ", "Running")
                browser.shows("7.")
                browser.key(" ", "How did it go?")
                browser.calm()
                shoot(browser, "trials")
        finally:
            station.terminate()
