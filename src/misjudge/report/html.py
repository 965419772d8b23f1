"""The report as one page that needs no script and no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from misjudge.probes.findings import is_overall, metric_of
from misjudge.records import Finding
from misjudge.report import analysis, compared, corrections, document, grid, proof, trained, wording
from misjudge.report.report import Report, Section, entry_of
from misjudge.text import as_text


@dataclass(frozen=True)
class Plot:
    """Places along the axis, in percent of its length."""

    value: float
    low: float
    high: float
    allowed: tuple[float, float] | None
    zero: float | None
    ends: tuple[str, str]


def _plot(finding: Finding, scale: tuple[float, float] | None = None) -> Plot | None:
    if finding.value is None or finding.low is None or finding.high is None:
        return None
    metric = metric_of(finding)
    start = -1.0 if metric.unit in ("points", "correlation") else 0.0
    end = max(1.0, finding.high * 1.1) if metric.unit == "number" and finding.high > 1 else 1.0
    if start and max(-finding.low, finding.high) > 1:
        start, end = -2.0, 2.0
    if scale:
        start, end = scale

    def place(value: float) -> float:
        return round(100 * (value - start) / (end - start), 2)

    allowed = None
    if finding.want and (limit := finding.tolerance) is not None:
        sides = {"at_most": (start, limit), "at_least": (limit, end), "within": (-limit, limit)}
        allowed = place(sides[finding.want][0]), place(sides[finding.want][1])
    return Plot(
        place(finding.value),
        place(finding.low),
        place(finding.high),
        allowed,
        place(0) if start < 0 else None,
        (wording.number(start, finding), wording.number(end, finding)),
    )


def _by_probe(section: Section, report: Report) -> list[dict[str, Any]]:
    own = [f for f in report.findings if section.holds(f) and f.probe != corrections.NAME]
    groups = []
    for name in dict.fromkeys(finding.probe for finding in own):
        if found := [finding for finding in own if finding.probe == name]:
            overall = [finding for finding in found if is_overall(finding)]
            folded = {
                "More figures": [f for f in overall if f.status == "info"],
                "In detail": [f for f in found if not is_overall(f) and not f.by],
                "By your columns": [f for f in found if f.by],
            }
            shown = [finding for finding in overall if finding.status != "info"]
            groups.append({"probe": entry_of(name, report), "shown": shown, "folded": folded})
    return groups


def _tables(section: Section, report: Report) -> Markup:
    blocks = [] if report.has_calls else analysis.by_slice(report, section)
    return Markup(document.as_markup([*blocks, *corrections.blocks(report, section)]))


def _headline(section: Section, report: Report) -> list[Finding]:
    """The overall figure as judged, from the labels alone and corrected, to be seen on one axis."""
    findings = corrections.findings_of(report, section) if report.command == "correct" else []
    ways = ("raw_", "labels_only_", "corrected_")
    return [
        f for f in findings if is_overall(f) and f.metric.startswith(ways) and f.value is not None
    ]


def _confusion(cells: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    counts = {(cell["label"], cell["verdict"]): cell["count"] for cell in cells}
    verdicts = sorted({verdict for _, verdict in counts}, key=lambda value: (value is None, value))
    return {
        "verdicts": [as_text(verdict) or "none" for verdict in verdicts],
        "rows": [
            (as_text(label), [counts.get((label, verdict), 0) for verdict in verdicts])
            for label in sorted({label for label, _ in counts})
        ],
    }


def render_html(report: Report) -> str:
    if report.comparison:
        head: list[document.Block] = [
            document.Heading("misjudge compare", 1),
            *wording.conclusions(report),
        ]
        return document.as_html("misjudge compare", [*head, *compared.blocks(report)])
    environment = Environment(
        loader=PackageLoader("misjudge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        wording=wording,
        grid=grid,
        tables=_tables,
        proof=Markup(document.as_markup([*proof.blocks(report), *trained.blocks(report)])),
        headline=_headline,
        metric_of=metric_of,
        plot_of=_plot,
        by_probe=_by_probe,
        confusion_of=_confusion,
        pretty=lambda value: json.dumps(value, indent=2, ensure_ascii=False, default=str),
    )
    return environment.get_template("report.html").render(report=report)
