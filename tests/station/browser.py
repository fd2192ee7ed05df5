"""The system's Chromium, driven by Selenium with nothing downloaded and nothing reported."""

import os
import shutil
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

_QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
_BOUNCE_SECONDS = 0.32


class Browser(webdriver.Chrome):
    """With the screen of a tablet."""

    def __init__(self, profile):
        os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in f"--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-proxy-server {_QUIET}".split():
            options.add_argument(flag)
        options.add_argument(f"--user-data-dir={profile}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        super().__init__(options, Service(shutil.which("chromedriver")))
        self.screen(1024, 768)
        self._pressed = 0

    def screen(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    @property
    def text(self):
        return self.execute_script("return document.body.innerText")

    def until(self, condition, what="", seconds=60):
        try:
            return WebDriverWait(self, seconds, seconds / 1500).until(lambda _: condition())
        except Exception as error:
            raise AssertionError(f"{what or 'It'} did not come. The page says:\n{self.text}") from error

    def shows(self, *texts):
        self.until(lambda: all(text in self.text for text in texts), repr(texts))

    def key(self, key, *then, hold=0):
        """Press a key no sooner than the page accepts one, and wait for some texts."""
        self.calm()
        webdriver.ActionChains(self, duration=0).key_down(key).pause(hold).key_up(key).perform()
        self._pressed = time.monotonic()
        self.shows(*then)

    def touch(self, selector, *then, at=(0.5, 0.5)):
        self.calm()
        box = self.execute_script("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        point = {"x": box["x"] + at[0] * box["width"], "y": box["y"] + at[1] * box["height"]}
        self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
        self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        self._pressed = time.monotonic()
        self.shows(*then)

    def calm(self):
        time.sleep(max(self._pressed + _BOUNCE_SECONDS - time.monotonic(), 0))
        self.until(lambda: not self.execute_script("return document.querySelector('.settling')"))
