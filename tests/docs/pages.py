"""Reads the code in the docs, and says which of it `follow` leaves out."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from helpers import ROOT

PAGES = {
    "README.md": ROOT / "README.md",
    **{p.relative_to(ROOT / "docs").as_posix(): p for p in sorted(ROOT.glob("docs/**/*.md"))},
}

# For each page, the steps that `follow` leaves out, and why. A key is a part of a shell line or of
# another block, or a whole heading with its #s, which stands for the blocks up to the next heading.
NOT_FOLLOWED = {
    "README.md": {},
    #
    "audit.md": {},
    #
    "contributing.md": {},
    #
    "correct.md": {},
    #
    "data.md": {},
    #
    "harden.md": {},
    #
    "judges.md": {"### As an Inspect scorer": "tests/external/test_inspect_ai.py runs it"},
    #
    "models.md": {"### Bedrock and Vertex": "tests/models/test_bearer_token.py runs it"},
    #
    "named-sets.md": {},
    #
    "probes.md": {},
    #
    "recipes.md": {
        **dict.fromkeys(
            (
                *("## MT-Bench", "## Arena-Hard", "## AlpacaEval", "## G-Eval", "## Prometheus"),
                *("## SimpleQA", "## HealthBench", "## StrongREJECT", "## HarmBench"),
                *("## Llama Guard", "## RewardBench 2"),
            ),
            "tests/recipes runs it",
        ),
        **dict.fromkeys(
            (
                *("## Other libraries", "### Inspect AI", "### DeepEval", "### autoevals"),
                *("### openevals", "### Ragas", "### Phoenix", "### MLflow"),
            ),
            "tests/external runs it",
        ),
    },
    #
    "recorded.md": dict.fromkeys(
        ("### Langfuse", "### LangSmith", "### Phoenix", "### MLflow"),
        "tests/recipes/test_exports.py runs the command, on what the Python exported",
    ),
    #
    "results.md": {},
    #
    "train.md": {},
}
# Shell lines that are left out on every page.
SETUP = {
    r"(\S*/)?pip install |python3? -m venv |source \S+/activate$": "tests install nothing",
    r"make ": "make runs the tests",
    r"export \w+_API_KEY=": "the server on loopback has its own key",
}

_BLOCK_OR_HEADING = re.compile(
    r"^( *)(`{3,})(\w*)\n(.*?)^\1\2$|^(#+ [^\n]*)", re.DOTALL | re.MULTILINE
)
_SUFFIXES = {
    "toml": "toml",
    "csv": "csv",
    "json": "jsonl?",
    "jsonl": "jsonl",
    "text": "txt|j2|jinja",
    "jinja": "txt|j2|jinja",
    "python": "py",
}


@dataclass(frozen=True)
class Step:
    """One line of a shell block, or a whole block of another language."""

    page: str
    heading: str
    language: str
    text: str
    # The file that the reader saves it as.
    file: str | None = None

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    def matches(self, key):
        return key == self.heading or key in self.text

    @property
    def is_followed(self):
        if self.language == "sh" and any(re.match(line, self.text) for line in SETUP):
            return False
        return not any(map(self.matches, NOT_FOLLOWED.get(self.page, ())))


def steps(page):
    text, heading, end = PAGES[page].read_text(encoding="utf-8"), "", 0
    for match in _BLOCK_OR_HEADING.finditer(text):
        paragraph, end = text[end : match.start()].strip().split("\n\n")[-1], match.end()
        if match[5]:
            heading = match[5]
            continue
        language, block = match[3], textwrap.dedent(match[4])
        if language == "sh":
            lines = (line.strip() for line in block.replace("\\\n", " ").splitlines())
            yield from (Step(page, heading, "sh", line) for line in lines if line[:1] not in "#")
        else:
            yield Step(page, heading, language, block, _file_name(language, block, paragraph))


def _file_name(language, block, paragraph):
    """The name in its first comment, or else the first of its type in the paragraph above it."""
    if comment := re.match(r"# ([\w./-]+\.\w+)\n", block):
        return comment[1]
    suffix = _SUFFIXES.get(language)
    named = suffix and re.search(rf"`([\w./-]+\.(?:{suffix}))`", paragraph)
    return named[1] if named else None
