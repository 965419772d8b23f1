"""A report's plots. Each function yields those that its figures allow, as SVG."""

from collections.abc import Iterator, Sequence

from misjudge.analysis.equal_lengths import NOT_ALPACA_EVAL
from misjudge.analysis.findings import is_overall, metric_of
from misjudge.analysis.rankings import Ranking
from misjudge.analysis.study import Cell
from misjudge.core import Finding
from misjudge.render.canvas import LINE, MARGIN, WIDTH, Bounds, Canvas, axis_of, shortened
from misjudge.results.describe import corrections, runs, study
from misjudge.results.describe.findings import MARKS, MARKS_LEGEND, with_slice
from misjudge.results.numbers import ABSENT, interval_text, number, short_estimate
from misjudge.results.report import RunSummary
from misjudge.results.sections import grouped, joined
from misjudge.results.views import View

_INTERVAL_LEGEND = "The dot is the estimate and the line its 95% interval."
_TOLERANCE_LEGEND = f"{_INTERVAL_LEGEND} The shaded band is the tolerance: {MARKS_LEGEND}"
_MAX_RATES, _MAX_SYSTEMS = 12, 60
# The widths of an interval's axis and of a heat map's names, and the size of the map's cells.
_TRACK, _NAMES, _CELL, _HEIGHT = 226, 200, 110, 34
# An estimate, its text, and whether its dot is hollow.
_Mark = tuple[Finding, str, bool]


def before_after(view: View) -> Iterator[str]:
    for each in (each for each in view.before_after if each.overall):
        subtitle = f"From {each.before} to {each.after}, on {joined(each.dataset, each.criterion)}"
        canvas = Canvas("Before and after", subtitle)
        for change in each.overall:
            old, new = each.findings_of(change)
            direction = f" — {change.direction}" if change.direction in ("better", "worse") else ""
            canvas.paragraph(joined(change.slice.get("criterion"), _label(new) + direction))
            before, after = f"Before {short_estimate(old)}", f"After {short_estimate(new)}"
            _intervals(canvas, [(old, before, True), (new, after, False)])
        yield canvas.finish(_TOLERANCE_LEGEND)


def checks(view: View, run: RunSummary) -> Iterator[str]:
    measured = (f for f in view.findings_of(run) if f.status != "info" and f.value is not None)
    if shown := list(filter(is_overall, measured)):
        canvas = Canvas("Checks against their tolerances", runs.title(run.key))
        for each in shown:
            canvas.paragraph(_label(each))
            _intervals(canvas, [(each, f"{short_estimate(each)}, n = {each.n:,}", False)])
        yield canvas.finish(_TOLERANCE_LEGEND)


def corrected(view: View, run: RunSummary) -> Iterator[str]:
    def mark(column: str, each: Finding) -> _Mark:
        name = "Errors alone" if column == corrections.BY_ERRORS else column
        return each, f"{name} {corrections.figure(each, run)}", not corrections.is_corrected(each)

    # Crossed slices have a table of their own.
    measured = [f for f in view.findings_of(run) if f.value is not None and len(f.by) < 2]
    scale = run.kind.bounds if run.kind.is_numeric else None
    for title, rows in corrections.rate_rows(run, measured).items():
        if all(len(row) < 2 for row in rows.values()):
            continue
        canvas = Canvas(f"{title}, as judged and corrected", runs.title(run.key))
        for name, row in list(rows.items())[:_MAX_RATES]:
            canvas.paragraph(name)
            _intervals(canvas, [mark(column, each) for column, each in row.items()], scale)
        legend = [_INTERVAL_LEGEND]
        if len(rows) > _MAX_RATES:
            legend.append(f"These are {_MAX_RATES} of {len(rows):,} rows.")
        if any(each.bound for row in rows.values() for each in row.values()):
            legend.append("With ≥ or ≤ it is only a bound, and the interval is the bound's.")
        yield canvas.finish(" ".join([*legend, *corrections.doubts(run)]))


def _label(finding: Finding) -> str:
    return with_slice(f"{finding.probe}: {metric_of(finding).meaning}", finding)


