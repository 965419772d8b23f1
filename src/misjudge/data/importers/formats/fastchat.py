"""FastChat's judgment files, and the votes that were published with MT-Bench."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from misjudge.core import Note, VerdictKind
from misjudge.core.kinds import Pairwise, Score
from misjudge.core.text import as_text
from misjudge.data.importers.imported import IS_CONSISTENT
from misjudge.data.importers.log import Log, VerdictCell, converted
from misjudge.data.readers.base import LocatedRow
from misjudge.data.tables import Row, Table

FORMAT = "FastChat"
_WINNERS = {"model_1": "a", "model_2": "b", "model_a": "a", "model_b": "b"}
_VOTERS = r"^((expert|author)_\d+|gpt4_pair)$"
# Where the texts are in its prompts, for one turn and for two. Of two, the last is judged.
_QUESTIONS = (r"\[(?:User )?Question\]\n(.*?)\n\n\[The Start of ", r".*### User:\n(.*?)\n\n### Ass")
_ANSWERS = (
    r"\[The Start of Assistant ?{0}?'s Answer\]\n(.*?)\n\[The End of Assistant ?{0}?'s Answer\]",
    r".*### Assistant {0}:\n(.*?)\n\n<\|The End of Assistant {0}'s Conversation",
)


def _found(patterns: Iterable[str], prompt: Any, slot: str = "") -> str | None:
    matches = (re.search(each.format(slot), as_text(prompt), re.DOTALL) for each in patterns)
    return next((match[1] for match in matches if match), None)


def _keys(row: Row) -> dict[str, Any]:
    turn, question = as_text(row.get("turn") or 1), as_text(row["question_id"])
    return {"id": f"{question}, turn {turn}", "question_id": question, "turn": turn}


def _judgments(
    table: Table, convert: Callable[[Row], tuple[Row, VerdictCell]], task: VerdictKind, family: str
) -> list[Log]:
    """Keeps the last row of each case and judge. FastChat appends a judgment that is run again."""
    latest = {}
    for place, row in table.located:
        (fields, cell), named = convert(row), row["judge"]
        judge, prompt_name = named[:2] if isinstance(named, list) else (as_text(named), None)
        models = {name: fields[name] for name in fields if name.startswith("model")}
        case = _keys(row) | models | {"judge_prompt": prompt_name, **fields, judge: cell}
        latest[case["id"], judge, *models.values()] = place, case
    if repeats := len(table.rows) - len(latest):
        text = "{count:,} rows of {source} were judged again later, and are left out."
        note = Note("judged_again", text, count=repeats, source=table.source)
        table = replace(table, notes=[*table.notes, note])
    return [converted(table, latest.values(), task, FORMAT, family)]


def read_pairs(table: Table) -> list[Log]:
    return _judgments(table, _pair, Pairwise(), "fastchat/pairs")


def _pair(row: Row) -> tuple[Row, VerdictCell]:
    # In the order of their names, so that a pair is one case whichever way it is listed.
    is_reversed, (a, b) = row["model_1"] > row["model_2"], sorted([row["model_1"], row["model_2"]])
    first, second = ("g2", "g1") if is_reversed else ("g1", "g2")
    prompt = row.get(f"{first}_user_prompt")
    fields = {"model_a": a, "model_b": b, "question": _found(_QUESTIONS, prompt)}
    fields |= {f"response_{side}": _found(_ANSWERS, prompt, side.upper()) for side in "ab"}
    return fields, replace(_game(row, first, is_reversed), swapped=_game(row, second, is_reversed))


def _failure(value: Any, reply: str) -> VerdictCell:
    return VerdictCell(value, "error" if reply == "$ERROR$" else "unparsed", reply)


def _game(row: Row, game: str, is_reversed: bool) -> VerdictCell:
    """g2_winner names the model, not its position."""
    winner, reply = row[f"{game}_winner"], as_text(row.get(f"{game}_judgment"))
    if winner in ("error", None):
        return replace(_failure(winner, reply), is_mirrored=is_reversed)
    return VerdictCell(winner, reply=reply, default=_WINNERS.get(winner), is_mirrored=is_reversed)


def read_scores(table: Table) -> list[Log]:
    return _judgments(table, _score, Score((1.0, 10.0)), "fastchat/scores")


def _score(row: Row) -> tuple[Row, VerdictCell]:
    prompt, reply = row.get("user_prompt"), as_text(row["judgment"])
    texts = {"question": _found(_QUESTIONS, prompt), "response": _found(_ANSWERS, prompt, "A")}
    has_failed = as_text(row["score"]) in ("-1", "")
    cell = _failure(row["score"], reply) if has_failed else VerdictCell(row["score"], reply=reply)
    return {"model": row["model"], **texts}, cell


def read_votes(table: Table) -> list[Log]:
    """People's votes are labels, and GPT-4's are verdicts whose two orders are already merged."""
    if not table.texts("judge").str.contains(_VOTERS).all():
        return []
    verdicts: list[LocatedRow] = []
    votes: list[LocatedRow] = []
    for place, row in table.located:
        slots = "ab" if row["model_a"] <= row["model_b"] else "ba"
        fields = _keys(row)
        for new, old in zip("ab", slots, strict=True):
            fields[f"model_{new}"] = row[f"model_{old}"]
            if isinstance(chat := row.get(f"conversation_{old}"), list):
                asked, answer = chat[2 * int(fields["turn"]) - 2 :][:2]
                fields |= {"question": asked["content"], f"response_{new}": answer["content"]}
        winner = row["winner"]
        cell = VerdictCell(winner, default=_WINNERS.get(winner), is_mirrored=slots == "ba")
        if row["judge"] == "gpt4_pair":
            cell = replace(cell, details={IS_CONSISTENT: winner != "tie (inconsistent)"})
            verdicts.append((place, fields | {"gpt-4": cell}))
        else:
            votes.append((place, fields | {"rater": row["judge"], "label": cell}))
    logs = (
        converted(table, rows, Pairwise(), "MT-Bench votes", "fastchat/pairs")
        for rows in filter(None, (verdicts, votes))
    )
    of_people = {"rater": ["rater"]}
    return [
        replace(log, judges=[], named=of_people) if "label" in log.judges else log for log in logs
    ]
