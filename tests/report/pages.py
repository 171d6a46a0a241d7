"""Opens a page in the browser, and reads it as a user sees it."""

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from autotune.report import report


def show(browser, *folders, address=""):
    path = folders[0] / "page.html"
    report(*folders, output=path)
    browser.get(path.as_uri() + address)


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    """Of the elements that are not hidden, with single spaces."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((found) => !found.closest("[hidden]")).map((found) => found.textContent)"""
    return [" ".join(text.split()) for text in browser.execute_script(script, selector)]


def until(browser, condition):
    return WebDriverWait(browser, 30, poll_frequency=0.05).until(lambda _: condition())


def drawn(browser, selector):
    return until(browser, lambda: texts(browser, selector))


def scroll_to(browser, selector):
    browser.execute_script("arguments[0].scrollIntoView()", find(browser, selector))


def names(browser, table="problems"):
    return texts(browser, f"#{table} .name")


def column(browser, heading, table="problems"):
    number = texts(browser, f"#{table} th").index(heading) + 1
    return texts(browser, f"#{table} td:nth-child({number})")


def sort_by(browser, heading, table="problems"):
    browser.find_element(By.XPATH, f"//*[@id='{table}']//button[.='{heading}']").click()


def choose(browser, selector, value):
    Select(find(browser, selector)).select_by_value(value)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def is_open_at_the_top(browser, selector):
    script = "return arguments[0].open && Math.abs(arguments[0].getBoundingClientRect().top) < 10"
    return browser.execute_script(script, find(browser, selector))
