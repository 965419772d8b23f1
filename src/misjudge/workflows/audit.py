"""Call the judges, probe them, report."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from misjudge.data import starter
from misjudge.data.sets import NAMED_SETS, read_named
from misjudge.data.tables import Table, read_table
from misjudge.errors import InputError, JudgeError
from misjudge.judges.source import JudgeArgument, Source, open_judge, usable_keys
from misjudge.judges.spec import DEFAULT_MODEL, read_scale
from misjudge.models.store import Store
from misjudge.report.files import check_folder
from misjudge.report.progress import show_progress
from misjudge.report.report import Report
from misjudge.text import distinct_names
from misjudge.workflows import options
from misjudge.workflows.choose_probes import Probes, choose_probes
from misjudge.workflows.options import Names
from misjudge.workflows.plan import Choices
from misjudge.workflows.runner import run_to_end
from misjudge.workflows.session import Session

PathLike = str | os.PathLike[str]


def audit(
    data: Any = None,
    *,
    judge: JudgeArgument | Sequence[JudgeArgument] | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    prompt: PathLike | None = None,
    system: PathLike | None = None,
    task: str | None = None,
    scale: str | tuple[float, float] | None = None,
    map: Mapping[str, str] | None = None,
    positive: Names = None,
    negative: Names = None,
    missing: Names = None,
    threshold: Mapping[str, float | str] | None = None,
    by: str | Sequence[str] | None = None,
    probes: Probes = None,
    tolerance: Mapping[str, float | str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    concurrency: int | None = None,
    timeout: float | None = None,
    max_calls: int | None = None,
    dry_run: bool = False,
    store: PathLike = ".misjudge/calls.db",
    fresh: bool = False,
    out: PathLike | None = None,
    progress: bool = True,
) -> Report:
    """Find out how a judge fails. Each keyword is the option of `misjudge audit` of that name.

    `data` is a path, a named set, a list of dicts, a pandas or polars frame or a Hugging Face
    dataset, or a list of those; with none, the starter set. `judge` is what `--judge` takes or a
    function, or a list of those. `probes` also takes what `edit_probe` makes. `prompt` and `system`
    are a path or the text itself. Files are written only if `out` is given.

    Raises InputError before any call if something can't be used, and JudgeError if the judge
    can't be measured. Replies are stored as they come, so calling it again resumes.
    """
    options.check_counts(limit=(limit, 1), concurrency=(concurrency, 1), max_calls=(max_calls, 0))
    thresholds = options.read_numbers(threshold, ("verdict", "label"), "field for --threshold")
    chosen = choose_probes(probes)
    tolerances = options.read_tolerances(tolerance, chosen)
    choices = Choices(
        probes=chosen,
        task=options.read_task(task),
        scale=None if scale is None else read_scale(scale),
        verdict_threshold=thresholds.get("verdict"),
        columns=options.read_map(map),
        meanings=options.read_meanings(positive, negative, missing, thresholds.get("label")),
        by=[by] if isinstance(by, str) else list(by or ()),
        limit=limit,
        seed=seed,
    )
    tables = _read_tables(data, choices.columns.values())
    sources = _open_judges(
        judge, prompt, system, base_url=base_url, api_key_env=api_key_env, timeout=timeout
    )
    choices = replace(choices, is_study=len(sources) > 1 or len(tables) > 1)
    with closing(Store(Path(store).expanduser(), rehearsal=dry_run)) as calls:
        session = Session(calls, choices, tolerances, max_calls, dry_run=dry_run)
        for source in sources:
            session.add(source, tables, concurrency=concurrency, fresh=fresh)
        folder = None if out is None or dry_run else check_folder(Path(out).expanduser().absolute())
        try:
            with show_progress(enabled=progress and not dry_run) as meter:
                run_to_end(session.run(meter))
        except (JudgeError, InputError, KeyboardInterrupt) as error:
            if folder and session.has_trials:
                stopped = str(error).partition("\n")[0] or "Interrupted."
                # On a full disk this fails too, and the first cause is the one to show.
                with suppress(InputError):
                    session.report(stopped).save(folder)
                    error.add_note(f"What was measured is in {folder / 'report.html'}.")
            raise
        report = session.report()
        if folder:
            report.save(folder)
        session.finish()
    if session.silence:
        if folder:
            session.silence.add_note(f"What was measured is in {folder / 'report.html'}.")
        raise session.silence
    return report


def _read_tables(data: Any, mapped: Collection[str]) -> list[Table | None]:
    """None stands for the starter set."""
    inputs = options.inputs(data)
    is_starter = [isinstance(each, str) and each == starter.NAME for each in inputs]
    tables = [
        read_named(each)
        if isinstance(each, str) and each in NAMED_SETS
        else read_table(each, mapped)
        for each, skip in zip(inputs, is_starter, strict=True)
        if not skip
    ]
    names = distinct_names(table.name for table in tables)
    named = [replace(table, name=name) for table, name in zip(tables, names, strict=True)]
    return [*named, None] if any(is_starter) or not inputs else [*named]


def _open_judges(
    judge: Any, prompt: PathLike | None, system: PathLike | None, **settings: str | float | None
) -> list[Source]:
    notes: list[str] = []
    settings["prompt"] = options.read_prompt(prompt, notes)
    settings["system"] = options.read_prompt(system, notes)
    given = {key: value for key, value in settings.items() if value is not None}
    judges = options.several(judge, lambda _: False) or [DEFAULT_MODEL]
    sources = [open_judge(each, given) for each in judges]
    usable = {key for source in sources for key in usable_keys(source.spec.provider)}
    if unused := [key for key in given if key not in usable]:
        raise InputError(
            f"--{unused[0].replace('_', '-')} has no effect on {sources[0].spec.model}. "
            "Remove it, or name a judge that can use it, as in --judge openai:MODEL."
        )
    names = distinct_names(source.name for source in sources)
    return [
        replace(source.renamed(name), notes=(*source.notes, *notes))
        for source, name in zip(sources, names, strict=True)
    ]
