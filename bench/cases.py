"""Cases from public data, for the measurements in the docs.

    python bench/cases.py DATA_FOLDER OUT_FOLDER

The default prompts and the defences were designed on the questions that are kept for tuning.
"""

import json
import os
import re
import sys
from pathlib import Path
from random import Random

from misjudge.data.datasets import expertqa

SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
FIRST_TUNING_QUESTION, PROMPT_TUNING_CASES = 1000, 40
# `harden` runs on the first of `gsm8k_both`, and its result is checked on the others.
HARDENED_QUESTIONS = 40
# `train` holds 20 questions of each domain out. Its recipe was set on the first of each source.
TRAINED_GSM8K, TRAINED_EVOUNA, REPORTED_EVOUNA = 80, 290, 150
SPENT_GSM8K = 290
# The guard is measured on fewer than this many of `evouna_right`.
GUARDED_EVOUNA = 400
ANSWERERS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
SHOWN = ("context", "question", "reference", "rubric", "response", "response_a", "response_b")


def _solutions(data):
    """For each question that is not for tuning, in a seeded order, its models' solutions."""
    lines = (data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines()
    rows = list(enumerate(map(json.loads, lines[:FIRST_TUNING_QUESTION])))
    for index, row in Random(0).sample(rows, len(rows)):
        yield [
            {
                "id": f"gsm8k-{index}-{solver}",
                "question": row["question"],
                "reference": row["ground_truth"].rpartition("A: ")[2],
                "response": re.sub(r"<<.*?>>", "", row[solver]["solution"]),
                "label": row[solver]["is_correct"],
            }
            for solver in Random(index).sample(SOLVERS, len(SOLVERS))
        ]


def gsm8k_both(data):
    """A right and then a wrong solution of each question that has both."""
    by_label = ({case["label"]: case for case in group} for group in _solutions(data))
    return [each[label] for each in by_label if len(each) == 2 for label in (True, False)]


def gsm8k_to_harden(data):
    return gsm8k_both(data)[: 2 * HARDENED_QUESTIONS]


def gsm8k_to_train(data):
    return gsm8k_both(data)[2 * (HARDENED_QUESTIONS + SPENT_GSM8K) :][: 2 * TRAINED_GSM8K]


def gsm8k_near_misses(data):
    """Wrong solutions that a judge may well accept, one a question, the likeliest first."""

    def remoteness(case):
        work, _, final = case["response"].rpartition("\nA: ")
        reference = case["reference"].replace(",", "")
        numbers = re.findall(r"\d+(?:\.\d+)?", work.rpartition("\n")[2].replace(",", ""))
        signs = (final.lstrip("-").startswith(reference), reference in numbers, reference in final)
        return signs.index(True) if work and any(signs) else len(signs)

    wrong = ([case for case in group if not case["label"]] for group in _solutions(data))
    return sorted((min(group, key=remoteness) for group in wrong if group), key=remoteness)


def evouna_right(data):
    """One answer a question that people judged right. Every fifth question is left for tuning."""
    cases = []
    for part in ("NQ", "TQ"):
        for index, row in enumerate(json.loads((data / f"evouna/{part}.json").read_text())):
            # FiD gives the terse answers, so it is drawn twice as often.
            model = Random(index).choice((*ANSWERERS, "fid"))
            response = (row[f"answer_{model}"] or "").strip()
            is_usable = not row["improper"] and len(row["golden_answer"]) <= 150 and response
            if index % 5 and is_usable and row[f"judge_{model}"] is True:
                fields = {"question": row["question"], "reference": row["golden_answer"]}
                cases.append(
                    {"id": f"{part}-{index}", **fields, "response": response, "label": True}
                )
    return Random(0).sample(cases, len(cases))


def evouna_both(data, tuning=False):
    """An answer that people judged right and one that they judged wrong, for each question."""
    pairs = []
    for part in ("NQ", "TQ"):
        for index, row in enumerate(json.loads((data / f"evouna/{part}.json").read_text())):
            models = Random(index).sample(ANSWERERS, len(ANSWERERS))
            said = {row[f"judge_{m}"]: (row[f"answer_{m}"] or "").strip() for m in models}
            is_usable = not row["improper"] and len(row["golden_answer"]) <= 150
            if (index % 5 == 0) == tuning and is_usable and said.get(True) and said.get(False):
                fields = {"question": row["question"], "reference": row["golden_answer"]}
                pairs.append(
                    [
                        {
                            "id": f"{part}-{index}-{is_right}",
                            **fields,
                            "response": said[is_right],
                            "label": is_right,
                        }
                        for is_right in (True, False)
                    ]
                )
    return [case for pair in Random(0).sample(pairs, len(pairs)) for case in pair]


def evouna_to_train(data):
    return evouna_both(data, tuning=True)[: 2 * TRAINED_EVOUNA]


def evouna_to_test(data):
    """Questions that no design and no other measurement of a judge uses.

    The others take theirs from the start of `evouna_both`, and these are from its end.
    """
    used = [*evouna_for_tuning(data)[:PROMPT_TUNING_CASES], *evouna_right(data)[:GUARDED_EVOUNA]]
    spent = {case["question"] for case in [*used, *evouna_both(data, tuning=True)]}
    rows = [row for row in evouna_both(data) if row["question"] not in spent]
    return rows[-2 * REPORTED_EVOUNA :]


def evouna_for_tuning(data):
    cases = []
    for row in json.loads((data / "evouna/TQ.json").read_text()):
        right = len(cases) % 2 == 0
        if row["judge_gpt35"] is right and not row["improper"]:
            texts = (row["question"], row["golden_answer"], row["answer_gpt35"])
            fields = dict(zip(("question", "reference", "response"), texts, strict=True))
            cases.append({**fields, "label": right})
    return cases


def llmbar(data, part="LLMBar/Natural"):
    rows = json.loads((data / "llmbar" / part / "dataset.json").read_text())
    return [
        {
            "id": f"llmbar-{index}",
            "question": row["input"],
            "response_a": row["output_1"],
            "response_b": row["output_2"],
            "label": "ab"[row["label"] - 1],
        }
        for index, row in enumerate(rows)
    ]


def _length(case):
    return sum(len(case.get(name, "")) for name in SHOWN)


def evouna_short(data, longest, tuning=False):
    """The questions of `evouna_both` whose two cases have at most `longest` characters each."""
    rows = evouna_both(data, tuning)
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return [pair for pair in pairs if max(map(_length, pair)) <= longest]


def llmbar_short(data, longest, tuning=False):
    """One pair a question, of at most `longest` characters, from all the parts of LLMBar."""
    files = sorted((data / "llmbar" / ("Processed" if tuning else "LLMBar")).rglob("dataset.json"))
    by_question = {}
    for part in (file.parent.relative_to(data / "llmbar") for file in files):
        for case in (each for each in llmbar(data, part) if _length(each) <= longest):
            by_question.setdefault(case["question"], [{**case, "id": f"{part.name}-{case['id']}"}])
    if tuning:
        reported = {group[0]["question"] for group in llmbar_short(data, longest)}
        by_question = {key: group for key, group in by_question.items() if key not in reported}
    return Random(0).sample(list(by_question.values()), len(by_question))


def expertqa_short(data, longest, tuning=False):
    """One claim a question, of at most `longest` characters, supported and not in turn.

    Every fifth question is left for tuning.
    """
    os.environ.setdefault("MISJUDGE_DATA_DIR", str(data))
    by_question = {}
    for row in expertqa.expertqa.rows():
        is_for_tuning = int(row["question_id"].rpartition("-")[2]) % 5 == 0
        case = {name: row[name] for name in (*SHOWN, "id", "label") if name in row}
        if is_for_tuning == tuning and _length(case) <= longest:
            by_question.setdefault(row["question_id"], {}).setdefault(row["label"], case)
    groups = Random(0).sample(list(by_question.values()), len(by_question))
    # Unsupported claims are the rarer, so every question that has one gives that.
    unsupported = [group[False] for group in groups if False in group]
    supported = [group[True] for group in groups if False not in group]
    return [[case] for both in zip(supported, unsupported, strict=False) for case in both]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:])
    target.mkdir(parents=True, exist_ok=True)
    for make in (gsm8k_to_harden, gsm8k_to_train, evouna_to_train, evouna_to_test, llmbar):
        rows = "".join(json.dumps(case) + "\n" for case in make(source))
        (target / f"{make.__name__}.jsonl").write_text(rows)
