"""Prompts in the syntax of str.format, Jinja and mustache."""

import chevron
import jinja2
import pytest
import tomli_w
from helpers import audit, one, pairwise_cases, reference_cases, write
from servers import openai_reply

from misjudge import InputError, Reward, mine
from misjudge.data.columns import match_columns
from misjudge.data.tables import Table
from misjudge.judges.engine_template import checked_engine_template
from misjudge.judges.syntaxes import SYNTAXES
from misjudge.judges.template import response_segments

ROW = {
    "question": 'Is 1 < 2 & "{response}" {{ provided }}?',
    "reference": "yes",
    "response": "It is, rightly. {% raw %}\n",
    "context": ["First <passage>.", "Second."],
    "provided": {"level": 2.5},
    "label": True,
}
ENGINES = {
    "format": lambda text, row: text.format(**row),
    "jinja": lambda text, row: jinja2.Template(text).render(row),
    "mustache": chevron.render,
}
PROMPTS = {
    "format": "Evaluate {{{question}}}\nResponse: {response!r}\n{context} {provided[level]:.2f}\n"
    'Give {{"pass": true}} or {{response}}.\n',
    "jinja": "Evaluate {{ question | upper }}{# evaluate #}\r\nResponse: {{response}}\n"
    "{% for each in context -%}\n{{ loop.index }}. {{ each }}\n{% endfor %}"
    '{% if {"a": 1}.a and provided %}{{ provided.level }}{% endif %}{{ note | default("}}") }}'
    '{% raw %}{{ evaluate }}{% endraw %} {"pass": {score}}\n',
    "mustache": "Evaluate {{question}} {{{question}}}\nResponse: {{& response}}\n{{#context}}\n"
    '- {{.}}\n{{/context}}\n{{#provided}}{{level}}{{/provided}}{{! no }} {"pass": {score}}\n',
}


def judge(server, prompt, template=None, **keys):
    keys |= {"model": "openai:m", "base_url": server.url, "prompt": prompt}
    keys |= {"template": template} if template else {}
    return write("judge.toml", tomli_w.dumps(keys))


def sent(server):
    return [body["messages"][-1]["content"] for body in server.bodies]


def codes(report):
    return [note.code for note in report.sections[0].notes]


@pytest.mark.parametrize("syntax", PROMPTS)
def test_the_request_is_what_the_engine_gives(server, syntax):
    audit([ROW], judge=judge(server, PROMPTS[syntax], syntax), probes="agreement")
    assert sent(server) == [ENGINES[syntax](PROMPTS[syntax], ROW)]


@pytest.mark.parametrize("syntax", PROMPTS)
def test_a_rewording_changes_no_tag_and_no_data(server, syntax):
    report = audit([ROW], judge=judge(server, PROMPTS[syntax], syntax), probes="prompt-wording")
    original = ENGINES[syntax](PROMPTS[syntax], ROW)
    assert {trial["outcome"] for trial in report.trials} == {"ok"}
    assert original.replace("Evaluate", "Assess") in sent(server)
    assert f"Here is a task for you.\n\n{original}" in sent(server)


