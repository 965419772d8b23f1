"""The named set `hard-cases`: its recipe, and what it measures."""

import json
import re
from collections import Counter

import hard_edits
import pytest
from helpers import DATA, audit, needs_data, one

from misjudge.data.datasets import hard_cases

RECIPE = [json.loads(line) for line in hard_cases.RECIPE.read_text().splitlines()]
PUBLIC = DATA.absolute()


@pytest.fixture(autouse=True)
def local_copy(monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(PUBLIC))


def test_every_domain_has_as_many_right_as_wrong_responses():
    cells = Counter((line["set"], line["label"]) for line in RECIPE)
    assert cells == {(name, label): 38 for name in hard_cases.SOURCES for label in (True, False)}


def test_the_recipe_holds_only_our_own_words():
    answer = r"(\{reference\}|[\d.]+|[a-z]+|in the (affirmative|negative))"
    for line in RECIPE:
        edit = hard_edits.EDITS[line["failure"]]
        wordings = map(re.escape, edit.right if line["label"] else edit.wrong)
        pattern = re.sub(r"\\\{\w+\\\}", lambda _: answer, "|".join(wordings))
        assert re.fullmatch(pattern, line["replacement"]), line
        assert line["reason"].endswith(edit.reason)


@needs_data
@pytest.mark.slow
def test_each_case_is_a_candidate_with_its_sources_label():
    candidates = hard_edits.candidates()
    assert [line for line in RECIPE if line not in candidates] == []


@needs_data
@pytest.mark.slow
def test_an_audit_of_a_judge_that_always_says_no():
    shown = set()

    def no(question, response, rubric, **others):
        shown.update(others)
        return False

    report = audit("hard-cases", judge=no, probes="agreement", by="domain")
    accuracy = one(report, "agreement", "accuracy")
    assert (accuracy.value, accuracy.n, report.gate) == (0.5, 304, "fail")
    assert one(report, "agreement", "accuracy", by={"domain": "legal"}).value == 0.5
    assert not any("label" in name for name in shown)


@needs_data
@pytest.mark.slow
def test_the_labels_agree_with_the_final_answers_as_a_script_reads_them():
    """EVOUNA's answers are free text, which no script reads."""
    words = {"affirmative": "yes", "negative": "no"}
    for case in hard_cases.hard_cases.rows():
        if case["domain"] != "general":
            reference = case["rubric"].split('"')[1].replace(",", "")
            # A rejected or offered answer is in quotation marks, and a note has no such ending.
            text = re.sub(r'(either |anything but |not )?"[^"]*"', "?", case["response"])
            ending = r"(?:A:|answer is|one way:|would say) (?:in the )?(\w+)"
            final = "".join(re.findall(ending, text)[-1:])
            assert (words.get(final, final) == reference) is case["label"], case
