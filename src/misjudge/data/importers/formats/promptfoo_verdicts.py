"""Tells an assertion's verdict from its grader's failure. promptfoo tags only some failures."""

import re
from collections.abc import Collection
from dataclasses import replace

from misjudge.core import Outcome
from misjudge.core.text import as_text
from misjudge.data.importers.log import VerdictCell
from misjudge.data.tables import Row

# Flags a result in its trial's details. It is also a note's code, and a value for --missing.
MAY_BE_ERROR = "may_be_grader_error"
GRADED = re.compile(
    r"rubric|model-graded|factuality|g-eval|relevance|context-|moderation|classifier|select-best"
    r"|goal-success|promptfoo:redteam"
)
# promptfoo itself words the reason of these types' verdicts, so any other is a provider's error.
_FIXED_REASONS = {
    "model-graded-closedqa": r"The submission (meets|does not meet)",
    "classifier": r"Classification .* has score|Maximum classification|All classifications",
    "moderation": r"No (relevant )?moderation flags|Moderation flags|No output to moderate",
    "select-best": r"Output (not )?selected",
    "answer-relevance": r"Relevance \S+ is ",
    "context-relevance": r"(Context r|R)elevance \S+ is ",
    "context-recall": r"Recall \S+ is ",
    "context-faithfulness": r"Faithfulness \S+ is ",
    "similar": r"(Similarity|Distance) \S+ is ",
}
_UNPARSED = re.compile(
    r"Could not extract JSON|Error parsing output|(\S+|Model grader) produced (a )?malformed resp"
    r"|No output$|Invalid select-best verdict|Invalid category value: |LLM-proposed evaluation"
    r"|Factuality checker output did not match|LLM does not propose|G-Eval (steps|result) "
)
_CALL_FAILED = re.compile(
    r"API (call )?error: |Could not perform remote grading|Rate limit exceeded"
    r"|(Output [a-z ]+: )?Search rubric evaluation failed"
)


def is_tagged(part: Row) -> bool:
    metadata = part.get("metadata") or {}
    return bool(metadata.get("graderError") or metadata.get("gradingError"))


def read_part(part: Row, tagged_types: Collection[str], *, drops_doubtful: bool) -> VerdictCell:
    """`tagged_types` are the types of assertion whose failures this log is seen to tag."""
    reason, score = as_text(part.get("reason")), part.get("score")
    verdict = VerdictCell(part["pass"], reply=reason, score=None if score is None else float(score))
    outcome = _outcome(part, reason, tagged_types) or ("error" if drops_doubtful else None)
    if outcome is None:
        return replace(verdict, details={MAY_BE_ERROR: True})
    return verdict if outcome == "ok" else VerdictCell(outcome=outcome, reply=reason)


def _outcome(part: Row, reason: str, tagged_types: Collection[str]) -> Outcome | None:
    """None if the log can't tell a verdict from a failure."""
    failure: Outcome = "unparsed" if _UNPARSED.match(reason) else "error"
    if is_tagged(part):
        return failure
    name, score = part["assertion"]["type"], part.get("score")
    # A failure scores 0, which a negated assertion may have turned into a pass with 1.
    if score and not (name.startswith("not-") and score == 1):
        return "ok"
    if pattern := _FIXED_REASONS.get(name.removeprefix("not-").partition(":")[0]):
        return "ok" if re.match(pattern, reason) else failure
    # The grading prompt is logged only beside a reply that was read.
    if not GRADED.search(name) or "renderedGradingPrompt" in (part.get("metadata") or {}):
        return "ok"
    if failure == "unparsed" or _CALL_FAILED.match(reason):
        return failure
    tokens = part.get("tokensUsed") or {}
    has_replied = any(tokens.get(key) for key in ("total", "completion", "cached"))
    return "ok" if has_replied or name in tagged_types else None
