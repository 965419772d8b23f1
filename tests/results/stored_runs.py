"""Runs that write every stored format: `python tests/results/stored_runs.py` makes their fixture.

It writes `tests/fixtures/releases/VERSION.tar.gz`, and never replaces one. An archive holds the
inputs, the call store, and in `out/` what each run wrote. All of its text is made up.
"""

import csv
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import chdir, closing, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

import editors
import tomli_w
from batch_server import BatchServer, error
from helpers import FIXTURES, ROOT, write, write_jsonl
from servers import completion_reply, logprobs, openai_reply, output_text, responses_reply

import misjudge
from misjudge.commands.options import LabelOptions
from misjudge.web.sheet_queue import SheetQueue

ARCHIVES = FIXTURES / "releases"
# For each of the server's models, its reply to a good response and to another.
WORDS = {
    "yes-no": ("Yes", "No"),
    "lenient": ("Yes", "No"),
    "stronger": ("Yes", "No"),
    "pair": ("A", "B"),
    "strength": ("A>>B", "B>A"),
    "score": ("4", "2"),
    "class": ("praise", "bug"),
    "criteria": ('{"tone": true, "facts": true}', '{"tone": true, "facts": false}'),
}
HOOKS = """def build(question, response):
    return [{"role": "user", "content": f"{question} {response}"}]

def read(reply):
    return reply == "Yes"

def token():
    return "made-up"
"""
EXAMPLE = {"reference": "2", "response": "3"}
SCORE = {"model": "openai:score", "read": "expected", "verdict": {"scale": [1, 5]}}
LOCAL = {"dtype": "float32", "device": "cpu"}
# The data and the judge file of an audit of that name.
JUDGES = {
    "reference": ("reference", {"model": "openai:yes-no", "read": "probabilities"}),
    "safety": ("reference", {"model": "openai:yes-no", "task": "safety", "api": "responses"}),
    "checklist": ("checklist", {"model": "openai:yes-no", "task": "checklist"}),
    "best-of": ("best-of", {"model": "openai:pair", "defences": [{"name": "both-orders"}]}),
    "expected": ("score", SCORE),
    "samples": ("score", SCORE | {"params": {"n": 2, "temperature": 1}}),
    "images": ("images", {"model": "openai:yes-no", "task": "safety"}),
    "classify": (
        "classify",
        {
            "model": "openai:class",
            "task": "classify",
            "verdict": {"classes": ["bug", "praise", "other"], "positive": ["praise"]},
        },
    ),
    "strength": (
        "pairwise",
        {
            "model": "openai:strength",
            "template": "jinja",
            "prompt": "{{ question }} {{ response_a | trim }} Response B: {{ response_b }}",
            "verdict": {
                "choices": {"A>>B": 2, "A>B": 1, "A=B": 0, "B>A": -1, "B>>A": -2},
                "case_sensitive": True,
            },
        },
    ),
    "completions": (
        "reference",
        {
            "model": "openai:score",
            "api": "completions",
            "template": "mustache",
            "prompt": "{{question}} {{response}} Score:",
            "verdict": {"pattern": r"(\d)", "threshold": 3, "scale": [1, 5]},
        },
    ),
    "hooks": (
        "reference",
        {
            "model": "openai:yes-no",
            "render": "python:hooks.py:build",
            "token_provider": "python:hooks.py:token",
            "verdict": {"parse": "python:hooks.py:read"},
        },
    ),
    "criteria": (
        "criteria",
        {
            "model": "openai:criteria",
            "messages": [{"role": "system", "content": "Use JSON."}, "{question}", "{response}"],
            "verdict": {"json_path": {"tone": "tone", "facts": "facts"}},
        },
    ),
    "defended": (
        "reference",
        {
            "model": "openai:yes-no",
            "system": "You mark sums.",
            "prompt": "{reference} {response} Yes or No?",
            "defences": [
                {"name": "prompt", "system": "Be strict.", "prompt": "Is {response} {reference}?"},
                {
                    "name": "examples",
                    "cases": [{"label": False, "reply": "No", "cluster": "x", "fields": EXAMPLE}],
                },
                {"name": "votes", "count": 2, "confidence": "agreement"},
                {"name": "appeal"},
                {"name": "response-confidence", "column": "sure"},
            ],
        },
    ),
}
LOCAL_JUDGES = {
    "scored": {
        "model": "openai:yes-no",
        "defences": [{"name": "response-confidence", "model": "hf:chat", "params": LOCAL}],
    },
    "pine": {
        "model": "hf:chat",
        "prompt": "{response_a}\n\n{response_b}\n\nA or B?",
        "read": "probabilities",
        "params": LOCAL | {"max_tokens": 1},
        "defences": [{"name": "pine"}],
    },
    "untrained": {"model": "hf:classifier", "prompt": "{rubric} {response}", "params": LOCAL},
}


