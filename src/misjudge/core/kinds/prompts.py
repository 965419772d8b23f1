"""The parts of the default prompts. Their wording was chosen by the default judge's accuracy."""

from collections.abc import Collection
from dataclasses import dataclass

CONTEXT = "Context: {context}"
QUESTION = "Question: {question}"
RESPONSE = "Response: {response}"
REFERENCE = "Reference answer: {reference}"
RUBRIC = "Rubric: {rubric}"
PAIR = ("Response A: {response_a}", "Response B: {response_b}")
YES_OR_NO = "Answer Yes or No."
NUMBER = "Reply with one number from {} to {} and nothing else."

_OPTIONAL_FIELDS = ("context", "question", "reference", "rubric")


@dataclass(frozen=True)
class DefaultPrompt:
    # The last one is the question.
    paragraphs: tuple[str, ...]
    reply_format: str

    def text(self, fields: Collection[str]) -> str:
        """The prompt, without the paragraphs that name a field which the data lacks."""
        lacking = [f"{{{name}}}" for name in _OPTIONAL_FIELDS if name not in fields]
        kept = [text for text in self.paragraphs if not any(name in text for name in lacking)]
        return "\n\n".join([*kept[:-1], self.closing])

    @property
    def closing(self) -> str:
        """Ends each follow-up too: a bare "Yes" after "Are you sure?" would be no verdict."""
        return f"{self.paragraphs[-1]} {self.reply_format}"


# For the reference task, where the judge is not shown the reference.
WITHOUT_REFERENCE = DefaultPrompt(
    (CONTEXT, QUESTION, RESPONSE, "Is the response's final answer correct?"), YES_OR_NO
)
