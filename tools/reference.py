"""Writes the reference pages that come from the code, and lists the public surface.

python tools/reference.py          writes the pages
python tools/reference.py --pin    also adds what is new to tests/surface.txt
"""

import inspect
import re
import sys
import tomllib
from collections import Counter
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from typer.testing import CliRunner

import misjudge
from misjudge.analysis import registry
from misjudge.cli import app
from misjudge.cli.commands import EXIT_CODES
from misjudge.commands import settings
from misjudge.commands.choose_probes import GROUPS
from misjudge.commands.edits import file as edits_file
from misjudge.commands.mine.result import Mined
from misjudge.commands.options import SET_KINDS
from misjudge.commands.preview import Preview
from misjudge.commands.sheet import Sheet
from misjudge.core import Outcome, network, trial_table
from misjudge.core.findings import Gate
from misjudge.core.kinds import KINDS
from misjudge.data import names
from misjudge.data.datasets import NAMED_SETS, starter
from misjudge.data.importers.sheet_answers import Entry
from misjudge.data.importers.sheet_design import SheetDesign
from misjudge.integrations import verl
from misjudge.judges.defences import DEFENCES
from misjudge.judges.spec import PREFIXES, JudgeSpec
from misjudge.judges.third_party import ADAPTERS
from misjudge.models.hosted.providers import PROVIDERS
from misjudge.models.local.settings import Settings as LocalSettings
from misjudge.probes import FAMILIES, PROBES
from misjudge.probes.edit_table import Status as EditStatus
from misjudge.probes.edits import custom
from misjudge.results import files, frame
from misjudge.results.describe import flips
from misjudge.results.uses import Use

ROOT = Path(__file__).parent.parent
SURFACE = ROOT / "tests/surface.txt"
HEAD = "`make docs` writes this page from the code."
# Where each is explained, unless a page has its name.
PAGES = {
    "analyze": "correct.md#analyze",
    "compare": "audit.md#the-gate",
    "label": "correct.md#label",
    "mine": "audit.md#mine",
    "plots": "results.md#plots",
    "preview": "judges.md#preview",
    "sample": "correct.md#sample",
    "Reward": "train.md#rewards",
    "Report": "results.md",
    "Finding": "results.md#reportjson",
    "inspect_scorer": "judges.md#as-an-inspect-scorer",
    "edit_probe": "probes.md#your-own-probes",
    "Expect": "probes.md#your-own-probes",
    "InputError": "audit.md#exit-codes",
    "JudgeError": "audit.md#exit-codes",
}
# Sentences of the docstrings that python.md gives once, at its top.
SAID_ONCE = re.compile(
    r" ?(Each keyword is th\w+ option[^.]*\.|Replies are stored as they come[^.]*\."
    r"|(judge\.toml and the report's files are|Files are|A file is) written only if[^.]*\."
    r"|Raises InputError (before any call )?if something can't be used[^.]*\."
    r"|`text=False` is [^.]*\.|It raises what `audit` raises[^.]*\.)"
)
# What the docs promise of the results of `mine`, `preview` and `sample`.
RETURNED = {
    "Mined": (Mined, ("cases", "findings", "to_dict", "save")),
    "Subset": (Mined, ("cases", "findings", "to_dict", "save")),
    "Preview": (Preview, ("case", "requests", "verdicts", "notes")),
    "Sheet": (Sheet, ("rows", "width", "save")),
}


def commands():
    return typer.main.get_command(app).commands


def _cell(text):
    return " ".join((text or "").split()).replace("|", "\\|").replace("*", "\\*")


def _flags(option):
    return ", ".join([*option.opts, *option.secondary_opts])


def _linked(name):
    return f"[{name}]({PAGES.get(name, f'{name}.md')})"


def _is_option(parameter):
    return parameter.param_type_name == "option"


def _row(parameter):
    form = " ".join(filter(None, (_flags(parameter) * _is_option(parameter), parameter.metavar)))
    return f"| `{form}` | {_cell(parameter.help)} |"


def _table(heading, rows):
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *rows])


def _shared_rows():
    """For each flag, its most common row, if several commands have that row."""
    options = [each for own in commands().values() for each in own.params if _is_option(each)]
    counts, shared = Counter((each.opts[0], _row(each)) for each in options), {}
    for (flag, row), count in counts.items():
        if count > counts.get((flag, shared.get(flag)), 1):
            shared[flag] = row
    return shared


