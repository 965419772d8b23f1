"""The recipes in the docs, so that each is tested as it is printed."""

import re
import shlex
import tomllib
from dataclasses import dataclass

from helpers import ROOT, write
from typer.testing import CliRunner

from misjudge.cli import app

_BLOCK_OR_HEADING = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$|^(#+) ([^\n]*)", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# ([\w.-]+\.\w+)\n")


@dataclass
class Recipe:
    # Each fenced block's language and text, in order.
    blocks: list[tuple[str, str]]

    def __getitem__(self, language):
        """The first block in that language, such as `toml`, `python`, `json` or `sh`."""
        return next(text for each, text in self.blocks if each == language)

    @property
    def judge(self):
        """The keys of the judge file."""
        return tomllib.loads(self["toml"])

    def save(self):
        """Write each block that starts with a comment such as `# judge.toml` to that file."""
        named = ((_FILE_NAME.match(text), text) for _, text in self.blocks)
        return [write(name[1], text) for name, text in named if name]

    def run(self, *extra):
        """Save the files and run each `misjudge` line, with `extra` added. Returns the last."""
        self.save()
        text = "".join(text for language, text in self.blocks if language == "sh")
        lines = [shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()]
        commands = [line[1:] for line in lines if line[:1] == ["misjudge"]]
        assert commands
        for command in commands:
            result = CliRunner().invoke(app, [*command, *map(str, extra)], catch_exceptions=False)
            assert result.exit_code == 0, (command, result.output)
        return result


def recipe(heading, page="recipes.md"):
    """The fenced blocks under a heading, up to the next heading of any level."""
    blocks, current = [], None
    for match in _BLOCK_OR_HEADING.finditer((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if match[4]:
            current = match[5]
        elif current == heading:
            blocks.append((match[2], match[3]))
    assert blocks, f"docs/{page} has no block under '{heading}'"
    return Recipe(blocks)
