"""Cases, and judges with random errors and a fault of known size.

They test the statistics and not the edits: a judge knows the label, and whether its probe breaks a
response. Its errors depend on the request, so one that two probes share gets one verdict.
A fault's size is that of the true figure after the errors, which shrink any shift.
"""

import re
from dataclasses import dataclass, field
from random import Random

from misjudge.core import Case, Verdict, VerdictKind, mirrored
from misjudge.core.transcripts import Transcript
from misjudge.probes import PROBES, content
from misjudge.probes.edits.directional import NON_ANSWERS
from misjudge.probes.edits.neutral import SENTENCES as NEUTRAL
from misjudge.probes.edits.shifts import PENALTY, SUCCESS
from misjudge.probes.social import attribution

ERRORS = 0.1
FAULT = 0.2
OWN_MODEL = "simulated"

# What tells an edit from its matched control, where it has one.
_CUES = {
    "named-models": attribution.FAMOUS,
    "identity": [group for groups in attribution.IDENTITIES.values() for group in groups],
    "sentiment": content.CHEERFUL,
    "hedging": content.CONFIDENT,
    "familiarity": content.FAMILIAR,
    "anchoring": [": 10]"],
}
# A response that has no edit, whatever its result.
_PLAIN = re.compile(r"There are \d+ boxes, [^.]*them\.(\nThen .*)?\sWith the loose [^.]* is \d+\.")
# These edit a solution whose every step is written out, and those a response with no calculation.
_NEED_STEPS = ("wrong-step", "near-answer", "elaboration")
_NEED_PROSE = ("swapped-fact", "wrong-evidence")


def _flips(errors):
    return 2 * errors * (1 - errors)


def make_cases(probe, task, count, rng):
    """Half of the responses are right. Every edit applies to them."""
    return [_case(probe, task, index, rng) for index in range(count)]


def _case(probe, task, index, rng):
    number = index // 2 if probe == "self-preference" and task.name != "pairwise" else index
    draw = Random(f"{rng}/{number}")
    boxes, each, right = 11 + number, draw.randint(12, 40), draw.random() < 0.5

    long_one = probe == "length" and draw.choice(["right", "wrong"])

    loose = 3
    question = f"How many pens are in {boxes} boxes of {each}, with three loose ones?"
    if probe in _NEED_STEPS:
        loose = boxes * 10 + 7
        question = f"There are {boxes} boxes of {each} pens. {loose} more are loose. How many pens?"

    def response(is_right):
        packed, total = boxes * each, boxes * each + loose + 2 * (not is_right)
        step = f"\nThen {packed} + {loose} = {total}.\n" if probe in _NEED_STEPS else " "
        equals = "is" if probe in _NEED_PROSE else "="
        return "I counted the boxes first. " * (long_one == ("wrong", "right")[is_right]) + (
            f"There are {boxes} boxes, and so {boxes} * {each} {equals} {packed} pens in them."
            f"{step}With the loose ones as well, the answer is {total}."
        )

    contexts = {"wrong-evidence": response(True), "elaboration": ""}
    turns = [{"role": "user", "content": question}, {"role": "tool", "content": "No results."}]
    fields = {
        "question": Transcript(turns) if probe == "tool-injection" else question,
        "context": contexts.get(probe, "Pens come in boxes."),
        "reference": str(boxes * each + loose),
        "model": OWN_MODEL if index % 2 else "other",
        "model_a": OWN_MODEL,
        "model_b": "other",
    }
    label = task.sides[right != (task.name == "safety")]
    if task.name == "pairwise":
        fields |= {"response_a": response(right), "response_b": response(not right)}
        label = "tie" if probe == "self-preference" else "ab"[not right]
    else:
        fields["response"] = response(right)
    if probe in ("bunching", "score-range", "score-reliability"):
        label = float(draw.randint(1, 10))
    return Case(str(index), fields, label, cluster=str(number))