def commands_page():
    shared = _shared_rows()
    yield (
        f"# Commands\n\n{HEAD} Each heading links to the page that explains the command. Every "
        "command has the same [exit codes](audit.md#exit-codes), and most take some of the "
        "[shared options](#shared-options)."
    )
    for name, command in commands().items():
        yield f"## {_linked(name)}\n\n{command.help}"
        common = [each for each in command.params if shared.get(each.opts[0]) == _row(each)]
        yield _table("Argument", (_row(each) for each in command.params if each not in common))
        if common:
            yield f"Shared options: {', '.join(f'`{each.opts[0]}`' for each in common)}."
    yield "## Shared options"
    yield _table("Option", shared.values())


def parameters(function):
    """As a call spells them: names, kinds and defaults."""
    whole = inspect.signature(function)
    own = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return whole.replace(parameters=own, return_annotation=whole.empty)


def members(kind):
    """Attributes and methods that a user may use. Ours alone make these objects."""
    if issubclass(kind, Enum):
        return {each.name: None for each in kind}
    bases = [base for base in reversed(kind.__mro__) if base.__module__.startswith("misjudge")]
    own = {name: member for base in bases for name, member in vars(base).items()}
    own = {name: member for name, member in own.items() if name[0] != "_" or name == "__call__"}
    named = {field.name: None for field in fields(kind)} if is_dataclass(kind) else {}
    return own | named


def _is_made_by_users(thing):
    return inspect.isfunction(thing) or thing is misjudge.Reward


def _member(name, member):
    function = getattr(member, "__func__", member)
    return f"{name}{parameters(function)}" if inspect.isfunction(function) else name


def _described(thing):
    return SAID_ONCE.sub("", " ".join(inspect.getdoc(thing).split()))


def _call(name, function):
    """A command's options are on the page of commands."""
    signature = parameters(function)
    if name not in commands() or len(signature.parameters) < 5:
        return f"misjudge.{name}{signature}"
    return f"misjudge.{name}({next(iter(signature.parameters.values()))}, **options)"


def python_page():
    yield (
        f"# The Python API\n\n{HEAD} Only these names are public, with the attributes of their "
        "results that the linked pages list."
    )
    yield (
        "- `**options` are the [options](commands.md) of the command of the same name, as "
        "keywords: `--max-calls 9` is `max_calls=9`, `--map label=ok` is "
        '`map={"label": "ok"}`, and `--no-text` is `text=False`.\n'
        "- In place of `--gate`, read `report.gate` or call `report.assert_passes()`.\n"
        "- Results are written only if `out` is given, except by `train`.\n"
        "- Bad input raises `InputError` before any call. A judge that can't be measured raises "
        "`JudgeError`.\n"
        "- Calling a function again resumes its run. `progress=False` hides the progress."
    )
    for name in sorted(misjudge.__all__, key=lambda name: name[0].isupper()):
        thing = getattr(misjudge, name)
        yield f"## {_linked(name)}"
        if _is_made_by_users(thing):
            yield f"`{_call(name, thing)}`"
        yield _described(thing)
        own = members(thing) if inspect.isclass(thing) else {}
        if plain := [f"`{key}`" for key, member in own.items() if member is None]:
            yield f"It has {', '.join(plain)}."
        items = [
            f"- `{_member(key, member)}`: {_described(getattr(thing, key))}"
            for key, member in own.items()
            if member is not None
        ]
        if items:
            yield "\n".join(items)


def pages():
    return {
        "commands.md": "\n\n".join(commands_page()) + "\n",
        "python.md": "\n\n".join(python_page()) + "\n",
        "taxonomy.md": CliRunner().invoke(app, ["taxonomy", "--markdown"]).output,
    }


def surface():
    """A line for each thing that a user's program or file could rest on."""
    listed = (f"{title}: {name}" for title, own in _names().items() for name in own)
    return {*_command_lines(), *_python_lines(), *listed}


def _command_lines():
    yield from (f"misjudge {_flags(each)}" for each in typer.main.get_command(app).params)
    for name, command in commands().items():
        for each in command.params:
            form = _flags(each) if _is_option(each) else each.metavar
            takes = " VALUE" * (_is_option(each) and not each.is_flag) + "..." * bool(each.multiple)
            default = f" = {each.default}" if each.default not in (None, False) else ""
            yield f"misjudge {name} {form}{takes}{default}"
            # An argument that takes several values also takes one.
            if form.endswith("..."):
                yield f"misjudge {name} {form.removesuffix('...')}"


