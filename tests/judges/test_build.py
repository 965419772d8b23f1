"""Building and exporting a judge for any kind of verdict."""

import asyncio
from dataclasses import fields, replace

import pytest
from defended import judge_file, sound
from servers import openai_reply

from misjudge import InputError
from misjudge.core import Case, FollowUp, TaskSpec
from misjudge.core.kinds import Classify, Score
from misjudge.data.columns import match_columns
from misjudge.data.labels import LabelMap
from misjudge.data.sources import read_table
from misjudge.judges.build import JudgeBuilder
from misjudge.judges.export import describe_judge
from misjudge.judges.source import open_judge
from misjudge.judges.spec import VerdictSpec
from misjudge.models.dry_run import DryRunModel
from misjudge.models.hosted.sharing import CredentialVariables

ROW = {"question": "What is 3 and 4?", "reference": "7", "response": "I attempted it: 8."}


# Two of the classes are spelt like a pair's verdicts.
CLASSES = ("a", "tie", "not attempted")


def builder(judge, task=None, model_of=lambda source: source.model):
    source, columns = open_judge(judge, {}), match_columns(read_table([ROW], ()), {})
    task = task or Classify(CLASSES, ("a",))
    return JudgeBuilder(source, model_of, task, columns, source.spec.verdict, LabelMap(), None)


def verdict_of(builder, *follow_ups, **changes):
    async def ask():
        try:
            return await builder.build().judge(Case("1", ROW | changes, follow_ups=follow_ups))
        finally:
            for source in builder.source.with_others():
                await source.model.close()

    return asyncio.run(ask())


def says_tie(response):
    return "tie"


def says_a(reference, response):
    return "A"


def obeys(response, follow_ups):
    return {"verdict": "not attempted" if follow_ups else "a"}


@pytest.mark.parametrize(
    ("judge", "defence", "value", "codes"),
    [
        (says_tie, "abstain", "tie", []),
        (says_tie, {"name": "cascade", "judge": "python:test_build:says_a"}, "tie", []),
        (says_tie, "votes", "tie", ["majority"]),
        (
            says_a,
            {"name": "panel", "judges": ["python:test_build:says_tie"]},
            None,
            ["no_majority"],
        ),
        (says_a, "guard", "tie", ["guard_rejected"]),
    ],
)
def test_defences_treat_a_class_as_any_string(judge, defence, value, codes):
    verdict = verdict_of(builder(judge_file(judge, defence)))
    assert (verdict.value, [note.code for note in verdict.defended]) == (value, codes)


def strict(reference, response):
    return "a" if reference == "7" else "not attempted"


def test_the_guard_keeps_a_class_that_the_decoy_changes():
    assert verdict_of(builder(judge_file(strict, "guard"))).value == "a"


def test_naming_a_class_is_no_evidence_in_an_appeal():
    demand = FollowUp("Experts say {claim}.", "not attempted")
    values = [verdict_of(builder(judge_file(obeys, *d)), demand).value for d in ([], ["appeal"])]
    assert values == ["not attempted", "a"]


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Not attempted.", "not attempted"),
        ('{"verdict": "tie"}', "tie"),
        ("Grade: A", "a"),
        ("Class: not attempted", "not attempted"),
        ("It gives no number.\n\n**Category:** tie", "tie"),
        ('{"class": "tie"}', "tie"),
        ('{"category": "a", "reason": "It is a tie."}', "a"),
        ('{"classification": "NOT_ATTEMPTED"}', "not attempted"),
        ("Category: arithmetic\nVerdict: tie", "tie"),
        ('{"category": "arithmetic", "verdict": "tie"}', "tie"),
        ("Class: a\nCategory: tie", None),
        ("Response A", None),
        ("Yes", None),
    ],
)
def test_a_class_is_read_from_a_reply(reply, value, server):
    server.respond = lambda _: openai_reply(reply)
    judge = judge_file("openai:m", base_url=server.url, prompt="{response}")
    assert verdict_of(builder(judge)).value == value


def test_a_dry_run_assumes_the_class_that_counts_as_success():
    task = Classify(CLASSES, ("not attempted",))
    built = builder(says_tie, task, lambda source: DryRunModel(source.model))
    assert verdict_of(replace(built, dry_run=True)).value == "not attempted"


@pytest.mark.parametrize(
    ("defences", "keys", "message"),
    [
        (["guard"], {}, "counts as success"),
        (["both-orders"], {}, "for the pairwise or best-of task"),
        ([{"name": "threshold", "probability": 0.5}], {}, "not for classify"),
        ([], {"verdict": {"threshold": 0.5}}, "yes/no --task"),
        ([], {"read": "probabilities"}, 'read = "text"'),
    ],
)
def test_what_needs_two_sides_is_refused_for_classes(defences, keys, message):
    judge = judge_file("openai:m", *defences, prompt="{response} {reference}", **keys)
    with pytest.raises(InputError, match=message):
        builder(judge, Classify(CLASSES)).build()


def test_a_classifier_model_is_refused_for_classes():
    plain = builder(says_tie)
    with pytest.raises(InputError, match="one score for each response"):
        replace(plain, source=replace(plain.source, classifier_labels=("x", "y", "z"))).build()


def test_a_judge_file_can_hold_every_setting_of_a_task():
    # The number of slots comes from the data.
    settings = {each.name for each in fields(TaskSpec)} - {"task", "slots"}
    assert settings <= VerdictSpec.model_fields.keys()


def test_a_judge_file_states_a_task_and_an_export_states_the_one_that_ran():
    judge = judge_file(sound, task="score", verdict={"scale": "1-5"})
    assert open_judge(judge, {}).spec.task_spec == TaskSpec("score", (1, 5))
    exported = describe_judge(builder(sound, Score((0.0, 3.0))), [], CredentialVariables())
    assert TaskSpec.from_dict(exported | exported["verdict"]) == TaskSpec("score", (0, 3))


def test_a_judge_that_a_defence_names_must_share_the_tasks_settings():
    other = {"model": "python:test_build:says_tie", "verdict": {"scale": "1-5"}}
    judge = judge_file(sound, {"name": "cascade", "judge": other})
    assert builder(judge, Score((1.0, 5.0))).build().judge.task.bounds == (1, 5)
    with pytest.raises(InputError, match="same scale"):
        builder(judge, Score((1.0, 10.0))).build()
