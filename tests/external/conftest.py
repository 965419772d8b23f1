import os
import shutil
from pathlib import Path

import pytest

# Before the libraries are imported. Nothing in these tests may leave the machine.
os.environ |= {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "RAGAS_DO_NOT_TRACK": "true",
    "HF_HUB_OFFLINE": "1",
}


@pytest.fixture
def hosted(server, monkeypatch):
    """The server as OpenAI. Without this, autoevals would call Braintrust's gateway."""
    monkeypatch.delenv("OPENAI_API_BASE", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    return server


CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
# They keep the browser itself off the network.
FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Playwright keeps an event loop running, which the other libraries' tests can't have."""
    items.sort(key=lambda item: "browser" in item.fixturenames)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not CHROMIUM:
        (pytest.fail if os.environ.get("NEEDS_BROWSER") else pytest.skip)("Chromium is absent")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report's folder, or an address of a test's own server, at desktop size.

    The test fails if the page logs anything, or asks for anything from elsewhere. A test that
    expects that, as after a kill, adds a part of the message to `visit.expected`.
    """
    contexts, trouble = [], []

    def opened(place, **options):
        is_folder = isinstance(place, Path)
        url = (place / "report.html").resolve().as_uri() if is_folder else place
        home = url if is_folder else "/".join(url.split("/")[:3]) + "/"
        viewport = {"width": 1280, "height": 800}
        contexts.append(browser.new_context(**{"viewport": viewport, **options}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda sent: sent.url.startswith(home) or trouble.append(sent.url))
        page.goto(url)
        return page

    opened.expected = []
    yield opened
    for context in contexts:
        context.close()
    assert [each for each in trouble if not any(e in str(each) for e in opened.expected)] == []
