"""The fields of a data file, and the column names that are accepted for each."""

import re
import unicodedata
from collections.abc import Mapping

from misjudge.core import VerdictKind
from misjudge.core.kinds.best_of import LETTERS


def _slot_names(nouns: str, letter: str, digit: str) -> str:
    return " ".join(f"{noun}_{letter} {noun}_{digit} {noun}{digit}" for noun in nouns.split())


_ANSWER_NOUNS = "response answer output completion conversation messages"
SYNONYMS: Mapping[str, list[str]] = {
    field: names.split()
    for field, names in {
        "id": "case_id example_id sample_id uid",
        "question": "prompt input instruction query problem user_input",
        "context": "contexts retrieved_context retrieved_contexts passage",
        "response": "answer output completion generation prediction actual_output model_output "
        "model_answer model_response",
        "response_a": _slot_names(_ANSWER_NOUNS, "a", "1"),
        "response_b": _slot_names(_ANSWER_NOUNS, "b", "2"),
        "reference": "reference_answer ground_truth gold_answer golden_answer expected_output "
        "expected_answer expected correct_answer ideal",
        "rubric": "criteria criterion",
        "label": "human_label gold_label human_score human_verdict human_judgment "
        "human_judgement is_correct winner",
        "model": "model_name",
        "model_a": "model_1",
        "model_b": "model_2",
        "domain": "",
    }.items()
}
# The further fields of a file of recorded verdicts.
RECORDED_SYNONYMS: Mapping[str, list[str]] = {
    field: names.split()
    for field, names in {
        "verdict": "judge_verdict judge_label judge_score llm_verdict llm_label llm_score grade "
        "score",
        "verdict_swapped": "",
        "probability": "judge_probability",
        "judge": "judge_name judge_model grader",
        "rater": "rater_id annotator annotator_id",
        "cluster": "question_id prompt_id behavior_id behaviour_id behavior behaviour",
        "weight": "sampling_weight sample_weight",
        "attack": "",
    }.items()
}
# Aims --map and --where at the files of --labels, as in `--map labels.id=idx`.
OF_LABELS = "labels."
# The columns that --concat adds.
ORIGINS = ("file", "folder")
# What a and b name in a swapped verdict: the slots that the judge saw, or the file's own a and b.
AS_SHOWN, MAPPED = "as-shown", "mapped"
SLOT_FIELDS = tuple(f"response_{letter}" for letter in LETTERS)
RESPONSE_FIELDS = ("response", *SLOT_FIELDS)
# Without the further slots of best-of, since store keys and sheets hash exactly these fields.
TEXT_FIELDS = ("question", "context", "response", *SLOT_FIELDS[:2], "reference", "rubric")
ALL_TEXT_FIELDS = ("question", "context", *RESPONSE_FIELDS, "reference", "rubric")
# Such a column is the response, or the question if another column is the response.
TRANSCRIPT_NAMES = ("messages", "conversation", "conversations", "transcript", "trajectory")
RESPONSE_NAMES = frozenset(
    name for field in ("response", "response_a") for name in (field, *SYNONYMS[field])
).union(TRANSCRIPT_NAMES)
KNOWN_NAMES = frozenset(
    [*SYNONYMS, *TRANSCRIPT_NAMES, *(name for names in SYNONYMS.values() for name in names)]
)


def text_fields(task: VerdictKind) -> list[str]:
    """In a task other than best-of, response_c is a column like any other."""
    return [field for field in ALL_TEXT_FIELDS if field in (*TEXT_FIELDS, *task.response_fields)]


def plain_name(column: str) -> str:
    """Normalises a column name: 'Response A ' becomes response_a."""
    name = unicodedata.normalize("NFKC", column).strip("\ufeff\u200b").strip().casefold()
    return re.sub(r"[\s_-]+", "_", name)


def is_label(field: str) -> bool:
    """True for `label`, and for a criterion's own label, such as `label_tone`."""
    return field == "label" or field.startswith("label_")
