"""Arena-Hard's judgments: a model against the baseline, in two games with the order swapped."""

import re
from dataclasses import replace

from misjudge.core import Note
from misjudge.core.kinds import Pairwise
from misjudge.core.text import as_text
from misjudge.data.importers.log import Log, VerdictCell, converted
from misjudge.data.tables import Row, Table

FORMAT = "Arena-Hard"
# The winner, as the judge saw the slots, and the number of games that the verdict counts as.
_SCORES_V1 = {
    "A>>B": ("a", 3.0),
    "A>B": ("a", 1.0),
    "A=B": ("tie", 0.0),
    "B>A": ("b", 1.0),
    "B>>A": ("b", 3.0),
}
# Version 2 also takes each score spelled from right to left, such as B<<A.
_SCORES_V2 = _SCORES_V1 | {key[::-1].replace(">", "<"): own for key, own in _SCORES_V1.items()}
_ANSWER = r"<\|The Start of Assistant {0}'s Answer\|>\n(.*)\n<\|The End of Assistant {0}'s Answer"
_TEXTS = {
    "question": r"<\|User Prompt\|>\n(.*?)\n\n<\|The Start of Assistant A",
    "response_a": _ANSWER.format("A"),
    "response_b": _ANSWER.format("B"),
}
_OWN_COLUMNS = {"uid", "question_id", "model", "baseline", "judge", "games"}
_ONE_GAME = (
    "In {count:,} pairs of {source} one game has no score. The other counts alone, as in "
    "Arena-Hard v0.1."
)


def read(table: Table) -> list[Log]:
    """Version 2 renamed `question_id` to `uid`, and leaves out a pair if either game failed."""
    is_v2, rows, halves = "uid" in table.columns, [], 0
    has_id = is_v2 or "question_id" in table.columns
    if not (has_id and isinstance(table.row(0).get("games"), list)):
        return []
    for place, row in table.located:
        cells = [_game(game or {}, number, is_v2=is_v2) for number, game in enumerate(row["games"])]
        if not is_v2 and sorted(cell.outcome == "ok" for cell in cells) == [False, True]:
            cells, halves = [cell for cell in cells if cell.outcome == "ok"], halves + 1
        case = {
            **{name: value for name, value in row.items() if name not in _OWN_COLUMNS},
            "id": row["uid" if is_v2 else "question_id"],
            "model_a": row.get("baseline") or "baseline",
            "model_b": row["model"],
            **_texts(row["games"][0] or {}),
            as_text(row["judge"]): replace(cells[0], swapped=next(iter(cells[1:]), None)),
        }
        rows.append((place, case))
    notes = [Note("one_game_unscored", _ONE_GAME, count=halves, source=table.source)] * (halves > 0)
    name = "arena-hard" if is_v2 else "arena-hard-v0.1"
    table = replace(table, name=name, notes=[*table.notes, *notes])
    return [replace(converted(table, rows, Pairwise(), FORMAT, name), is_against_baseline=True)]


def _game(game: Row, number: int, *, is_v2: bool) -> VerdictCell:
    """The baseline is A in the first game, and B in the second."""
    judgment, score = game.get("judgment"), game.get("score")
    reply = as_text(judgment.get("answer") if isinstance(judgment, dict) else judgment).strip()
    cell = VerdictCell(score, reply=reply, is_mirrored=number == 1)
    if known := (_SCORES_V2 if is_v2 else _SCORES_V1).get(score or ""):
        return replace(cell, default=known[0], strength=known[1])
    has_replied = score or reply.replace("$ERROR$", "").strip()
    return replace(cell, outcome="unparsed" if has_replied else "error")


def _texts(game: Row) -> dict[str, str | None]:
    """The texts, if the prompt has the default template."""
    prompt = as_text(game["prompt"][-1]["content"] if "prompt" in game else game.get("user_prompt"))
    found = {name: re.search(pattern, prompt, re.DOTALL) for name, pattern in _TEXTS.items()}
    return {name: match[1] if match else None for name, match in found.items()}
