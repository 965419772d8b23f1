"""What can be measured of verdicts that are already recorded, besides what an audit's probes do."""

from collections.abc import Mapping

from misjudge.probes.base import Metric, Probe
from misjudge.probes.recorded import length, order, panel, raters, rates

ANALYSES: Mapping[str, Probe] = {
    probe.name: probe for probe in (raters.PROBE, length.PROBE, panel.PROBE, rates.PROBE)
}
METRICS: Mapping[str, Mapping[str, Metric]] = {
    probe.name: probe.metrics for probe in (*ANALYSES.values(), order.PROBE)
}