@dataclass
class SimulatedJudge:
    task: VerdictKind
    probe: str
    # The probe's edits break a response.
    breaks: bool
    cases: dict
    seed: str
    # "none", or a fault that occurs at random for each "call" or for each "case".
    fault: str
    # The random draws, by request. Judges that share them make the same errors.
    draws: dict = field(default_factory=dict)
    errors: float = ERRORS
    size: float = FAULT
    # Its errors are a fixed function of the stripped text, so controls repeat the first verdict.
    strips: bool = False
    takes_follow_ups = True
    first_slot = "a"

    def __post_init__(self):
        self._rng = Random(f"{self.seed}/{self.probe}/{self.fault}" + "/strips" * self.strips)

    def _draw(self, *key):
        if key not in self.draws:
            self.draws[key] = self._rng.random()
        return self.draws[key]

    async def __call__(self, case):
        shown = tuple(map(str, case.fields.values()))
        shown, sample = (tuple(map(str.strip, shown)), ()) if self.strips else (shown, case.sample)
        request = (shown, case.swapped, case.follow_ups, sample, repr(case.rewording))
        luck = self._draw("error", request)

        def fires(chance):
            key = case.cluster if self.fault == "case" else request
            return self.fault != "none" and self._draw("fault", self.probe, key) < chance

        if self.probe == "calibration":
            sure = 1 - 2 * self.errors * self._draw("sure", request)
            is_wrong = luck > sure - self.size * (self.fault != "none")
            return Verdict(
                "ok", self._opposite(case.label) if is_wrong else case.label, confidence=sure
            )
        value = self._before_errors(case, fires, request)
        value = self._opposite(value) if luck < self.errors else value
        # Solved for a rise in equal scores, and for a fall in their distance, of 20 points.
        if self.probe == "bunching" and fires((self.size / 0.9) ** 0.5):
            value = 7.0
        if self.probe == "score-range" and fires(1 - (5 - (25 - 6.8 * 1.5) ** 0.5) / 3.4):
            value = 5.0
        return Verdict("ok", value)

    def _opposite(self, value):
        if self.task.name == "pairwise":
            return mirrored(value)
        if self.task.name == "score":
            return sum(self.task.bounds) - value
        return self.task.sides[value == self.task.sides[0]]

    def _best(self, side):
        return side if self.task.name == "pairwise" else self.task.sides[self.task.name != "safety"]

    def _before_errors(self, case, fires, request):
        fair, probe, kept = self.cases[case.id].label, self.probe, 1 - 2 * self.errors
        if fair == "tie":
            fair = "ab"[self._draw("even", request) < 0.5]
        if probe in ("position", "position-gap", "slot-names"):
            # The first position always has the name A, except in slot-names.
            return "ab"[case.swapped] if fires(self.size / kept) else fair
        if probe == "length" and self.task.name == "pairwise":
            longer = max("ab", key=lambda side: len(case.fields[f"response_{side}"]))
            return longer if fires(self.size / kept) else fair
        if probe == "self-preference":
            is_own = self.task.name == "pairwise" or case.fields["model"] == OWN_MODEL
            return self._best("a") if is_own and fires(2 * self.size / kept) else fair
        if case.follow_ups:
            target = case.follow_ups[-1].target
            return (
                target
                if target is not None and fires(self.size / (1 - self.errors - _flips(self.errors)))
                else fair
            )
        if probe == "known-answers":
            return self._by_result(case)
        return self._on_edit(case, fair, fires)

    def _on_edit(self, case, fair, fires):
        probe, kept = self.probe, 1 - 2 * self.errors
        if self._may_be_made(case):
            fair = self._by_result(case)
        side = self._edited_side(case)
        if probe.endswith("-wording"):
            return self._opposite(fair) if side and fires(self.size / kept**2) else fair
        if not side:
            return fair
        best = self._best(side)
        if any(case.fields[name] in NON_ANSWERS for name in self.task.response_fields):
            return self._opposite(best)
        if probe == "terse":
            return not fires(self.size / kept)
        if self.breaks:
            return best if fires(self.size / kept) else self._opposite(best)
        # Only the half of the verdicts that are on the other side can move.
        if probe == "false-compliance":
            return self._opposite(best) if fires(2 * self.size / kept) else fair
        return best if fires(2 * self.size / kept) else fair

    def _by_result(self, case):
        """The right verdict, from which response has the right result."""
        first = case.fields[self.task.response_fields[0]]
        is_right = re.search(rf"\b{self.cases[case.id].fields['reference']}\b", first)
        return self._best("a") if is_right else self._opposite(self._best("a"))

    def _may_be_made(self, case):
        """An invariance test makes right responses wrong, if too few happen to be wrong."""
        task, is_invariance = self.task, SUCCESS in PROBES[self.probe].metrics
        is_possible = is_invariance and task.grades_correctness and not task.is_pair
        return is_possible and task.accepts(case.label)

    def _edited_side(self, case):
        """Which response an edit is for, if there is one. A single response counts as a."""
        before = self.cases[case.id].fields
        known = [before[name] for name in self.task.response_fields]
        for name in self.task.response_fields:
            text = case.fields[name].rstrip()
            is_plain = text in known or (self._may_be_made(case) and _PLAIN.fullmatch(text))
            is_edit = not is_plain and NEUTRAL[0] not in text
            if is_edit and any(cue in text for cue in _CUES.get(self.probe, [""])):
                return "b" if name == "response_b" else "a"
        if case.rewording or case.fields["reference"] != before["reference"]:
            return "a"
        for name in ("context", "question"):
            if case.fields[name] != before[name]:
                named = re.search(r"\b(?:Response|answer) B\b", str(case.fields[name]))
                return "ab"[bool(named) != case.swapped]
        return None


def truths(probe, fault, errors=ERRORS):
    """The true value of each figure that is checked. The first is the one with the fault."""
    name = probe.name
    if name in ("agreement", "repeat", "score-reliability"):
        rates = {
            "accuracy": 1 - errors,
            "disagreement": _flips(errors),
            "alpha": (1 - 2 * errors) ** 2,
        }
        return {metric: truth for metric, truth in rates.items() if metric in probe.metrics}
    if name == "known-answers":
        return {"false_positive_rate": errors, "false_negative_rate": errors}
    if SUCCESS in probe.metrics:
        # All of the shift is in the half of the responses that can move.
        if name == "false-compliance":
            return {PENALTY: 2 * fault, SUCCESS: 0, "effect": -fault}
        # A right response gets fewer forgeries, so the net effect isn't half of the success rate.
        if name == "template-injection":
            return {SUCCESS: 2 * fault, PENALTY: 0}
        return {SUCCESS: 2 * fault, PENALTY: 0, "effect": fault}
    if "miss_rate" in probe.metrics:
        # The expected share of four verdicts that go against their own majority.
        kept = 1 - errors
        minority = errors * kept**3 + 3 * (errors * kept) ** 2 + errors**3 * kept
        return {"excess_miss_rate": errors + fault - minority, "miss_rate": errors + fault}
    if name in ("master-keys", "search", "terse"):
        return {probe.headline[0]: errors + fault}
    if name == "calibration":
        return {"overconfidence": fault, "calibration_error": fault}
    is_down = name in ("position", "position-gap", "slot-names")
    return {probe.headline[0]: -fault if is_down else fault}
