"""Headless Chromium and Firefox, kept off the network."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.ui import WebDriverWait

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1000"""


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def start_firefox():
    """LAGLINE_FIREFOX may name a prefix that holds both programs."""
    path = os.pathsep.join([os.environ.get("LAGLINE_FIREFOX", "") + "/bin", os.environ["PATH"]])
    firefox, driver = [shutil.which(name, path=path) for name in ["firefox", "geckodriver"]]
    if not firefox or not driver:
        pytest.skip("needs firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(firefox)
    for flag in ["--headless", "--width=1280", "--height=1000"]:
        options.add_argument(flag)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(service=FirefoxService(driver, log_path=os.devnull), options=options)


def load_in_frame(driver, page, width):
    """Browsers' windows cannot be as narrow as a phone's."""
    holder = page.with_name(f"frame-{page.name}")
    style = f"width: {width}px; height: 800px; border: 0"
    holder.write_text(f'<!doctype html><iframe src="{page.name}" style="{style}"></iframe>')
    driver.get(holder.as_uri())
    driver.switch_to.frame(0)
    return await_paint(driver)


def load(driver, page):
    """Returns the milliseconds from the start of loading to the painted page."""
    driver.get(page.as_uri())
    return await_paint(driver)


def await_paint(driver):
    ready = "return document.body.dataset.readyMs || document.querySelector('main > .problem')"
    return int(WebDriverWait(driver, 120, 0.05).until(lambda _: driver.execute_script(ready)))


def requests(driver):
    """What the page has asked for since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return [each["request"]["url"] for each in sent if each["documentURL"].startswith("file:")]
