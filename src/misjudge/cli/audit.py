"""misjudge audit"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from misjudge.cli import data_options
from misjudge.cli.common import GATE_CODES, exit_codes, joined, option, pairs
from misjudge.cli.data_options import Many

_judge, _data, _run, _results = (
    partial(option, panel) for panel in ("The judge", "The data", "The run", "The results")
)


def audit(
    data: Annotated[
        Many,
        typer.Argument(
            metavar="[DATA]...",
            show_default=False,
            help="Cases in CSV, TSV, xlsx, JSON, JSONL or Parquet, or a named set such as gsm8k "
            "or mt-bench. With none, the starter set.",
        ),
    ] = None,
    judge: Annotated[
        Many,
        _judge(
            "JUDGE",
            "openai:MODEL (or anthropic:, azure:, gemini:, openrouter:, ollama:, hf:), "
            "python:FILE:FUNCTION or a .toml judge file. Repeatable. With none, "
            "SmolLM2-1.7B-Instruct on this machine.",
        ),
    ] = None,
    base_url: Annotated[str | None, _judge("URL", "Any compatible server.")] = None,
    api_key_env: Annotated[str | None, _judge("NAME", "The variable that holds its key.")] = None,
    prompt: Annotated[
        Path | None, _judge("FILE", "Your prompt, with fields such as {question} and {response}.")
    ] = None,
    system: Annotated[Path | None, _judge("FILE", "Your system prompt.")] = None,
    task: data_options.Task = None,
    scale: data_options.Scale = None,
    columns: Annotated[Many, _data("FIELD=COLUMN", "Name a column. Repeatable.", "--map")] = None,
    positive: data_options.Positive = None,
    negative: data_options.Negative = None,
    missing: data_options.Missing = None,
    threshold: data_options.Threshold = None,
    probes: Annotated[
        Many,
        _run(
            "A,B",
            "Probes or families from `misjudge taxonomy`, all, or your own as python:FILE. "
            "With none, the core set.",
        ),
    ] = None,
    limit: Annotated[int | None, _run("N", "Audit a seeded sample of N cases.")] = None,
    seed: Annotated[int, _run("N", "For the sample and the probes; 0 by default.")] = 0,
    concurrency: Annotated[int | None, _run("N", "Calls at once; 8 for a hosted judge.")] = None,
    timeout: Annotated[
        float | None, _run("SECONDS", "For one call; 600 for a server, 120 for a function.")
    ] = None,
    max_calls: Annotated[int | None, _run("N", "Stop after N calls. A later run goes on.")] = None,
    dry_run: Annotated[
        bool, _run(None, "Count calls and cost; send nothing.", "--dry-run")
    ] = False,
    store: Annotated[
        Path, _run("FILE", "Where replies are kept; .misjudge/calls.db by default.")
    ] = Path(".misjudge/calls.db"),
    fresh: Annotated[bool, _run(None, "Ask anew, and reuse no stored reply.", "--fresh")] = False,
    by: Annotated[Many, _results("COLUMN", "Also report per slice. Repeatable.")] = None,
    tolerance: Annotated[
        Many, _results("PROBE.METRIC=X", "Such as agreement.accuracy=0.9. Repeatable.")
    ] = None,
    out: Annotated[Path, _results("DIR", "Where results go; misjudge-report by default.")] = Path(
        "misjudge-report"
    ),
    gate: Annotated[
        bool,
        _results(None, "Exit 1 if a finding fails, 3 if partial or inconclusive.", "--gate"),
    ] = False,
) -> None:
    """Call a judge, probe it, and report how it fails."""
    with exit_codes():
        from misjudge.report.terminal import print_report
        from misjudge.workflows.audit import audit as run_audit

        report = run_audit(
            data or None,
            judge=judge,
            base_url=base_url,
            api_key_env=api_key_env,
            prompt=prompt,
            system=system,
            task=task,
            scale=scale,
            map=pairs(columns, "--map"),
            positive=joined(positive),
            negative=joined(negative),
            missing=joined(missing),
            threshold=pairs(threshold, "--threshold"),
            by=by,
            probes=joined(probes),
            tolerance=pairs(tolerance, "--tolerance"),
            limit=limit,
            seed=seed,
            concurrency=concurrency,
            timeout=timeout,
            max_calls=max_calls,
            dry_run=dry_run,
            store=store,
            fresh=fresh,
            out=out,
        )
        print_report(report, out, with_gate=gate)
    if gate and not dry_run:
        raise typer.Exit(GATE_CODES[report.gate])