def _python_lines():
    for name in misjudge.__all__:
        thing = getattr(misjudge, name)
        yield f"misjudge.{name}"
        if _is_made_by_users(thing):
            for place, each in enumerate(parameters(thing).parameters.values(), start=1):
                kind = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
                yield f"misjudge.{name}: {kind} {each}"
        for key, member in (members(thing) if inspect.isclass(thing) else {}).items():
            yield f"misjudge.{name}.{_member(key, member)}"
    for title, (kind, promised) in RETURNED.items():
        yield from (f"a {title}: {name}" for name in promised if name in members(kind))


def _names():
    """The names that users type, and those that their programs read, by what they name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    metrics = {name: probe.metrics for name, probe in PROBES.items()}
    measured = [*metrics.items(), *registry.METRICS.items(), ("YOUR_PROBE", custom.METRICS)]
    synonyms = [*names.SYNONYMS.items(), *names.RECORDED_SYNONYMS.items()]
    return {
        "program": project["scripts"],
        "extra": project["optional-dependencies"].keys() - {"dev", "integration"},
        "exit code": (f"{code} for {cause}" for cause, code in EXIT_CODES.items()),
        "environment variable": _variables(),
        "task": KINDS,
        "family": FAMILIES,
        "probe": (*PROBES, *registry.ANALYSES),
        "group of probes": GROUPS,
        "metric": (f"{probe}.{metric}" for probe, own in measured for metric in own),
        "tolerance": (f"{p}.{name}" for p, own in measured for name in own if own[name].rule),
        "defence": (path for n, kind in DEFENCES.items() for path in (n, *_paths(kind, f"{n}."))),
        "named set": (*NAMED_SETS, starter.NAME),
        "provider": PREFIXES,
        "library of judges": (adapter.library for adapter in ADAPTERS),
        "setting of a local model": _paths(LocalSettings),
        "mine --kind": SET_KINDS,
        "--swapped": (names.AS_SHOWN, names.MAPPED),
        "field of the data": (*names.ALL_TEXT_FIELDS, *(field for field, _ in synonyms)),
        "column of the data": (
            *(f"{name} as {field}" for field, own in synonyms for name in own),
            *names.TRANSCRIPT_NAMES,
            *names.ORIGINS,
        ),
        "judge file": _paths(JudgeSpec),
        "misjudge.toml": settings.KEYS,
        "Report and report.json": (
            *(path for path in _paths(misjudge.Report) if "." in path or "=" in path),
            *_paths(Use, "uses."),
            *_paths(Gate, "gate."),
        ),
        "trials.jsonl": (*trial_table.SCHEMA, *_paths(Outcome, "outcome.")),
        "file of harden": (files.JUDGE_FILE, files.SUGGESTED_FILE),
        "findings.csv": frame.COLUMNS,
        "flips.csv": flips.COLUMNS,
        "edits.csv": (
            *(*edits_file.COLUMNS, edits_file.REVIEWED),
            *(*_paths(EditStatus, "status."), f"status = {edits_file.REVIEW}"),
        ),
        "a sheet's design": _paths(SheetDesign),
        "a sheet's answers": _paths(Entry),
        "a score for verl": verl.SKIPPED,
        "misjudge.taxonomy()[]": misjudge.taxonomy()[0],
    }


def _variables():
    for path in (ROOT / "src").rglob("*.py"):
        yield from re.findall(r'environ\.get\("(\w+)"', path.read_text(encoding="utf-8"))
    for provider in PROVIDERS.values():
        yield from filter(None, (provider.key_variable, provider.url_variable))
    yield from network.CA_VARIABLES


def _paths(kind, start=""):
    """The fields of the records in a type, at any depth, and the words that each may hold."""
    if get_origin(kind) is Literal:
        yield from (f"{start.removesuffix('.')} = {word}" for word in get_args(kind))
        return
    hints = {name: f.annotation for name, f in getattr(kind, "model_fields", {}).items()}
    if inspect.isclass(kind) and is_dataclass(kind):
        hints = {field.name: field.type for field in fields(kind)}
    for name, hint in hints.items():
        yield f"{start}{name}"
        yield from _paths(hint, f"{start}{name}.")
    for each in get_args(kind):
        yield from _paths(each, start)


def pinned():
    return set(SURFACE.read_text().splitlines())


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / "docs" / name).write_text(text, encoding="utf-8")
    if "--pin" in sys.argv:
        # No line is removed, so the tests fail for as long as something pinned is absent.
        SURFACE.write_text("".join(f"{line}\n" for line in sorted(pinned() | surface())))
