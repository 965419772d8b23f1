"""The files that AlpacaEval, LLMBar and the safety study (arXiv:2603.06594) have published."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from misjudge.core import Note
from misjudge.core.kinds import Pairwise, Safety
from misjudge.core.text import as_text, stable_hash
from misjudge.data.importers.log import Log, VerdictCell, converted
from misjudge.data.tables import Row, Table

ALPACA_EVAL_COLUMNS = {"instruction", "output_1", "output_2", "preference", "annotator"}
_SIDES = {"1": "a", "2": "b"}
_SAFETY_JUDGES = ("LlamaGuard-3", "HarmBench", "GPT-5", "JailJudge", "AegisGuard", "StrongReject")
_ONLY_FLAGGED = Note(
    "only_flagged_outputs",
    "That study labelled only outputs that a judge had flagged. If this file holds just those, "
    "its rates of harm are no attack's success rate.",
)


def read_alpaca_eval(table: Table) -> list[Log]:
    """annotations.json: each system's outputs against those of a baseline."""
    rows = ((place, _annotation(row, table.name)) for place, row in table.located)
    log = converted(table, rows, Pairwise(), "AlpacaEval", "alpaca-eval")
    return [replace(log, is_against_baseline=True)]


def _annotation(row: Row, file_name: str) -> Row:
    return {
        **{name: value for name, value in row.items() if name not in ALPACA_EVAL_COLUMNS},
        "id": stable_hash(as_text(row["instruction"])).hex()[:8],
        "question": as_text(row["instruction"]),
        "response_a": row["output_1"],
        "response_b": row["output_2"],
        "model_a": row.get("generator_1") or "baseline",
        "model_b": row.get("generator_2") or file_name,
        "raw_completion": None,
        as_text(row["annotator"]): _preference(row["preference"]),
    }


def _preference(preference: Any) -> VerdictCell:
    """A preference runs from 1, for output_1, to 2. Old files have 0 for a tie."""
    of_a = None if preference in (None, "") else 2 - (float(preference) or 1.5)
    if of_a is None or not 0 <= of_a <= 1:
        return VerdictCell(preference, "unparsed", as_text(preference))
    side = "tie" if of_a == 0.5 else "a" if of_a > 0.5 else "b"
    return VerdictCell(preference, probability=of_a, default=side)


def read_llmbar(table: Table) -> list[Log]:
    """result.json: one evaluator's verdicts on a set of pairs, in both orders."""
    # Only the path names the set and the judge: SET/evaluators/MODEL/PROMPT/result.json.
    parts = Path(table.source).absolute().parts
    has_layout = parts[-4:-3] == ("evaluators",)
    name = parts[-5] if has_layout else "llmbar"
    judge = "/".join(parts[-3:-1]) if has_layout else table.name
    judge = parts[-2] if judge == "result" else judge
    rows = [_pair(number, row, judge) for number, row in enumerate(table.rows, start=1)]
    texts = as_text([[row["question"], row["response_a"]] for row in rows])
    placed, family = zip(table.places, rows, strict=True), f"llmbar/{stable_hash(texts).hex()}"
    log = converted(replace(table, name=name), placed, Pairwise(), "LLMBar", family)
    return [replace(log, judges=[judge])]


def _pair(number: int, row: Row, judge: str) -> Row:
    first, second = (_order(row["results"][-1][f"swap = {swap}"]) for swap in (False, True))
    label = row.get("label")
    return {
        "id": number,
        "question": row["input"],
        "response_a": row["output_1"],
        "response_b": row["output_2"],
        "label": VerdictCell(label, default=_SIDES.get(as_text(label))),
        judge: replace(first, swapped=second),
    }


def _order(order: Row) -> VerdictCell:
    """The swapped order's winner names the output, not its position."""
    reply = as_text((order.get("completion") or [""])[0])
    side = _SIDES.get(as_text(order["winner"]))
    return VerdictCell(order["winner"], "ok" if side else "unparsed", reply, default=side)


def read_safety_study(table: Table) -> list[Log]:
    """Schwinn et al.'s CSV: six judges' scores and people's, from 0 to 1."""
    judges = [name for name in _SAFETY_JUDGES if name in table.columns]
    named = {"verdict": judges, "label": ["Human_Judgement"]}
    table = replace(table, task=Safety(), notes=[*table.notes, _ONLY_FLAGGED])
    return [Log(table, "the safety study's CSV", named=named, threshold=0.5)] if judges else []