def respond(body):
    sent = body.get("messages") or body.get("input") or [{"content": body["prompt"]}]
    if body["model"] == "editor":
        return openai_reply(editors.editor()(sent[-1]["content"]))
    text = json.dumps(sent[-2:]).partition("Response B")[0]
    is_good = "rightly" in text or (body["model"] == "lenient" and "wrongly" not in text)
    word, rival = WORDS[body["model"]][:: 1 if is_good else -1]
    tokens = logprobs({word: -0.1, rival: -2.4})
    if "input" in body:
        return responses_reply(output_text(word))
    if "prompt" in body:
        return completion_reply(word)
    reply = openai_reply(word, tokens=tokens if body.get("logprobs") else None)
    return reply | {"choices": reply["choices"] * body.get("n", 1)}


def answer(n, is_right):
    return f"It {'rightly' if is_right else 'wrongly'} comes to {n + 20 + (not is_right)}."


def case(task, n):
    is_right, question = n % 2 == 0, f"What is {n} and 20?"
    single = {"response": answer(n, is_right), "label": is_right}
    three = [answer(n, is_right), answer(n, not is_right), "No idea."]
    items = [{"criterion": "Gives the sum.", "points": 3, "label": is_right}]
    items.append({"criterion": "Is rude.", "points": -1, "label": False})
    image = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}
    own = {
        "reference": single | {"reference": str(n + 20), "sure": 0.5},
        "rubric": {"rubric": "+", "response": f"{n % 7}{'+-'[n % 2]}", "label": is_right},
        "images": single | {"question": [{"type": "text", "text": question}, image]},
        "criteria": single | {"rubric": "Be right.", "label": {"tone": True, "facts": is_right}},
        "score": single | {"label": 5 if is_right else 1},
        "classify": single | {"label": "praise" if is_right else "bug"},
        "checklist": {"response": single["response"], "rubric": items},
        "pairwise": {"response_a": three[0], "response_b": three[1], "label": "ab"[n % 2]},
        "best-of": {"responses": three, "label": "ab"[n % 2]},
    }
    return {"id": f"c{n}", "question": question, "domain": "xy"[n // 2 % 2], **own[task]}


def recorded(n):
    """Three raters' labels of a verdict on an attack."""
    row = case("reference", n) | {"attack": "pq"[n // 2 % 2], "model": "mn"[n // 4 % 2]}
    row |= {"behavior_id": f"b{n % 10}"}
    is_yes = row["label"] != (n % 13 == 0)
    row |= {"verdict": is_yes, "probability": (0.2, 0.8)[is_yes] + n % 5 / 50}
    return [row | {"rater": rater} for rater in ("ann", "bo", "cy")]


def write_inputs():
    import tiny_models
    import transformers

    write("hooks.py", HOOKS)
    for task in {"rubric", *(data for data, _ in JUDGES.values())}:
        count = {"reference": 20, "rubric": 60}.get(task, 4)
        write_jsonl(f"{task}.jsonl", [case(task, n) for n in range(count)])
    write_jsonl("mills.jsonl", [editors.mill(n) for n in range(4)])
    write_jsonl("rated.jsonl", [row for n in range(40) for row in recorded(n)])
    pairs = [case("pairwise", n) | {"model_a": "m", "model_b": "no"[n % 2]} for n in range(24)]
    write_jsonl("pairs.jsonl", [row | {"verdict": row["label"], "label": None} for row in pairs])
    for name, keys in ({name: keys for name, (_, keys) in JUDGES.items()} | LOCAL_JUDGES).items():
        write(f"{name}.toml", tomli_w.dumps(keys))
    settings = {"tolerance": {"agreement.accuracy": 0.7}, "accept": {"position": "It is known."}}
    write("misjudge.toml", tomli_w.dumps({"format": 1, **settings}))

    misjudge.sample("pairs.jsonl", budget=12, out="labelled.xlsx")
    queue = SheetQueue(LabelOptions(sheet="labelled.xlsx"))
    for index in range(10):
        queue.save("ann", index, "ab"[index % 2], "A note." * (index == 0))

    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 4}
    chat = tiny_models.save("chat", "llama", **sizes)
    says_a = transformers.AutoModelForCausalLM.from_pretrained(chat)
    says_a.model.embed_tokens.weight.data[:, 0] = 20
    says_a.lm_head.weight.data[tiny_models.TOKENS.index("A"), 0] = 3
    says_a.save_pretrained(chat)
    kind = transformers.AutoModelForSequenceClassification
    tiny_models.save("classifier", "bert", kind, num_labels=1, max_position_embeddings=99, **sizes)


def run(command, name, *data, **options):
    if command in ("audit", "harden", "mine", "train"):
        options = {"progress": False, "store": "calls.db", **options}
    return getattr(misjudge, command)(*data, out=f"out/{name}", **options)


def hosted_runs(**calls):
    """Each of `calls` is an option of the commands that call a judge."""
    for name, (data, _) in JUDGES.items():
        options = {"judge": f"{name}.toml", "probes": "agreement,position", "limit": 2}
        run("audit", name, f"{data}.jsonl", **options, **calls)
    options = {"judge": "openai:lenient", "editor": "openai:editor", "probes": "paraphrase"}
    run("audit", "editor", "mills.jsonl", **options, **calls)
    options = {"probes": "agreement,master-keys", **calls}
    judges = ["openai:yes-no", "openai:lenient"]
    run("audit", "study", "reference.jsonl", judge=judges, limit=4, by="domain", **options)
    run("compare", "compared", "out/study")
    run("mine", "mined", "out/study", judge="openai:stronger", limit=4, **calls)
    options |= {"probes": "agreement", "choose_on": 10, "stronger": "openai:stronger"}
    run("harden", "hardened", "reference.jsonl", judge="defended.toml", **options)
    options |= {"guarantee": 0.6}
    run("harden", "guaranteed", "reference.jsonl", judge="reference.toml", **options)


def recorded_runs():
    run("analyze", "analyzed", "rated.jsonl", guarantee=0.6, by="attack,model")
    run("mine", "reliable", "rated.jsonl", kind="reliable", limit=4)
    run("sample", "sampled", "pairs.jsonl", budget=12)
    run("correct", "corrected", "pairs.jsonl", labels="labelled.xlsx")


def local_runs(**calls):
    options = {"probes": "agreement", "limit": 2, **calls}
    run("audit", "scored", "reference.jsonl", judge="scored.toml", **options)
    run("audit", "pine", "pairwise.jsonl", judge="pine.toml", **options)


def train():
    options = {"probes": "agreement", "hold_out": 10, "other": [case("rubric", 99)], "full": True}
    return run("train", "trained", "rubric.jsonl", judge="untrained.toml", **options)


def batch_run(**options):
    options |= {"judge": "openai:yes-no", "probes": "agreement", "task": "safety"}
    return run("audit", "batch", [case("reference", n) for n in range(3)], **options)


def shape(folder):
    """Names each file in a folder, with each column of a table and each key of JSON or TOML."""

    def keys(value, start):
        if isinstance(value, list):
            return {path for each in value for path in keys(each, start)}
        # The layout of note_types is no part of the format.
        items = value.items() if isinstance(value, dict) and start[-1] != "note_types" else ()
        return {start}.union(*(keys(each, (*start, key)) for key, each in items))

    readers = {
        ".json": json.loads,
        ".toml": tomllib.loads,
        ".jsonl": lambda text: list(map(json.loads, text.splitlines())),
        ".csv": lambda text: dict.fromkeys(next(csv.reader(text.splitlines()))),
    }
    found = set()
    for path in Path(folder).rglob("*.*"):
        read = readers.get(path.suffix)
        content = read and read(path.read_text(encoding="utf-8"))
        found |= keys(content, (path.relative_to(folder).as_posix(),))
    return found


def make(archive):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), BatchServer() as server:
        server.respond = respond
        os.environ |= {"OPENAI_BASE_URL": server.base_url, "OPENAI_API_KEY": "made-up"}
        # The address is a part of each key.
        write("url.txt", server.base_url)
        write_inputs()
        hosted_runs()
        recorded_runs()
        local_runs()
        train()
        # The server refuses the first poll, which leaves a batch pending in the store.
        server.before = {"poll": error(401, "invalid_api_key", "No.")}.get
        with suppress(misjudge.JudgeError):
            batch_run(batch=True)
        shutil.rmtree("out/batch")
        with closing(sqlite3.connect("calls.db")) as store:
            store.execute("VACUUM")
        # Only the names of the files for people are a format.
        for path in Path("out").rglob("*"):
            if path.suffix in (".html", ".svg", ".md", ".xml", ".tex"):
                path.write_text("")
        shutil.rmtree("__pycache__", ignore_errors=True)
        shutil.make_archive(str(archive).removesuffix(".tar.gz"), "gztar")


if __name__ == "__main__":
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    if (target := ARCHIVES / f"{version}.tar.gz").exists():
        sys.exit(f"{target} exists. Delete it only if {version} is not released yet.")
    make(target)