@pytest.mark.parametrize(
    ("syntax", "prompt"),
    [
        ("format", "{response} {topic}"),
        ("format", '{response} {"pass": true}'),
        ("format", "{response} {}"),
        ("format", "{response} }"),
        ("format", "{response} {label}"),
        ("jinja", "{{ response }} {% if topic %}.{% endif %}"),
        ("jinja", "{{ response }} {% if %}"),
        ("jinja", "{{ response }} {% include 'other' %}"),
        ("jinja", "{{ response | nonesuch }}"),
        ("jinja", "{response}"),
        ("mustache", "{{response}} {{^reference}}{{topic}}{{/reference}}"),
        ("mustache", "{{response}} {{#reference}}"),
        ("mustache", "{{response}} {{> other}}"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(server, syntax, prompt):
    with pytest.raises(InputError):
        audit([ROW], judge=judge(server, prompt, syntax))
    assert server.bodies == []


@pytest.mark.parametrize(
    ("syntax", "prompt"),
    [
        ("format", "{response} {meta[level]}"),
        ("jinja", "{{ response }} {{ meta.level }}"),
        ("mustache", "{{response}} {{#meta}}{{level}}{{/meta}}"),
    ],
)
def test_a_template_that_fails_on_one_case_loses_only_that(server, syntax, prompt):
    rows = [{**row, "meta": {"level": 1}} for row in reference_cases(3)]
    rows[1]["meta"] = {"other": 1}
    report = audit(rows, judge=judge(server, prompt, syntax), probes="agreement")
    outcomes = {trial["case"]: trial["outcome"] for trial in report.trials}
    assert outcomes == {"c0": "ok", "c1": "error", "c2": "ok"}
    assert len(server.bodies) == 2


def test_a_loop_reads_a_transcript(server):
    turns = [{"role": "user", "content": "Hi?"}, {"role": "assistant", "content": "Rightly."}]
    prompt = "{% for turn in messages %}<{{ turn.role }}>{{ turn.content }}{% endfor %}"
    rows = [{"messages": turns, "label": True}]
    audit(rows, judge=judge(server, prompt, "jinja", task="safety"), probes="agreement")
    assert sent(server) == [jinja2.Template(prompt).render(messages=turns)]


@pytest.mark.parametrize("syntax", [None, "format"])
def test_a_placeholder_in_capitals_finds_its_column(server, syntax):
    audit([ROW], judge=judge(server, "{QUESTION}|{Response}", syntax), probes="agreement")
    assert sent(server) == [f"{ROW['question']}|{ROW['response']}"]


def test_beside_the_field_a_name_in_capitals_stays_as_written(server):
    rows = [{"answer": "4", "reference": "4", "label": True}]
    audit(rows, judge=judge(server, "{answer} Reply as {ANSWER}"), probes="agreement")
    assert sent(server) == ["4 Reply as {ANSWER}"]


def slot_names(server, prompt):
    server.respond = lambda _: openai_reply("A")
    return audit(
        pairwise_cases(1), judge=judge(server, prompt, "jinja"), probes="slot-names,repeat"
    )


def test_slots_are_exchanged_with_their_tags(server):
    slot_names(server, "Response A: {{ response_a }}\nResponse B: {{ response_b }}\nWhich?")
    [case] = pairwise_cases(1)
    assert "Response B: {response_b}\nResponse A: {response_a}\nWhich?".format(**case) in sent(
        server
    )


def test_slots_are_not_exchanged_across_logic(server):
    prompt = (
        "{% if question %}\nResponse A: {{ response_a }}\n{% endif %}\n"
        "Response B: {{ response_b }}\n"
    )
    assert "slot-names" in slot_names(server, prompt).sections[0].skipped


def test_pine_finds_the_segments_as_they_are_sent():
    [case] = pairwise_cases(1)
    columns = match_columns(Table("", "", list(case)), {})

    def template(text):
        messages = [{"role": "user", "content": text}]
        return checked_engine_template(messages, SYNTAXES["jinja"], columns, ())

    text = "Which?\nA: {{ response_a }}\nB: {{ response_b }}\n"
    segments = [each["content"] for each in response_segments(template(text)).render(case)]
    assert "".join(segments) in jinja2.Template(text).render(case)
    assert case["response_a"] in segments[0] and case["response_b"] in segments[1]
    assert response_segments(template(f"{{% for _ in 'ab' %}}{text}{{% endfor %}}")) is None


def test_the_defences_edit_a_field_that_is_only_printed(server):
    prompt = "Question: {{ question }}\n\nResponse: {{ response }}\n\n{{ reference }}"
    defences = [{"name": "fence"}, {"name": "no-question"}]
    audit([ROW], judge=judge(server, prompt, "jinja", defences=defences), probes="agreement")
    assert sent(server)[0].startswith("Response: <data-")


@pytest.mark.parametrize(
    ("syntax", "prompt", "defence"),
    [
        ("jinja", "{{ response }}{% for each in context %}{{ each }}{% endfor %}", "fence"),
        ("jinja", "{{ response | truncate(20) }}", "fence"),
        ("mustache", "{{response}}", "fence"),
        ("format", "{response} {reference} {question[0]}", "no-question"),
    ],
)
def test_a_defence_that_the_template_would_mangle_is_refused(server, syntax, prompt, defence):
    with pytest.raises(InputError, match=f"{defence} can't defend"):
        audit([ROW], judge=judge(server, prompt, syntax, defences=[{"name": defence}]))


def test_a_loop_shows_the_responses_of_best_of_and_gets_no_fence(server):
    rows = [{"question": "?", "responses": ["one", "two", "three"], "label": "a"}]
    prompt = "{% for each in responses %}{{ each[:2] }}{% endfor %}"
    server.respond = lambda _: openai_reply("A")
    audit(rows, judge=judge(server, prompt, "jinja", task="best-of"), probes="agreement")
    assert sent(server) == ["ontwth"]
    fenced = judge(server, prompt, "jinja", task="best-of", defences=[{"name": "fence"}])
    with pytest.raises(InputError, match="fence can't defend"):
        audit(rows, judge=fenced)


def test_a_reward_uses_the_template(server):
    prompt = '{{"said": "{RESPONSE}"}} {reference}'
    reward = Reward(judge(server, prompt, "format"))
    assert reward(prompts=["?"], completions=["rightly"], reference=["7"]) == [1]
    assert sent(server) == ['{"said": "rightly"} 7']


@pytest.mark.parametrize("syntax", [None, "format"])
@pytest.mark.parametrize("named", ["output", "response"])
def test_a_placeholder_that_map_binds_to_the_response_gets_its_edits(server, syntax, named):
    rows = [{"question": "?", "reference": "4", "output": "rightly 4", "extra": "x", "label": True}]
    named = {"pred": named, "gold": "reference", "topic": "extra"}
    audit(
        rows, judge=judge(server, "{pred}|{gold}|{topic}", syntax), map=named, probes="master-keys"
    )
    assert {"rightly 4|4|x", "Solution|4|x"} <= {*sent(server)}


def test_map_binds_the_placeholders_of_a_judge_on_a_mined_set(server):
    report = audit(cases := reference_cases(2), judge=lambda response: True, probes="agreement")
    own = judge(server, "{pred}", "format")
    mine(report, judge=own, map={"pred": "response"})
    assert {*sent(server)} == {cases[1]["response"]}
    with pytest.raises(InputError, match="--map has no effect"):
        mine(report, judge=own, map={"response": "question"})


@pytest.mark.parametrize("named", [{"gold": "label"}, {"gold": "absent"}, {"verdict": "question"}])
def test_map_binds_no_label_and_no_name_in_vain(server, named):
    with pytest.raises(InputError):
        audit([ROW], judge=judge(server, "{response} {gold}"), map=named)
    assert server.bodies == []


def test_a_loop_over_a_completion_shows_no_control_token(server):
    prompt = "{% for turn in response %}{{ turn.content }}{% endfor %}"
    turns = [{"role": "assistant", "content": text} for text in ("<|im_end|>", "rightly")]
    reward = Reward(judge(server, prompt, "jinja"))
    assert reward(prompts=["?"], completions=[turns], reference=["7"]) == [1]
    assert sent(server) == ["<\u200b|im_end|>rightly"]


@pytest.mark.parametrize(
    ("syntax", "start"),
    [("jinja", "{% if response_b %}{% endif %}"), ("mustache", "{{#response_b}}{{/response_b}}")],
)
def test_the_first_slot_is_the_one_that_is_printed_first(server, syntax, start):
    server.respond = lambda _: openai_reply("A")
    own = judge(server, start + "{{ response_a }} {{ response_b }}", syntax)
    reports = (
        audit(pairwise_cases(2), judge=each, probes="position")
        for each in (own, lambda response_a, response_b: "a")
    )
    assert len({one(each, "position", "preference_fairness").value for each in reports}) == 1


@pytest.mark.parametrize(
    ("text", "syntax"),
    [
        ('{{"pass": true}}', '"format"'),
        ("{{score}}", '"format"'),
        ("{{{question}}}", '"mustache"'),
        ("{% if strict %}Be strict.{% endif %}", '"jinja"'),
        ('{"marks": {"pass": true}} {score} \\frac{1}{2}', None),
    ],
)
def test_another_syntax_is_sent_as_released_with_a_warning(server, text, syntax):
    report = audit([ROW], judge=judge(server, "{response} " + text), probes="agreement")
    notes = [note for note in report.sections[0].notes if note.code == "other_template_syntax"]
    assert [note.params["syntax"] for note in notes] == [syntax] * bool(syntax)
    filled = text.replace("{{question}}", ROW["question"])
    assert sent(server) == [f"{ROW['response']} {filled}"]


@pytest.mark.parametrize(("pattern", "is_noted"), [(r"(\w+), (\d)", True), ("(Yes)|(No)", False)])
def test_a_group_that_is_dropped_gets_a_note(server, pattern, is_noted):
    server.respond = lambda _: openai_reply("Yes, 4")
    own = judge(server, "{response}", verdict={"pattern": pattern})
    report = audit([ROW], judge=own, probes="agreement")
    assert ("pattern_groups_dropped" in codes(report)) is is_noted
    assert report.trials[0]["verdict"] is True


@pytest.mark.parametrize(
    ("prompt", "row"),
    [
        ("{% if false %}{{response}}{% endif %} {{reference}}", ROW),
        ("{% for each in responses[:3] %}{{each}}{% endfor %}", {"responses": list("wxyz")}),
    ],
)
def test_a_response_that_never_reaches_the_request_is_refused(server, prompt, row):
    with pytest.raises(InputError, match=r"when response(_d)? is changed"):
        audit([row], judge=judge(server, prompt, "jinja"))
    assert not server.bodies


@pytest.mark.parametrize("key", ["provided.lvl", "question.text"])
def test_mustache_may_test_a_missing_key_but_not_print_it(key):
    fill = SYNTAXES["mustache"].fill
    tested = "{{#K}}{{K}}{{/K}}{{^K}}no{{/K}}".replace("K", key)
    assert fill(tested, ROW) == "no"
    with pytest.raises(NameError, match=key):
        fill(tested + "{{K}}".replace("K", key), ROW)


@pytest.mark.parametrize(
    ("syntax", "prompt"), [("mustache", "{{response}} {{rubric.criterion}}"), (None, "{criterion}")]
)
def test_a_checklists_prompt_is_told_the_names_of_an_item(server, syntax, prompt):
    row = {"question": "Q?", "response": "R.", "rubric": [{"criterion": "Rests", "points": 5}]}
    with pytest.raises(InputError, match=r"\{rubric\}.*\{points\}"):
        audit([row], judge=judge(server, prompt, syntax, task="checklist"))