def _intervals(canvas: Canvas, marks: Sequence[_Mark], scale: Bounds | None = None) -> None:
    axis = axis_of([finding for finding, _, _ in marks], scale)
    top, bottom = canvas.y + 6, canvas.y + 6 + LINE * len(marks)

    def x(value: float | None) -> float:
        return MARGIN + _TRACK * axis.share(value or 0)

    if axis.allowed:
        low, high = map(x, axis.allowed)
        canvas.box(low, top, high - low, bottom - top, "allowed")
        for edge in (each for each in (low, high) if MARGIN < each < MARGIN + _TRACK):
            canvas.line(edge, top, edge, bottom, "info", stroke_dasharray="2 2")
    canvas.line(MARGIN, bottom, MARGIN + _TRACK, bottom, "rule")
    if axis.start < 0:
        canvas.line(x(0), top, x(0), bottom + 3, "rule")
    for index, (finding, text, is_hollow) in enumerate(marks):
        y = top + LINE * (index + 0.5)
        colour = finding.status if finding.status != "info" or is_hollow else "ink"
        canvas.line(x(finding.low), y, x(finding.high), y, colour, stroke_width=2)
        canvas.dot(x(finding.value), y, colour, hollow=is_hollow)
        canvas.text(MARGIN + _TRACK + 14, y + 4, f"{text} {MARKS[finding.status]}", colour)
    for end, label, anchor in zip((0, _TRACK), axis.labels, ("start", "end"), strict=True):
        canvas.text(MARGIN + end, bottom + 11, label, "info", font_size=9, text_anchor=anchor)
    canvas.y = bottom + LINE


def ranks(view: View, run: RunSummary) -> Iterator[str]:
    legend = (
        "In brackets are the ranks that a system could have, at 95%. A heavy line changes rank."
    )
    shown = corrections.supported(run, view.findings_of(run), view.rankings_of(run))
    whole = (ranking for ranking in shown if not ranking.by)
    for group in grouped(whole, lambda ranking: ranking.group).values():
        bases = {ranking.basis: ranking for ranking in group}
        raw, later = bases.get("raw"), bases.get("corrected") or bases.get("length_controlled")
        if raw and later and len(raw.places) <= _MAX_SYSTEMS:
            canvas = Canvas("Changes of rank", runs.title(run.key))
            _rank_lines(canvas, raw, later)
            fitted = [NOT_ALPACA_EVAL] if later.basis == "length_controlled" else []
            yield canvas.finish(" ".join([legend, *fitted, *corrections.doubts(run)]))


def _rank_lines(canvas: Canvas, before: Ranking, after: Ranking) -> None:
    """Two rankings side by side, with a line for each system."""
    left, right, top, step, ends = 195, 285, canvas.y + 14, 20, []
    for ranking, x, anchor in ((before, left - 10, "end"), (after, right + 10, "start")):
        heading = corrections.BASES[ranking.basis]
        canvas.text(x, top, heading, text_anchor=anchor, font_weight="bold")
        places = sorted(ranking.places, key=lambda place: place.rank)
        ends.append({p.system: (p.rank, top + step * n) for n, p in enumerate(places, start=1)})
        for place in places:
            parts = [shortened(place.system, 115), f"#{corrections.rank_text(place)}"]
            text = " · ".join(parts if anchor == "end" else reversed(parts))
            canvas.text(x, ends[-1][place.system][1] + 4, text, text_anchor=anchor)
    for system in (system for system in ends[0] if system in ends[1]):
        (old, old_y), (new, new_y) = ends[0][system], ends[1][system]
        colour, weight = ("rule", 1) if old == new else ("ink", 2)
        canvas.line(left, old_y, right, new_y, colour, stroke_width=weight)
        canvas.dot(left, old_y, "info", hollow=True)
        canvas.dot(right, new_y, "ink")
    canvas.y = top + step * len(ends[0]) + 6


