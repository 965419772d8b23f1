"""The sequential test: decides which probes need no more cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from misjudge.analysis.findings import Evidence, Figure, find, is_overall, metric_of
from misjudge.core import Case
from misjudge.probes.presentation import length
from misjudge.probes.reliability import agreement
from misjudge.stats.estimate import ALPHA

# A failure must survive the correction for all the audit's findings, whose number is not yet known.
_LARGEST_FAMILY = 1000


def settled(evidence: Evidence, cases: Sequence[Case], tolerances: Mapping[str, float]) -> set[str]:
    """The names of the evidence's probes that can stop. `cases` are all those of the audit.

    Probes that make no calls of their own go on as long as any other does.
    """
    seen = [trial.case for trial in evidence.originals]
    if any(len(each.used.levels) < len(each.levels) for each in evidence.slices.values()):
        return set()
    checks = [f for f in find([evidence], tolerances) if f.rule and f.finding.status != "info"]
    checks = [f for f in checks if is_past_tolerance(f) or not metric_of(f.finding).is_screen]

    def of(probe: str) -> list[Figure]:
        return [check for check in checks if check.finding.probe == probe]

    done = {p.name for p in evidence.probes if of(p.name) and _are_settled(of(p.name))}
    # It has only screens, and the others wait for those only while they look bad.
    if done and length.PROBE in evidence.probes and not of(length.PROBE.name):
        done.add(length.PROBE.name)
    has_each_label = _label_kinds(seen) == _label_kinds(cases)
    # The check for missing verdicts is filed under agreement, even where the probe isn't run.
    if len(done) == len(evidence.probes) and has_each_label and _are_settled(of(agreement.NAME)):
        return done
    return {probe.name for probe in evidence.probes if probe.name in done and probe.calls}


def _label_kinds(cases: Sequence[Case]) -> set[object]:
    labels = (case.label for case in cases if case.label is not None)
    return {float if isinstance(label, float) else label for label in labels}


def _are_settled(checks: Sequence[Figure]) -> bool:
    """Whether the checks are decided overall, and in each of the user's slices.

    The probe's own slices, such as one key, are too many to wait for. But one that looks bad
    keeps a probe going that would otherwise pass.
    """
    whole, parts = list[Figure](), list[Figure]()
    for check in checks:
        (whole if is_overall(replace(check.finding, by={})) else parts).append(check)
    if not all(map(_is_sure, whole)):
        return False
    has_failed = any(check.finding.status == "fail" for check in whole if not check.finding.by)
    return has_failed or all(_is_sure(check) or not is_past_tolerance(check) for check in parts)


def _is_sure(figure: Figure) -> bool:
    """Whether its whole interval is on one side of the tolerance."""
    if figure.finding.status == "fail" and (check := figure.check):
        return check.rule.is_past(check.estimate) and check.is_real(ALPHA / _LARGEST_FAMILY)
    return figure.finding.status == "pass"


def is_past_tolerance(figure: Figure) -> bool:
    """Whether its point estimate is past the tolerance, however wide the interval is."""
    value = figure.finding.value
    return bool(figure.rule and value is not None and figure.rule.excess(value) > 0)
