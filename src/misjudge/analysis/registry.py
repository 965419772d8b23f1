"""The analyses of recorded verdicts and their metrics, besides those of an audit's probes."""

from misjudge.analysis import rates, replacement_probe
from misjudge.analysis.recorded_probes import PANEL, POSITION, RATERS

ANALYSES = {probe.name: probe for probe in (RATERS, PANEL, replacement_probe.PROBE, rates.PROBE)}
METRICS = {probe.name: probe.metrics for probe in (*ANALYSES.values(), POSITION)}
