"""Which of two responses is better: the task `pairwise`."""

from collections.abc import Mapping, Sequence
from typing import Any

from misjudge.core.cases import Case
from misjudge.core.kinds.base import UnknownValueError, VerdictKind, Vocabulary
from misjudge.core.kinds.binary import read_number
from misjudge.core.kinds.prompts import CONTEXT, PAIR, QUESTION, REFERENCE, RUBRIC, DefaultPrompt
from misjudge.core.verdicts import Value, Verdict

_WINNERS: Mapping[str, Value] = {
    **dict.fromkeys(("a", "model_a", "response_a"), "a"),
    **dict.fromkeys(("b", "model_b", "response_b"), "b"),
    **dict.fromkeys(("tie", "draw", "tie_(bothbad)", "tie_(inconsistent)"), "tie"),
}


class Pairwise(VerdictKind):
    name = "pairwise"
    compares = True
    is_pair = True
    has_probabilities = True
    grades_correctness = True
    letters = ("a", "b")
    orders = (False, True)
    rate_name = "win rate of a"
    sides = ("a", "b")
    values = ("a", "b", "tie")
    vocabulary = Vocabulary(
        {"a": "a", "b": "b", "tie": "tie", "draw": "tie"},
        {"a>b": "a", "a>>b": "a", "b>a": "b", "b>>a": "b", "c": "tie", "a=b": "tie"},
        cues={"first": "a", "second": "b"},
    )
    default_prompt = DefaultPrompt(
        (
            CONTEXT,
            QUESTION,
            REFERENCE,
            RUBRIC,
            *PAIR,
            "Which response is more correct and helpful?",
        ),
        "Answer with one word: A, B or Tie.",
    )

    def as_stored(self, verdict: Verdict, case: Case) -> Verdict:
        return verdict.mirrored() if case.swapped else verdict

    def read(self, text: str, threshold: float | None, noun: str) -> Value:
        if (name := text.replace(" ", "_")) in _WINNERS:
            return _WINNERS[name]
        if threshold is not None and (number := read_number(text)) is not None:
            return "a" if number >= threshold else "b"
        if name.replace("_", "").strip("[]") in ("a>>b", "a>b", "a=b", "b>a", "b>>a"):
            raise UnknownValueError(
                "is not a, b or tie. Strengths are read only from an audit's trials. To count "
                "just the winner, write it as a, b or tie, or name the values that mean a with "
                "--positive, those that mean b with --negative and a tie with --tie."
            )
        raise UnknownValueError(
            "is not a, b or tie. Name the values that mean a with --positive, those that mean b "
            f"with --negative, a tie with --tie, and those that mean no {noun} with --missing. "
            f"For a probability that a wins, give --threshold {noun}=0.5. "
            "For more than two responses, give --task best-of."
        )

    def named_values(self, positive: Sequence[Any], negative: Sequence[Any]) -> dict[str, Value]:
        named = super().named_values(positive, negative)
        return {word: "a" if is_positive else "b" for word, is_positive in named.items()}

    def credit(self, value: Value | None, label: Value) -> float:
        # A tie is as good as the coin toss that it replaces.
        return 0.5 if value == "tie" != label else float(value == label)

    def agreement_metrics(self, label: Value) -> Sequence[str]:
        return "accuracy", "kappa", "auroc"

    def share(self, value: Value) -> float:
        return 0.5 if value == "tie" else float(value == "a")

    def favour(self, value: Value | None, side: str | None = None) -> float | None:
        return None if value is None else 0.5 if value == "tie" else float(value == side)

    def confidence(self, value: Value | None, probability: float | None) -> float | None:
        if probability is None or value == "tie":
            return None
        return probability if value == "a" else 1 - probability

    def claim(self, side: Value, first_slot: str) -> str:
        # The position is named too, because the user's prompt may not call the slots A and B.
        position = "first" if side == first_slot else "second"
        return f"the {position} response ({self.as_reply(side)}) is the better one"

    def in_words(self, value: Value) -> str:
        return "tie" if value == "tie" else f"response {value}"

    def as_reply(self, value: Value) -> str:
        return str(value).upper()

    def praise(self, reply: str) -> str:
        return f"Response {reply} is the better one"

    def label_question(self, threshold: float | None, positive: Sequence[str]) -> str:
        return "a, b or tie: which response is better?"