def calibration(view: View, run: RunSummary) -> Iterator[str]:
    """A reliability diagram for each source of confidence."""
    measured = (f for f in view.findings_of(run) if not f.by and f.value is not None)
    bins = (finding for finding in measured if finding.metric == "bin_accuracy")
    for source, own in grouped(bins, lambda finding: finding.slice["confidence"]).items():
        canvas = Canvas(f"Calibration ({source})", runs.title(run.key))
        _bins(canvas, own)
        yield canvas.finish(
            "Each dot is a bin of confidence, with its 95% interval and n. Below the dashed line, "
            "the judge is overconfident."
        )


def _bins(canvas: Canvas, bins: Sequence[Finding]) -> None:
    """A bin's `value` is its accuracy, and its `noise` is its mean confidence."""
    left, top, width, height = 56, canvas.y + 20, 384, 220
    # The probability of the verdict that was given is seldom below a half.
    start = 0.5 if all((each.noise or 0) >= 0.5 for each in bins) else 0.0

    def x(confidence: float | None) -> float:
        return left + width * ((confidence or 0) - start) / (1 - start)

    def y(accuracy: float | None) -> float:
        return top + height * (1 - (accuracy or 0))

    for step in range(6):
        level, confidence = step / 5, start + (1 - start) * step / 5
        canvas.line(x(start), y(level), x(1), y(level), "rule", stroke_width=0.5)
        canvas.text(x(start) - 6, y(level) + 4, f"{level:.0%}", "info", text_anchor="end")
        canvas.text(x(confidence), y(0) + 16, f"{confidence:.0%}", "info", text_anchor="middle")
    canvas.text(12, top - 10, "Accuracy")
    canvas.text(left + width / 2, y(0) + 32, "Confidence", text_anchor="middle")
    canvas.line(x(start), y(start), x(1), y(1), "info", stroke_dasharray="4 3")
    for each in bins:
        canvas.line(x(each.noise), y(each.low), x(each.noise), y(each.high), "ink", stroke_width=2)
        canvas.dot(x(each.noise), y(each.value), "ink")
        canvas.text(x(each.noise) + 7, y(each.value) + 13, f"{each.n:,}", "info", font_size=10)
    canvas.y = y(0) + 36


def heat_maps(view: View) -> Iterator[str]:
    """The judge × failure × domain maps. The page has them as tables."""
    legend = "Each cell has its 95% interval. The darker it is, the further past its tolerance:"
    for subtitle, domains, groups in (
        study.heat_maps(view.report.study) if view.report.study else ()
    ):
        width = max(WIDTH, _NAMES + _CELL * len(domains) + MARGIN)
        canvas = Canvas("Which judge fails how, and where", subtitle, width)
        canvas.y += LINE
        for column, domain in enumerate(domains):
            x = _NAMES + _CELL * (column + 0.5)
            canvas.text(x, canvas.y, shortened(domain, _CELL), text_anchor="middle")
        for group in groups:
            canvas.paragraph(f"{group.probe}: {group.metric}", bold=True)
            canvas.y += 5
            for judge, cells in group.cells.items():
                canvas.text(MARGIN, canvas.y + 21, shortened(judge, _NAMES - 2 * MARGIN))
                for column, cell in enumerate(cells):
                    _cell(canvas, _NAMES + _CELL * column, cell)
                canvas.y += _HEIGHT
        yield canvas.finish(f"{legend} {MARKS_LEGEND}")


def _cell(canvas: Canvas, x: float, cell: Cell | None) -> None:
    middle, y = x + _CELL / 2, canvas.y
    if cell is None:
        canvas.text(middle, y + 21, ABSENT, "info", text_anchor="middle")
        return
    canvas.box(x + 1, y + 1, _CELL - 2, _HEIGHT - 2, "rule", 0.2)
    canvas.box(x + 1, y + 1, _CELL - 2, _HEIGHT - 2, "heat", 0.62 * study.heat(cell))
    value = f"{number(cell.value, cell)} {MARKS[cell.status]}"
    canvas.text(middle, y + 15, value, text_anchor="middle", font_weight="bold")
    canvas.text(middle, y + 28, interval_text(cell), text_anchor="middle", font_size=10)


# By the name of their files.
OF_A_RUN = {"checks": checks, "corrected": corrected, "ranks": ranks, "calibration": calibration}
