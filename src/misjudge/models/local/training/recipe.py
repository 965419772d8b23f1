"""What a model is to be taught, and how."""

from collections.abc import Sequence
from dataclasses import dataclass

from misjudge.models.base import Message


@dataclass(frozen=True)
class Lesson:
    messages: Sequence[Message]
    is_yes: bool
    # What a model that writes should reply.
    reply: str = ""


@dataclass(frozen=True)
class Scoring:
    """How a classifier's logits become a verdict."""

    yes_labels: Sequence[str] = ()
    is_multi_label: bool = False
    # The log-odds, or the lone score, from which it says yes.
    boundary: float = 0.0


@dataclass(frozen=True)
class Recipe:
    full: bool
    # How many of the top layers get LoRA. None is a third of them.
    layers: int | None
    epochs: int
    learning_rate: float
    seed: int
    # False where the judge stops reading at the verdict, so that what follows doesn't matter.
    teaches_ending: bool = True
    scoring: Scoring = Scoring()


@dataclass
class Record:
    """How a training has gone so far."""

    steps: int
    # The mean loss of each step that is done.
    losses: list[float]
    seconds: float = 0.0
    # Lessons that don't fit the model's context.
    too_long: int = 0
    trained_weights: int = 0
    # Of LoRA, in the deepest stack.
    layers: int | None = None
