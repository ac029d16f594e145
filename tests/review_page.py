"""Using the review page in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def loopback_browser(chromium):
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    quiet = ["--disable-background-networking", "--disable-component-update", only_loopback]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        yield browser


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def listed(page):
    return page.locator("#labels .name").all_inner_texts()


def applied(page):
    return page.locator("#labels .applies .name").all_inner_texts()
