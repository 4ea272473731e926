import pytest
from playwright.sync_api import expect

from tests.page.browsing import READ, WRITE, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the policy, an outside request or a token in a URL."""
    faults, urls = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert [
        url for url in urls if not url.startswith("http://127.0.0.1:") or READ in url or WRITE in url
    ] == []
