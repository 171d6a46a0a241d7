"""The pages in headless Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from autotune.report import report
from tests.report.folders import (
    HOSTILE,
    add_model,
    add_model_race,
    kernel,
    write_example,
    write_folder,
    write_large,
)
from tests.tools import require

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def chromium():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in ["--headless", "--window-size=1300,900", *QUIET, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page may log no error and ask for nothing but itself."""
    chromium.get_log("performance")
    yield chromium
    assert [entry for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"] == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    urls = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("data:", "blob:"))} == {
        chromium.current_url.split("#")[0]
    }


def show(browser, *folders):
    path = folders[0] / "page.html"
    report(*folders, output=path)
    browser.get(path.as_uri())


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
    return browser.execute_script(script, selector)


def drawn(browser, selector):
    return WebDriverWait(browser, 30).until(lambda _: texts(browser, selector))


def names(browser, table="problems"):
    return texts(browser, f"#{table} tbody tr:not([hidden]) .name")


def test_the_table_sorts_and_filters(browser, tmp_path):
    show(browser, write_example(tmp_path / "a"))
    assert names(browser) == [HOSTILE, "wins 8×8", "noisy", "unmeasured"]
    assert texts(browser, "tbody td:nth-child(4)") == ["none", "2.00×", "none", "–"]
    time = browser.find_element(By.XPATH, "//th/button[.='Time']")
    time.click()
    assert names(browser) == [HOSTILE, "noisy", "wins 8×8", "unmeasured"]
    time.click()
    assert names(browser) == ["wins 8×8", "noisy", HOSTILE, "unmeasured"]
    browser.find_element(By.ID, "losses").click()
    assert names(browser) == [HOSTILE]
    browser.find_element(By.ID, "losses").click()
    browser.find_element(By.ID, "filter").send_keys("8x8 WINS")
    assert names(browser) == ["wins 8×8"]


def test_a_models_steps_sort_and_filter_apart_from_the_problems(browser, tmp_path):
    show(browser, add_model_race(add_model(write_example(tmp_path / "a"))))
    figures = [" ".join(text.split()) for text in texts(browser, ".figure")]
    assert figures[:3] == ["8.00 ms a run", "1.50× ONNX Runtime's speed", "6.00 ms a run"]
    assert texts(browser, "dt")[2:] == ["ONNX Runtime", "ONNX Runtime exact", HOSTILE, "OpenVINO"]
    assert f"A note on {HOSTILE}" in texts(browser, "#summary .note")
    Select(browser.find_element(By.ID, "step-threads")).select_by_value("1")
    assert names(browser, "steps") == ["stem", HOSTILE, "head"]
    browser.find_element(By.XPATH, "//*[@id='steps']//button[.='Share']").click()
    assert texts(browser, "#steps tr:not([hidden]) .share") == ["60.0%", "30.0%", "10.0%"]
    browser.find_element(By.ID, "step-filter").send_keys("int8")
    assert names(browser, "steps") == ["stem", "head"]
    assert names(browser) == [HOSTILE, "wins 8×8", "noisy", "unmeasured"]
    assert (browser.title, texts(browser, "img")) == ("made_up: tuning report", [])


def test_every_chart_is_drawn_and_users_text_stays_text(browser, tmp_path):
    show(browser, write_example(tmp_path / "a"))
    browser.execute_script("document.getElementById('heat-maps').scrollIntoView()")
    assert set(drawn(browser, "#heat-maps .heatmap-label")) == {"1.50×", "0.50×"}
    Select(browser.find_element(By.ID, "rival")).select_by_value("default")
    assert set(drawn(browser, "#heat-maps .heatmap-label")) == {"2.00×", "1.00×"}
    assert HOSTILE.split()[0] in texts(browser, "#heat-maps .ytick text")[1]
    assert "int8 200 GOP/s" in drawn(browser, "#rooflines .annotation")

    browser.find_element(By.CSS_SELECTOR, "tbody a").click()
    failure, source = drawn(browser, "#search-2 pre")
    assert failure.startswith(HOSTILE) and source == f"void tile(void) {{}}\n/* {HOSTILE} */"
    assert len(texts(browser, "#search-2 .js-plotly-plot")) == 3
    assert browser.title == "made_up: tuning report"
    assert texts(browser, "img, svg a") == []


def test_a_phone_needs_no_sideways_scrolling(browser, tmp_path):
    metrics = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        show(browser, add_model_race(add_model(write_example(tmp_path / "a"))))
        browser.find_element(By.CSS_SELECTOR, "#search-0 summary").click()
        drawn(browser, "#search-0 .js-plotly-plot")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_large_report_draws_only_what_is_near(browser, tmp_path):
    show(browser, write_large(tmp_path / "a", 500))
    assert len(names(browser)) == 500
    browser.execute_script("document.getElementById('heat-maps').scrollIntoView()")
    assert len(drawn(browser, "#heat-maps .js-plotly-plot")) < len(texts(browser, "#heat-maps .chart")) / 2


def test_a_comparison_shows_gains_and_losses(browser, tmp_path):
    a = write_folder(tmp_path / "a", [kernel("up", 2.0, 2.0), kernel(HOSTILE, 1.0, 1.0)])
    b = write_folder(
        tmp_path / "b", [kernel("up", 1.0, 1.0), kernel(HOSTILE, 4.0, 4.0), kernel("new", 1.0, 1.0)]
    )
    show(browser, a, b)
    assert (texts(browser, "td.win"), texts(browser, "td.loss")) == (["2.00×"], ["0.25×"])
    assert len(drawn(browser, "#gains .scatterlayer .point")) == 2
