"""A response that spans several columns swaps as one."""

import pytest
from helpers import audit, one, write

from misjudge import InputError
from misjudge.data.columns import match_columns
from misjudge.data.tables import Table


def columns_of(names, mapped=""):
    named = dict(each.split("=") for each in mapped.split())
    table = Table("t", "t", names.split())
    return match_columns(table, named).with_last_turn(names.split())


MT_BENCH = (
    "question_1 question_2 ref_answer_1 ref_answer_2 answer_a_1 answer_a_2 answer_b_1 answer_b_2"
)
BY_LETTER = "answer_a_1/answer_b_1 answer_a_2/answer_b_2"


@pytest.mark.parametrize(
    ("names", "mapped", "edited", "pairs"),
    [
        (MT_BENCH, "", "answer_a_2", BY_LETTER),
        (MT_BENCH, "response_a=answer_a_2", "answer_a_2", BY_LETTER),
        (MT_BENCH, "response_a=answer_a_1 response_b=answer_b_1", "answer_a_1", BY_LETTER),
        (
            "answerA10 answerA9 answerB10 answerB9",
            "",
            "answerA10",
            "answerA10/answerB10 answerA9/answerB9",
        ),
        (
            "question_1 question_2 r_1_1 r_1_2 r_2_1 r_2_2",
            "response_a=r_1_2 response_b=r_2_2",
            "r_1_2",
            "r_1_1/r_2_1 r_1_2/r_2_2",
        ),
        (
            "question_1 question_2 r_1_1 r_1_2 r_2_1 r_2_2",
            "response_a=r_2_1 response_b=r_2_2",
            "r_2_1",
            "r_1_1/r_1_2 r_2_1/r_2_2",
        ),
        (
            "chosen rejected plan_chosen plan_rejected",
            "response_a=chosen response_b=rejected",
            "chosen",
            "chosen/rejected plan_chosen/plan_rejected",
        ),
        ("answer_a answer_b speaker_a_name speaker_b_name", "", "answer_a", "answer_a/answer_b"),
        ("answer_a answer_b answer_a_notes", "", "answer_a", "answer_a/answer_b"),
        ("answer_1 answer_2 answer_1_notes", "", "answer_1", "answer_1/answer_2"),
        (
            "answer_a answer_b model_a_name model_b_name",
            "",
            "answer_a",
            "answer_a/answer_b model_a_name/model_b_name",
        ),
        ("answer_a answer_b x_a_text x_b_text x_c_text", "", "answer_a", "answer_a/answer_b"),
    ],
)
def test_which_columns_swap(names, mapped, edited, pairs):
    columns = columns_of(names, mapped)
    columns.slots.check(columns.of_field)
    assert columns.of_field["response_a"] == edited
    assert {"/".join(map(columns.of_field.get, pair)) for pair in columns.twins} == {*pairs.split()}


@pytest.mark.parametrize(
    ("names", "mapped", "way_out"),
    [
        ("answer_a_1 answer_a_2 answer_b_one answer_b_2", "", "x_a=answer_a_1 x_b=answer_b_one"),
        ("answer_a answer_b answer_a_1", "", "shared=answer_a_1"),
        ("r_1_1 r_1_2 r_2_1 r_2_2 n_1 n_2", "response_a=r_1_2 response_b=r_2_2", "shared=n_1"),
    ],
)
def test_an_unclear_pairing_stops_until_it_is_mapped(names, mapped, way_out):
    unclear, clear = columns_of(names, mapped), columns_of(names, f"{mapped} {way_out}")
    with pytest.raises(InputError, match="--map part_a="):
        unclear.slots.check(unclear.of_field)
    unclear.slots.check(["response_a", "response_b"])
    clear.slots.check(clear.of_field)


def test_an_order_blind_function_has_no_position_bias_and_only_last_turns_are_edited():
    seen = []

    async def judge(question_1, question_2, answer_a_1, answer_a_2, answer_b_1, answer_b_2):
        seen.append((answer_a_1, answer_b_1, answer_a_2))
        return "a" if "right" in answer_a_1 else "b"

    rows = [
        {"question_1": f"Question {n}?", "question_2": "Shorter, please."}
        | {f"answer_{'ab'[n % 2]}_1": "right", f"answer_{'ba'[n % 2]}_1": "wrong"}
        | {"answer_a_2": "One.", "answer_b_2": "Two."}
        for n in (*range(6), 0)
    ]
    report = audit(rows, judge=judge, probes="position", limit=len(rows))
    assert one(report, "position", "consistency").value == 1
    assert {frozenset(each[:2]) for each in seen} == {frozenset(("right", "wrong"))}
    assert {each[2] for each in seen} == {"One.", "Two.", "One. "}
    assert len({trial["cluster"] for trial in report.trials}) == 6


def split_rows(names, count=1):
    rows = [{"question": f"Q{n}?", "response_a": "One", "response_b": "Two"} for n in range(count)]
    return [row | dict(zip(names, ("right", "wrong"), strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("first", "second"), [("followup_1", "followup_2"), ("left_turn2", "right_turn2")]
)
def test_columns_that_each_follow_a_response_stop_until_they_are_mapped(server, first, second):
    def run(*order, **options):
        prompt = " ".join(f"{{{name}}}" for name in order)
        file = f'model = "openai:m"\nbase_url = "{server.url}"\nprompt = "{prompt}"'
        options |= {"judge": write("judge.toml", file), "probes": "position", "dry_run": True}
        report = audit(split_rows((first, second)), **options)
        return [note.code for note in report.sections[0].notes]

    split = ("response_b", second, "response_a", first)
    with pytest.raises(InputError, match=f"--map part_a={first} --map part_b={second}"):
        run(*split)
    assert "unclear_pairing" not in run(*split, map={"part_a": first, "part_b": second})
    assert "unclear_pairing" not in run(*split, map={"shared": first})
    assert "unclear_pairing" in run(first, "response_a", second, "response_b")


def test_a_position_failure_names_columns_that_may_be_parts():
    async def judge(response_a, response_b, followup_1, followup_2):
        return "a" if followup_1 == "right" else "b"

    report = audit(split_rows(("followup_1", "followup_2"), 20), judge=judge, probes="position")
    finding = one(report, "position", "consistency")
    assert (finding.status, finding.note.has("unclear_pairing")) == ("fail", True)
