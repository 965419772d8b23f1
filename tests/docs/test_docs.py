"""The examples in the docs run, and the docs name what the code has."""

import inspect
import re

import reference
from helpers import ROOT

from misjudge.analysis import registry
from misjudge.data.names import RECORDED_SYNONYMS, SYNONYMS
from misjudge.judges.spec import EXAMPLE_MODEL
from misjudge.models.prices import cost_usd
from misjudge.probes import PROBES

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def test_every_metric_and_synonym_is_documented():
    probes, data = ((ROOT / "docs" / name).read_text() for name in ("probes.md", "data.md"))
    assert [m for p in PROBES.values() for m in p.metrics if f"`{m}`" not in probes] == []
    names = [
        name for field in SYNONYMS if not field.startswith("response_") for name in SYNONYMS[field]
    ]
    assert [name for name in names if f"`{name}`" not in data] == []


def test_every_metric_and_synonym_of_recorded_verdicts_is_documented():
    pages = ("recorded.md", "correct.md", "probes.md")
    text = "".join((ROOT / "docs" / name).read_text() for name in pages)
    groups = [*registry.METRICS.values(), RECORDED_SYNONYMS, *RECORDED_SYNONYMS.values()]
    assert [name for group in groups for name in group if f"`{name}`" not in text] == []


def test_the_generated_pages_are_current():
    for name, text in reference.pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run make docs"


def test_the_public_surface_is_as_it_was_pinned():
    pinned, now = reference.pinned(), reference.surface()
    assert pinned - now == set(), "users' programs rest on these"
    assert now - pinned == set(), "these would be kept for good: python tools/reference.py --pin"


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"\]\(.*\)|[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_link_leads_to_a_page_and_its_heading():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in headings(target)):
                broken.append((page.name, name, anchor))
    assert broken == []


def test_the_paths_in_the_guide_for_contributors_exist():
    text = (ROOT / "docs/contributing.md").read_text()
    paths = re.findall(r"`(?!\.\.)([\w.-]*(?:/[\w.-]*)+|\w+\.py)`", text)
    folders = [ROOT, *(path.parent for path in (ROOT / "src").rglob("__init__.py"))]
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


def test_the_one_example_model_has_a_price_and_no_shutdown_date():
    from openai.types.shared import chat_model

    name = EXAMPLE_MODEL.removeprefix("openai:")
    listed, _, deprecated = inspect.getsource(chat_model).partition("Deprecated values")
    assert f'"{name}"' in listed
    assert deprecated
    assert f'"{name}"' not in deprecated
    assert cost_usd({"provider": "openai", "model": name}, 1, 1000, 10) > 0
    example = re.compile(r'(?:openai[:/]+|model="|llm_factory\(")(gpt-[\w.-]*\w)')
    files = [*PAGES, *(ROOT / "src").rglob("*.py")]
    assert {found for file in files for found in example.findall(file.read_text())} == {name}
