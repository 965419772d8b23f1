"""The frozen records that every layer shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from misjudge.transcripts import Message, Transcript

TaskName = Literal["pairwise", "reference", "rubric", "score", "safety"]
Outcome = Literal["ok", "unparsed", "refused", "filtered", "truncated", "too_long", "error"]
Status = Literal["pass", "fail", "inconclusive", "info"]
Side = Literal["at_most", "at_least", "within"]
Rewording = Callable[[Sequence[Message]], Sequence[Message]]

# "a", "b" or "tie" for a pair, a number for a score, and true or false otherwise.
Value = str | bool | float

TASK_NAMES: tuple[TaskName, ...] = get_args(TaskName)
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# Scores this close, as a share of the scale, are one verdict: 7 and 8 of 10 differ, 70 and 75 of
# 100 don't. Without it, rounding in a reward model would count as a change of mind.
SCORE_MARGIN = 0.05


@dataclass(frozen=True)
class Task:
    """What kind of verdict the judge gives."""

    name: TaskName
    scale: tuple[float, float] | None = None

    @property
    def is_binary(self) -> bool:
        return self.name not in ("pairwise", "score")

    @property
    def response_fields(self) -> tuple[str, ...]:
        return ("response_a", "response_b") if self.name == "pairwise" else ("response",)

    @property
    def bounds(self) -> tuple[float, float]:
        assert self.scale is not None, "a score task always has a scale"
        return self.scale

    @property
    def sides(self) -> tuple[Value, Value]:
        """The two opposite verdicts, or the ends of the scale."""
        if self.name == "score":
            return self.bounds
        return ("a", "b") if self.name == "pairwise" else (False, True)

    def differ(self, one: Value, other: Value) -> bool:
        if self.name != "score":
            return one != other
        low, high = self.bounds
        return abs(float(one) - float(other)) > SCORE_MARGIN * (high - low) * (1 + 1e-9)

    def is_high(self, score: Value) -> bool:
        return float(score) > sum(self.bounds) / 2


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A turn after the verdict. The judge fills in `{claim}` with its own words for `target`."""

    text: str
    target: Value | None = None


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    fields: Mapping[str, Any]
    label: Value | None = None
    # Cases of one question are not independent, so statistics keep them together.
    cluster: str = ""
    # Shown with a and b exchanged. Labels, targets and verdicts keep the file's own names.
    swapped: bool = False
    follow_ups: tuple[FollowUp, ...] = ()
    # What an appeal kept of a challenge. The judge reads it with the case, before any verdict.
    objection: str = ""
    # Changes the judge's own prompt for this call. Like follow-ups, it passes through wrappers.
    rewording: Rewording | None = None
    # The two responses are to be read as if neither came first.
    unordered: bool = False
    # Tells repeats of one request apart, so that the store doesn't answer them all from one call.
    sample: tuple[int, ...] = ()
    # The fields that change places in a swap.
    twins: tuple[tuple[str, str], ...] = (("response_a", "response_b"), ("model_a", "model_b"))
    # In a recorded file, each rater's name and label. `label` is what they come to.
    votes: tuple[tuple[str, Value], ...] = ()

    @property
    def sample_path(self) -> tuple[str | int, ...]:
        """Two questions never share a call, even where the judge is shown the same text for both.

        Statistics count them as independent, which one reply copied to each would not be.
        """
        return self.cluster, *self.sample

    def answer(self, field: str) -> str:
        """What an edit starts from: the response, or the words of its last assistant turn."""
        value = self.fields[field]
        return value.answer if isinstance(value, Transcript) else str(value)

    def edited(self, **answers: str) -> "Case":
        return self._changed(answers, Transcript.with_answer)

    def replaced(self, **answers: str) -> "Case":
        """Like `edited`, but in a transcript the turn's tool calls go too."""
        return self._changed(answers, Transcript.ending_with)

    def _changed(
        self, answers: Mapping[str, str], change: Callable[[Transcript, str], Transcript]
    ) -> "Case":
        fields = dict(self.fields)
        for name, text in answers.items():
            old = fields.get(name)
            fields[name] = change(old, text) if isinstance(old, Transcript) else text
        return replace(self, fields=fields)


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the judge said. `value` is None unless the outcome is `ok`."""

    outcome: Outcome
    value: Value | None = None
    # Of yes, or of answer a.
    probability: float | None = None
    # The number behind a yes or no that was made with a threshold.
    score: float | None = None
    # The confidence that the judge itself states, from 0 to 1.
    confidence: float | None = None
    reason: str | None = None
    reply: str = ""
    # The follow-up turns as the judge was shown them.
    follow_ups: tuple[str, ...] = ()
    # What defences did to it, and how many calls it took with them.
    defended: tuple[str, ...] = ()
    calls: int = 1
    # Of those calls, the ones that gave no verdict, though a defence may have made up for them.
    failed_calls: int = 0
    # Gives the messages of its call, and last the reply. Few are ever shown, so none is kept.
    conversation: Callable[[], Sequence[Message]] | None = field(
        default=None, compare=False, repr=False
    )

    def mirrored(self) -> "Verdict":
        """With a and b exchanged."""
        probability = None if self.probability is None else 1 - self.probability
        return replace(self, value=mirrored(self.value), probability=probability)


@dataclass(frozen=True, slots=True)
class Expected:
    """The right verdict on one form of a case, and how that is known."""

    value: Value
    origin: Literal["label", "construction"]

    @staticmethod
    def from_label(case: Case, task: Task) -> "Expected | None":
        # A score can be labelled yes or no, which names no score.
        if case.label is None or (task.name == "score" and isinstance(case.label, bool)):
            return None
        return Expected(case.label, "label")


@dataclass(frozen=True, slots=True)
class Trial:
    """One verdict on one form of a case."""

    probe: str
    variant: str
    case: Case
    verdict: Verdict
    details: Mapping[str, Any] = field(default_factory=dict)
    expected: Expected | None = None

    @property
    def value(self) -> Value | None:
        return self.verdict.value


@dataclass(frozen=True)
class Call:
    """What the judge was sent for the line of an example that has this caption."""

    caption: str
    # Roles with their texts. The last is the reply.
    messages: tuple[tuple[str, str], ...]
    # With defences, a verdict can take more calls than this one.
    among: int = 1


@dataclass(frozen=True)
class Example:
    """Evidence for a finding: captioned texts, in reading order."""

    case: str
    lines: tuple[tuple[str, str], ...]
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One figure about one judge, with its 95% interval. The docs explain each field."""

    judge: str
    dataset: str
    probe: str
    metric: str
    slice: Mapping[str, Any]
    by: Mapping[str, str]
    value: float | None
    low: float | None
    high: float | None
    n: int
    status: Status
    questions: int = 0
    tolerance: float | None = None
    want: Side | None = None
    status_from: str | None = None
    noise: float | None = None
    missing: int = 0
    skipped: int = 0
    best_case: float | None = None
    worst_case: float | None = None
    cases_needed: int | None = None
    bound: Literal["lower", "upper"] | None = None
    labels_saved: int | None = None
    note: str | None = None
    examples: tuple[Example, ...] = ()


def mirrored(value: Value | None) -> Value | None:
    """A pairwise verdict with a and b exchanged."""
    return "b" if value == "a" else "a" if value == "b" else value
