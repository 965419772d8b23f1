"""Keeps a probe that stopped early from hiding a regression.

The grosser a new fault, the sooner its probe stops, and the fewer cases are left to pair.
"""

from collections.abc import Sequence
from dataclasses import replace

from misjudge.analysis.changes import Change, Move
from misjudge.analysis.findings import is_overall
from misjudge.commands.compare.pairing import Remarks, RunTrials
from misjudge.core import Finding
from misjudge.core.text import listing
from misjudge.probes.base import EFFECT_TOLERANCE
from misjudge.results.comparison import Matchup


def with_own_statuses(
    matchup: Matchup, moves: Sequence[Move], old: RunTrials, new: RunTrials, remarks: Remarks
) -> Matchup:
    """A pass in one audit and a fail in the other is a change.

    Any other new failure, or a loss of more than five points, is a gap unless it is significant.
    """
    stopped = {*old.section.settled, *new.section.settled}

    def decided(change: Change, move: Move) -> Change:
        if change.probe not in stopped or change.direction != "unclear":
            return change
        before, after = _own(change, old), _own(change, new)
        if not (before and after) or before.tolerance != after.tolerance:
            return change
        if (before.status, after.status) == ("pass", "fail") and move.gain < 0:
            return replace(change, direction="worse")
        if (before.status, after.status) == ("fail", "pass") and move.gain > 0:
            return replace(change, direction="better")
        return change

    changes = list(map(decided, matchup.changes, moves))
    worse = {change.probe for change in changes if change.direction == "worse"}
    suspect = (_failed(new) - _failed(old)) & {*old.section.probes}
    gated = (move for move in moves if move.before.rule and is_overall(move.before.finding))
    suspect |= {move.before.finding.probe for move in gated if move.gain < -EFFECT_TOLERANCE}
    if unseen := (suspect & stopped) - worse:
        names = {"judge": matchup.after, "first": matchup.before, "dataset": matchup.dataset}
        remarks.gap("worse_but_stopped", probes=listing(sorted(unseen)), **names)
    return replace(matchup, changes=changes)


def _own(change: Change, audit: RunTrials) -> Finding | None:
    key = change.probe, change.metric, change.slice
    whole = (finding for finding in audit.findings if not finding.by)
    return next((f for f in whole if (f.probe, f.metric, f.slice) == key), None)


def _failed(audit: RunTrials) -> set[str]:
    return {finding.probe for finding in audit.findings if finding.status == "fail"}
