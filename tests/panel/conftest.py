import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.served import launch_chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser, served):
    """It fails the test on an error in the page, or a request to anywhere else."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(served.about["url"]) or faults.append(request.url))
        page.goto(served.link)
        yield page
    assert faults == []
