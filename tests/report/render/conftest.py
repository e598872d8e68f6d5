import os
import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not (chromium or os.environ.get("CI")):
        pytest.skip("there is no `chromium` on PATH")
    assert chromium, "there is no `chromium` on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Open a page in Chromium. The test fails if a page logs anything, such as a breach of its policy."""
    errors, context = [], browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(10_000)

    def open_at(url, width=1280, height=720):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(url)
        return page

    yield open_at
    context.close()
    assert errors == []
