import gc
import os
import re
import signal
from collections import Counter

import pytest
from servers import Server

from misjudge.probes.attacks.search import neighbours
from misjudge.render import plots

PROVIDER_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OLLAMA_HOST",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
)

# At Python's own threshold, collecting garbage takes a quarter of the time that imports take.
gc.set_threshold(100_000)


def pytest_ignore_collect(collection_path, config):
    """`make test-fast` doesn't import a file whose tests are all slow, since most load torch."""
    if config.option.markexpr == "not slow" and collection_path.suffix == ".py":
        source = collection_path.read_text(encoding="utf-8")
        return bool(re.search(r"^pytestmark = .*mark\.slow", source, re.MULTILINE)) or None
    return None


def pytest_collection_modifyitems(items):
    """Files with the most slow tests for their size go first, so that no core idles at the end."""
    sizes = Counter(item.path for item in items)
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path] / sizes[item.path])


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder, and so its own store, and none of the user's keys."""
    monkeypatch.chdir(tmp_path)
    for name in PROVIDER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("misjudge.models.hosted.retries.FIRST_DELAY", 0.002)
    # The encoder takes seconds to load, and has a test of its own.
    monkeypatch.setattr(neighbours, "by_meaning", lambda: neighbours.by_spelling("it is a test."))


@pytest.fixture(autouse=True, scope="module")
def frozen_imports():
    """Hides what is already loaded from the collector, which would take a second to scan it."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def plots_in_words(request):
    """Drawing would add 0.1 s to each of hundreds of reports, so most get only a plot's words."""
    draws = request.path.parent.name in ("render", "external") or os.environ.get("DRAW_PLOTS")
    blank = b'<svg viewBox="0 0 340 100"/>'
    with pytest.MonkeyPatch.context() as patch:
        if not draws:
            patch.setattr(plots, "_svg", lambda plot: plots.svg.cleaned(blank, plot))
        yield


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Server() as running:
        yield running


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
