"""Numbers and estimates as text."""

from collections.abc import Sequence

from misjudge.analysis.changes import Change
from misjudge.analysis.findings import metric_of
from misjudge.analysis.study import Difference, Gap, StudyEntry
from misjudge.core import Finding
from misjudge.core.text import listing

ABSENT = "–"
Figure = Finding | Change | StudyEntry


def in_unit(value: float | None, unit: str) -> str:
    """`unit` is that of a Metric, or "difference" for a number with its sign."""
    if value is None:
        return ABSENT
    if unit not in ("percent", "points"):
        rounded = round(value, 2) + 0
        return format(rounded, "+.2f" if unit == "difference" and rounded else ".2f")
    # Near the ends a decimal is kept, so that 0% and 100% mean none and all.
    digits = 1 if 0 < abs(value) < 0.0995 or 0.99 < abs(value) < 1 else 0
    if unit == "points":
        text = f"{100 * value:+.{digits}f}".replace("100.0", "100")
        return text if abs(value) >= 0.0005 else "0"
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.{digits}%}"


def interval(low: float | None, high: float | None, unit: str) -> str:
    return f"{in_unit(low, unit)} to {in_unit(high, unit)}"


def _unit(figure: Figure) -> str:
    unit = metric_of(figure).unit
    if isinstance(figure, Change | Difference | Gap):
        return "points" if unit in ("percent", "points") else "difference"
    return unit


def number(value: float | None, figure: Figure) -> str:
    """A value in the figure's unit."""
    return in_unit(value, _unit(figure))


def value_text(figure: Figure) -> str:
    is_points = _unit(figure) == "points" and figure.value is not None
    return number(figure.value, figure) + (" points" if is_points else "")


def interval_text(figure: Figure) -> str:
    return "" if figure.value is None else interval(figure.low, figure.high, _unit(figure))


def estimate_text(figure: Figure) -> str:
    """As in "+12 points (+4 to +20)"."""
    return f"{value_text(figure)} ({interval_text(figure)})"


def short_estimate(figure: Figure) -> str:
    """As in "88% (80 to 93), 2 missing"."""
    text = f"{number(figure.value, figure)} ({interval_text(figure).replace('%', '')})"
    missing = figure.missing if isinstance(figure, Finding) else 0
    return f"{text}, {missing:,} missing" if missing else text


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and 5 more"."""
    more = len(names) - most + 1
    return listing([*names[: most - 1], f"{more} more"] if more > 1 else names)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else f"${amount:.4f}"
