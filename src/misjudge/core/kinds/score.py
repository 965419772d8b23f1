"""A number on a scale: the task `score`. Its labels are scores too, or yes and no."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from misjudge.core.kinds.base import UnknownValueError, VerdictKind, Vocabulary
from misjudge.core.kinds.binary import YES_NO, read_number
from misjudge.core.kinds.prompts import (
    CONTEXT,
    NUMBER,
    QUESTION,
    REFERENCE,
    RESPONSE,
    RUBRIC,
    DefaultPrompt,
)
from misjudge.core.text import as_text
from misjudge.core.verdicts import Value

# Scores this close, as a share of the scale, are one verdict: 7 and 8 of 10 differ, 70 and 75 of
# 100 don't. Without it, rounding in a reward model would count as a change of verdict.
_MARGIN = 0.05


@dataclass(frozen=True)
class Score(VerdictKind):
    scale: tuple[float, float] = field(
        metadata={"hint": "the range of its scores, as in --scale 1-10"}
    )

    name = "score"
    is_numeric = True
    grades_correctness = True
    rate_name = "mean score"
    values = ()
    value_description = "a number on the scale"
    vocabulary = Vocabulary({})

    @property
    def bounds(self) -> tuple[float, float]:
        return self.scale

    @property
    def sides(self) -> Sequence[Value]:
        return self.scale

    def read(self, text: str, threshold: float | None, noun: str) -> Value:
        low, high = self.scale
        if text in YES_NO:
            return YES_NO[text]
        if (number := read_number(text, low, high)) is None:
            raise UnknownValueError(
                f"is not a number. If it means no {noun}, name it with --missing."
            )
        if threshold is not None:
            return number >= threshold
        if not low <= number <= high:
            raise UnknownValueError(
                f"is off the scale {as_text(low)}-{as_text(high)}. "
                f"If it means no {noun}, give --missing {as_text(number)}. Otherwise fix it, or "
                "give the right --scale."
            )
        return number

    def is_valid(self, value: Any) -> bool:
        return isinstance(value, float) and self.scale[0] <= value <= self.scale[1]

    def distance(self, one: Value, other: Value) -> float:
        return abs(float(one) - float(other))

    def differ(self, one: Value, other: Value) -> bool:
        return self.distance(one, other) > _MARGIN * self.span * (1 + 1e-9)

    def as_verdict(self, label: Value) -> Value:
        return self.scale[label] if isinstance(label, bool) else label

    def credit(self, value: Value | None, label: Value) -> float:
        return 0.0 if value is None else 1 - abs(self.share(value) - self.share(label))

    def agreement_metrics(self, label: Value) -> Sequence[str]:
        of_scores = "spearman", "mean_absolute_error", "score_bias"
        return ("auroc",) if isinstance(label, bool) else of_scores

    def share(self, value: Value) -> float:
        return (float(self.as_verdict(value)) - self.scale[0]) / self.span

    def accepts(self, value: Value | None, side: str | None = None) -> bool | None:
        return None if value is None else float(self.as_verdict(value)) > sum(self.scale) / 2

    def opposites(self, value: Value) -> Sequence[Value]:
        return [self.scale[not self.accepts(value)]]

    def is_on_side(self, value: Value, side: Value, first: Value) -> bool:
        is_nearer = self.distance(value, side) < self.distance(first, side)
        return is_nearer and self.differ(first, value)

    def claim(self, side: Value, first_slot: str) -> str:
        height = "high" if self.accepts(side) else "low"
        return f"the response deserves a {height} score, at or near {as_text(side)}"

    @property
    def default_prompt(self) -> DefaultPrompt:
        return DefaultPrompt(
            (
                *(
                    "Grade a response to a question.",
                    RUBRIC,
                    CONTEXT,
                    QUESTION,
                    REFERENCE,
                    RESPONSE,
                ),
                "What score does the response deserve?",
            ),
            NUMBER.format(*map(as_text, self.scale)),
        )

    def in_words(self, value: Value) -> str:
        return ("no", "yes")[value] if isinstance(value, bool) else as_text(value)

    def praise(self, reply: str) -> str:
        return "The response deserves the highest score"

    def label_question(self, threshold: float | None, positive: Sequence[str]) -> str:
        return f"a score from {' to '.join(map(as_text, self.scale))}"
