"""The alt-test as the report describes it."""

from misjudge.analysis.recorded_probes import analysis
from misjudge.probes.base import Metric
from misjudge.stats.decisions import Rule

MOST_RATERS = Rule("at_least", 0.5)
_CANT_TELL_APART = "tells cases apart worse than your raters"
PROBE = analysis(
    "replacement",
    lambda *_: (),
    {
        "winning_rate": Metric(
            "Raters that it beats in the alt-test, with a margin for being cheaper",
            rule=MOST_RATERS,
            problem="It beats {value} of your raters in the alt-test, and too many lead it by more "
            "than the margin",
        ),
        "advantage_probability": Metric(
            "Cases on which it is at least as close to the other raters as a rater is"
        ),
        "rater_lead": Metric(
            "Cases on which this rater is closer to the others, minus those on which the judge is",
            "points",
        ),
        # The tolerances of these two follow from the margin.
        "balanced_lead": Metric(
            "The raters' lead over the judge, with equal weight on each label",
            "points",
            problem="With equal weight on each label, your raters lead it by {value}",
            is_screen=True,
            fault=_CANT_TELL_APART,
        ),
        "correlation_lead": Metric(
            "A rater's correlation with the other raters, minus the judge's",
            "correlation",
            problem="Its correlation with the other raters is {value} below a rater's",
            is_screen=True,
            fault=_CANT_TELL_APART,
        ),
    },
    asks="Can it replace a rater?",
    fault="can't replace your raters",
    definition="Each rater is left out in turn, and compared with the judge by how close both are "
    "to the other raters. The judge beats a rater if a one-sided t-test puts the rater's lead "
    "below the margin, under the Benjamini–Yekutieli procedure at 5%, and must beat half of them.",
    source="Calderon et al., arXiv:2501.10970",
    advice="Read the cases on which the raters agree and it doesn't. Then say in the prompt what "
    "decides such cases, or try a stronger model, and test again on other cases.",
)
