"""No page has code that no test runs."""

import re
import shlex

import pytest
import typer
from helpers import ROOT
from pages import NOT_FOLLOWED, PAGES, steps

from misjudge.cli import app

# Generated pages show signatures, and the commands of the others are the benchmarks.
EXEMPT = ("commands.md", "python.md", "taxonomy.md", "measurements.md", "study.md")
CODE = ("sh", "python", "toml")
DATA = ("", "text", "json", "jsonl", "csv", "jinja", "yaml")
TESTS = [path.read_text(encoding="utf-8") for path in ROOT.glob("tests/*/test_*.py")]


def not_run(page):
    tests = "".join(text for text in TESTS if re.search(rf'follow\(\s*"{re.escape(page)}"', text))
    followed = [step for step in steps(page) if step.is_followed]
    for place, step in enumerate(followed, 1):
        later = tests + "".join(each.text for each in followed[place:])
        # Every command reads misjudge.toml.
        is_read = step.file in (None, "misjudge.toml") or step.file in later
        if step.language in CODE and not (tests and is_read):
            yield step.text


@pytest.mark.parametrize("page", [page for page in PAGES if page not in EXEMPT])
def test_a_pages_code_is_followed_or_listed_with_a_reason(page):
    assert {step.language for step in steps(page)} <= {*CODE, *DATA}
    assert list(not_run(page)) == [], "follow the page in a test, or see NOT_FOLLOWED in pages.py"


def test_what_is_listed_is_on_its_page_and_names_tests_that_exist():
    for page, listed in NOT_FOLLOWED.items():
        assert [key for key in listed if not any(s.matches(key) for s in steps(page))] == []
        paths = re.findall(r"tests/[\w/.]*\w", " ".join(listed.values()))
        assert [path for path in paths if not (ROOT / path).exists()] == []


def command_lines(page):
    """Those of its shell blocks, and those in its prose and tables that give an option a value."""
    text = PAGES[page].read_text(encoding="utf-8")
    lines = [step.words for step in steps(page) if step.language == "sh"]
    lines += map(shlex.split, re.findall(r"`(misjudge \w[^`]* --[\w-]+ [^`]*)`", text))
    return [words[words.index("misjudge") + 1 :] for words in lines if "misjudge" in words]


@pytest.mark.slow
def test_every_command_in_the_docs_parses():
    commands, refused = typer.main.get_command(app).commands, []
    for page in PAGES:
        for name, *arguments in command_lines(page):
            command = commands[name]
            try:
                command.make_parser(typer.Context(command)).parse_args([*arguments])
            except Exception as error:
                refused.append((page, name, arguments, str(error)))
    assert refused == []
