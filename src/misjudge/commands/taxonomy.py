"""The ways in which judges fail, each with its probe."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from misjudge.commands.choose_probes import Probes, choose_probes

# bench/study.py writes it.
REAL_JUDGES = Path(__file__).with_name("real_judges.csv")


def taxonomy(probes: Probes = None) -> list[dict[str, Any]]:
    """One record for each probe that `probes` names, as in `audit`. With none, all of them.

    `calls` is the most calls that it makes for a case, and `shared_calls` counts further calls
    that other probes make too. `real_judges` has its main findings for each real judge and data
    set that we tried it on: `judge`, `dataset`, `metric`, `value`, `low`, `high`, `n` and `status`.
    """
    records, measured = [], pl.read_csv(REAL_JUDGES).drop("piece")
    for probe in choose_probes(probes or "all", has_edits=True):
        info = asdict(probe.info)
        rules = {name: metric.rule for name, metric in probe.metrics.items() if metric.rule}
        records.append(
            {
                **{key: value for key, value in info.items() if key != "fault"},
                "tasks": list(probe.info.tasks),
                "calls": probe.calls,
                "shared_calls": probe.shared_calls,
                "tolerances": {
                    name: {"want": rule.side, "tolerance": rule.tolerance}
                    for name, rule in rules.items()
                },
                "real_judges": measured.filter(probe=probe.name).drop("probe").to_dicts(),
            }
        )
    return records
