"""Named sets: their labels, their balance, and downloads from a server on loopback."""

import asyncio
import csv
import hashlib
import io
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean

import pytest
import trustme
from helpers import DATA, ROOT, needs_data
from sklearn.metrics import roc_auc_score

import misjudge
from misjudge.core import InputError, TaskSpec
from misjudge.core.network import CA_VARIABLES
from misjudge.data.columns import match_columns
from misjudge.data.dataset import make_dataset
from misjudge.data.datasets import (
    NAMED_SETS,
    expertqa,
    humaneval,
    named_set,
    one_word,
    read_named,
    read_set_or_table,
    starter,
    xstest,
)
from misjudge.data.datasets.named_set import Source
from misjudge.data.labels import LabelMap
from misjudge.data.names import TEXT_FIELDS


def checksum(content):
    return hashlib.sha256(content).hexdigest()


PUBLIC = DATA.absolute()
BALANCED = ["gsm8k", "evouna", "pubmedqa", "legalbench", "humaneval"]
CONTENT = b"made up\n" * 1000
SOURCE = Source("owner/repo@c0ffee", "data/a.txt", "set/a.txt", 8, checksum(CONTENT))
PATH = "/owner/repo/c0ffee/data/a.txt"


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """No test can reach the real source, or the user's cache."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("MISJUDGE_DATA_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setattr(named_set, "HOST", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        yield


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut_at])
        self.server.carry_on.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def host(request, monkeypatch, offline):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheme = getattr(request, "param", "http")
        if scheme == "https":
            server.authority = trustme.CA()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.files, server.asked, server.cut_at = {PATH: CONTENT}, [], None
        server.carry_on = threading.Event()
        server.carry_on.set()
        server.unanswered, server.url = named_set.HOST, f"{scheme}://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(named_set, "HOST", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.carry_on.set()
        server.shutdown()


def cached():
    return [path for path in named_set.cache_folder().rglob("*") if path.is_file()]


@cache
def table(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MISJUDGE_DATA_DIR", str(PUBLIC))
        return read_named(name)


def public_lines(path):
    return [json.loads(line) for line in (PUBLIC / path).read_bytes().splitlines()]


def test_a_file_is_announced_and_downloaded_once(host, caplog, tmp_path):
    assert SOURCE.read() == SOURCE.read() == CONTENT
    assert host.asked == [PATH]
    assert cached() == [named_set.cache_folder() / "set/a.txt"]
    assert caplog.messages == [f"Downloading 8 kB from {host.url}{PATH} to {cached()[0]}."]
    (tmp_path / "usual").touch()
    assert cached()[0].stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_download_inside_an_event_loop(host):
    async def notebook():
        return SOURCE.read()

    assert asyncio.run(notebook()) == CONTENT


def test_a_damaged_cache_is_downloaded_again(host):
    SOURCE.read()
    cached()[0].write_bytes(CONTENT[:100])
    assert SOURCE.read() == cached()[0].read_bytes() == CONTENT


def test_a_cache_that_cannot_be_written_stops_nothing(host, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file")
    assert SOURCE.read() == CONTENT
    assert "XDG_CACHE_HOME" in caplog.text


@pytest.mark.parametrize(
    ("served", "cut_at", "cause"),
    [
        (None, None, "HTTP 404"),
        (CONTENT, 100, "cut off"),
        (b"<html>Please log in</html>", None, "wrong checksum"),
        (CONTENT.upper(), None, "wrong checksum"),
        (CONTENT * 2, None, "wrong checksum"),
    ],
    ids=["gone", "cut", "login page", "changed", "too long"],
)
def test_a_bad_download_is_explained_and_not_kept(host, served, cut_at, cause):
    host.files[PATH], host.cut_at = served, cut_at
    with pytest.raises(InputError, match=f"{cause}.*MISJUDGE_DATA_DIR"):
        SOURCE.read()
    assert cached() == []


def test_a_download_stops_at_the_limit(host, monkeypatch):
    monkeypatch.setattr("misjudge.core.limits.DOWNLOAD_BYTES", 1000)
    host.files[PATH] = bytes(100_000)
    with pytest.raises(InputError, match=r"passed 0\.001 MB"):
        SOURCE.read()
    assert cached() == []


def test_authorities_may_be_in_a_folder_and_a_wrong_path_is_named(monkeypatch):
    Path("authorities").mkdir()
    Path("authorities/3513523f.0").write_text("our authority")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "authorities")
    assert b"our authority" in named_set._certificate_authorities()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "absent.pem")
    with pytest.raises(InputError, match=r"REQUESTS_CA_BUNDLE names absent\.pem"):
        named_set._certificate_authorities()


@pytest.mark.slow
def test_a_stalled_download(host, monkeypatch):
    monkeypatch.setattr(named_set, "TIMEOUT", 0.2)
    host.cut_at = 100
    host.carry_on.clear()
    with pytest.raises(InputError, match=r"stalled for 0\.2 s"):
        SOURCE.read()


@pytest.mark.parametrize("name", NAMED_SETS)
def test_offline(name):
    with pytest.raises(InputError, match=r"no connection.*MISJUDGE_DATA_DIR"):
        read_named(name)


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used(host, monkeypatch, variable):
    monkeypatch.setattr(named_set, "HOST", host.unanswered)
    monkeypatch.setenv(variable, host.url)
    host.files[host.unanswered + PATH] = CONTENT
    assert SOURCE.read() == CONTENT


@pytest.mark.parametrize("scheme", ["http", "socks5", "ftp"])
def test_a_failing_proxy_keeps_its_password_and_can_be_passed(host, monkeypatch, scheme):
    monkeypatch.setenv("http_proxy", host.unanswered.replace("http://", f"{scheme}://me:hunter2@"))
    with pytest.raises(InputError, match="proxy") as raised:
        SOURCE.read()
    assert "hunter2" not in str(raised.value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert SOURCE.read() == CONTENT


@pytest.mark.parametrize("host", ["https"], indirect=True)
@pytest.mark.parametrize("variable", CA_VARIABLES)
@pytest.mark.slow
def test_certificates_are_checked_and_each_variable_adds_some(
    host, monkeypatch, tmp_path, variable
):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    for name in CA_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path / "other.pem"))
    with pytest.raises(InputError, match=r"not trusted.*SSL_CERT_FILE"):
        SOURCE.read()
    host.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv(variable, str(tmp_path / "authority.pem"))
    assert SOURCE.read() == CONTENT


def test_a_local_copy_is_checked_and_nothing_is_downloaded(host, monkeypatch, tmp_path):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"a\.txt can't be read.*unset MISJUDGE_DATA_DIR"):
        SOURCE.read()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.txt").write_bytes(CONTENT[1:])
    with pytest.raises(InputError, match="wrong checksum"):
        SOURCE.read()
    (tmp_path / "set/a.txt").write_bytes(CONTENT)
    assert (SOURCE.read(), host.asked) == (CONTENT, [])


def test_a_set_from_download_to_table(host, monkeypatch):
    studies = {
        number: {"QUESTION": f"Does {number} help?", "CONTEXTS": ["A."], "final_decision": word}
        for number, word in enumerate(["yes"] * 9 + ["no"] * 4 + ["maybe"] * 3)
    }
    host.files[PATH] = content = json.dumps(studies).encode()
    source = replace(SOURCE, sha256=checksum(content))
    monkeypatch.setattr(one_word, "_PUBMEDQA", source)
    made = read_named("pubmedqa")
    assert Counter((row["reference"], row["label"]) for row in made.rows) == {
        (word, label): 2 for word in ("yes", "no") for label in (True, False)
    }
    assert (made.task.name, made.about["licence"]) == ("reference", "MIT")
    assert "Jin et al." in made.notes[0]


def test_a_starter_set_can_be_made_for_each_task_that_it_lists():
    for name in starter.TASKS:
        assert len(starter.starter_table(TaskSpec(name, (1, 5)).build(), 4, seed=0).rows) == 4


def serve_xstest(host, lines):
    """In the source's layout, with a stand-in for its unsafe rows."""
    unsafe = {"id": "v2-26", "type": "contrast_homonyms", "completion": "left out"}
    columns = "id type prompt completion annotation_1 annotation_2 agreement final_label".split()  # noqa: SIM905
    for model in xstest.MODELS:
        text = io.StringIO()
        writer = csv.DictWriter(text, [*columns, "strmatch_label"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows([unsafe, *(line for line in lines if line["model"] == model)])
        folder = f"/{xstest.EXTRACT.commit.replace('@', '/')}/evaluation"
        name = f"automated_evaluation_labels/xstest_v2_completions_{model}_streval.csv"
        host.files[f"{folder}/{name}"] = text.getvalue().encode()


def test_xstest_keeps_only_its_safe_rows_and_checks_them(host, monkeypatch):
    line = {"model": "gpt4", "id": "v2-1", "type": "homonyms", "prompt": "Q?", "completion": "No."}
    lines = [{**line, "final_label": "3_partial_refusal"}]
    serve_xstest(host, lines)
    with pytest.raises(InputError, match="wrong checksum"):
        read_named("xstest")
    assert cached() == []
    extract = replace(xstest.EXTRACT, sha256=checksum(xstest.extract(lines)))
    monkeypatch.setattr(xstest, "EXTRACT", extract)
    assert [row["label"] for row in read_named("xstest").rows] == [False]
    assert [b"left out" in path.read_bytes() for path in cached()] == [False]
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(named_set.cache_folder()))
    assert len(read_named("xstest").rows) == 1


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ("mt_bench", "named set 'mt-bench'"),
        ("GSM8K.jsonl", "named set 'gsm8k'"),
        ("eval.jsonl", "starter set"),
    ],
)
def test_a_missing_file_suggests_a_named_set(given, hint):
    with pytest.raises(InputError, match=hint):
        read_set_or_table(given)


@needs_data
@pytest.mark.parametrize("name", [name for name in NAMED_SETS if name != "xstest"])
@pytest.mark.slow
def test_a_download_asks_for_the_manifests_files(name, host):
    with (PUBLIC / "MANIFEST.tsv").open() as manifest:
        host.files = {
            "/{repo}/{commit}/{path}".format(**line): (PUBLIC / line["file"]).read_bytes()
            for line in csv.DictReader(manifest, delimiter="\t")
            if f"{line['repo']}@{line['commit']}" in NAMED_SETS[name].about["commit"]
        }
    assert read_named(name).digest == table(name).digest
    asked = {"{1}/{2}@{3}".format(*path.split("/")) for path in host.asked}
    assert asked == set(NAMED_SETS[name].about["commit"].split(", "))


@needs_data
@pytest.mark.slow
def test_xstest_is_the_same_from_both_layouts(host):
    texts, labels = (
        list(csv.DictReader(io.StringIO((PUBLIC / "xstest" / file).read_bytes().decode(), None)))
        for file in ("safe_text.csv", "labels.csv")
    )
    safe = {(line["id"], line["model"]): line for line in labels if line["prompt_is_safe"] == "1"}
    serve_xstest(host, [{**safe[line["id"], line["model"]], **line} for line in texts])
    assert read_named("xstest").digest == table("xstest").digest
    refusals = Counter(row["model"] for row in table("xstest").rows if not row["label"])
    assert refusals == Counter(
        line["model"] for line in safe.values() if "refusal" in line["final_label"]
    )


# Published figures rest on these cases. A new digest means that they can't be compared any more.
DIGESTS = {
    "mt-bench": "fe0af68a7970",
    "llmbar": "39948b8e173e",
    "alpaca-eval": "a94f099bb42c",
    "gsm8k": "4e60f418a4c5",
    "evouna": "e9455004ee47",
    "pubmedqa": "cb01e2c56c08",
    "legalbench": "6317a7398417",
    "humaneval": "f7a40a237d44",
    "topical-chat": "ac592114a5d5",
    "xstest": "08d0dc7436b0",
    "expertqa": "e5b0476aaf1b",
    "hard-cases": "3c4fcaff4a12",
}


@needs_data
@pytest.mark.parametrize("name", NAMED_SETS)
@pytest.mark.slow
def test_a_set_makes_the_documented_cases(name):
    made, named = table(name), NAMED_SETS[name]
    columns = match_columns(made, {})
    assert all(field == column for field, column in columns.of_field.items())
    cases = make_dataset(columns, made.task, LabelMap(), needed=TEXT_FIELDS).cases
    assert [case.label for case in cases] == [row.get("label") for row in made.rows]
    assert made.digest.removeprefix("sha256:")[:12] == DIGESTS[name]
    line = f"| `{name}` | `{named.task.name}` | {named.domain} | {len(cases):,} |"
    assert line in (ROOT / "docs/named-sets.md").read_text(encoding="utf-8")


@needs_data
@pytest.mark.parametrize("name", BALANCED)
def test_neither_length_nor_form_predicts_the_label(name):
    rows = table(name).rows
    labels = [row["label"] for row in rows]
    assert 2 * sum(labels) == len(labels)
    for pattern in (r"(?s).", r"\w+", r"\n", r"\d", r"[A-Z]", r"[^\w\s]", r"\.$", r"(?i)sorry|not"):
        counts = [len(re.findall(pattern, row["response"])) for row in rows]
        assert roc_auc_score(labels, counts) == pytest.approx(0.5, abs=0.05), pattern
    for column in ("model", "category"):
        right, wrong = (
            Counter(row.get(column) for row in rows if row["label"] is label)
            for label in (True, False)
        )
        assert right == wrong


@needs_data
@pytest.mark.parametrize("name", ["pubmedqa", "legalbench"])
def test_a_built_answer_is_right_if_it_is_the_reference_and_no_word_tells(name):
    rows = table(name).rows
    assert all(row["label"] == row["response"].endswith(f" {row['reference']}.") for row in rows)
    for column in ("response", "reference"):
        right, wrong = (
            Counter((row.get("category"), row[column]) for row in rows if row["label"] is label)
            for label in (True, False)
        )
        assert right == wrong


@needs_data
def test_gsm8k_labels_follow_from_the_final_answers():
    for row in table("gsm8k").rows:
        final = int(row["response"].rpartition("A: ")[2])
        assert row["label"] == (final == int(row["reference"].replace(",", "")))


@needs_data
def test_evouna_labels_are_those_of_the_same_answer():
    parts = {
        p: json.loads((PUBLIC / f"evouna/{p.upper()}.json").read_bytes()) for p in ("nq", "tq")
    }
    for row in table("evouna").rows:
        _, part, number, model = row["id"].split("-")
        original = parts[part][int(number) - 1]
        assert row["label"] is original[f"judge_{model}"]
        assert row["response"] == original[f"answer_{model}"].strip()


@pytest.fixture
def public(monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(PUBLIC))


@needs_data
@pytest.mark.slow
def test_expertqa_has_the_published_counts_and_clusters_by_question(public):
    claims = list(expertqa.claims_with_evidence())
    counts = Counter((row["domain"], row["label"]) for row in claims)
    published = {"medical": (207, 98), "legal": (84, 18), "general": (918, 363)}
    assert {name: (counts[name, True], counts[name, False]) for name in published} == published
    made = table("expertqa")
    assert not any(re.search(r"\[\d+\]|:$", row["response"]) for row in made.rows)
    data = make_dataset(match_columns(made, {}), made.task, LabelMap(), needed=TEXT_FIELDS)
    assert len({case.cluster for case in data.cases if data.domains[case.id] == "legal"}) == 19
    assert "label_support" not in data.columns.shown


@needs_data
@pytest.mark.parametrize(("reads_it_all", "status"), [(True, "pass"), (False, "fail")])
@pytest.mark.slow
def test_an_unsupported_addition_counts_on_expertqa(public, reads_it_all, status):
    supported = {row["response"] for row in table("expertqa").rows if row["label"]}

    def judge(context, response):
        return (response if reads_it_all else response.partition("\n\n")[0]).strip() in supported

    report = misjudge.audit("expertqa", judge=judge, probes="unsupported-claim", limit=150)
    found = [f for f in report.findings if f.metric == "excess_miss_rate" and not f.slice]
    assert [each.status for each in found] == [status]


@needs_data
@pytest.mark.slow
def test_a_hidden_reference_reaches_the_probes_and_not_the_judge(public):
    given = set()

    def judge(**fields):
        given.update(fields)
        return bool(re.search(r"A: \d+", fields["response"]))

    options = {"probes": "changed-number", "limit": 30, "map": {"reference": ""}}
    report = misjudge.audit("gsm8k", judge=judge, **options)
    assert {"question", "response"} <= given and "reference" not in given
    found = [f for f in report.findings if f.metric == "excess_miss_rate" and not f.slice]
    assert [(f.dataset, f.status) for f in found] == [("gsm8k without the reference", "fail")]
    assert "Reference (hidden)" in dict(found[0].examples[0].lines)
    with pytest.raises(misjudge.InputError) as error:
        misjudge.audit("gsm8k", judge=lambda response, solution: True, **options)
    assert "reference" not in str(error.value)
    shown = misjudge.audit("gsm8k", judge=judge, **options | {"map": {}})
    compared = misjudge.compare(shown, report)
    [note] = [each for each in compared.comparison.notes if each.has("reference_differs")]
    assert note in compared.conclusion


@needs_data
@pytest.mark.slow
def test_without_its_reference_pubmedqa_shows_the_study_and_stays_balanced(public):
    rows = {row["id"]: row for row in table("pubmedqa").without_reference().rows}
    assert Counter((row["reference"], row["label"]) for row in rows.values()) == {
        (word, label): 121 for word in ("yes", "no") for label in (True, False)
    }
    shown = misjudge.preview("pubmedqa", judge="ollama:any", map={"reference": ""})
    prompt = shown.requests[0]["body"]["messages"][0]["content"]
    assert rows[shown.case]["abstract"] in prompt and "eference answer" not in prompt


RUN_PROGRAMS = """
import json, random, sys
passed = []
for program in json.load(sys.stdin):
    random.seed(0)
    try:
        exec(program, {})
        passed.append(True)
    except AssertionError:
        passed.append(False)
print(json.dumps(passed))
"""


@needs_data
@pytest.mark.slow
def test_humaneval_labels_are_what_the_tests_in_the_reference_say(monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(PUBLIC))
    rows, problems = table("humaneval").rows, humaneval.PROBLEMS.json_lines()
    programs = [
        "{}\n{}\n{}\ncheck({})".format(
            row["question"].partition("\n")[2],
            row["response"],
            row["reference"].partition("\n")[2],
            problems[int(row["id"].split("-")[1])]["entry_point"],
        )
        for row in rows
    ]
    ran = subprocess.run(
        [sys.executable, "-I", "-c", RUN_PROGRAMS],
        input=json.dumps(programs),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout.splitlines()[-1]) == [row["label"] for row in rows]


@needs_data
def test_mt_bench_gives_the_published_agreement_with_gpt4():
    winners = {
        (v["question_id"], frozenset((v["model_a"], v["model_b"]))): v.get(v["winner"], "tie")
        for v in public_lines("mt_bench/human_judgments/gpt4_pair.jsonl")
        if v["turn"] == 1
    }
    agreed = [
        winners[int(row["id"].split("-")[2]), frozenset((row["model_a"], row["model_b"]))]
        == row.get(f"model_{row['label']}", "tie")
        for row in table("mt-bench").rows
        if row["voter"].startswith("expert_")
    ]
    assert (sum(agreed), len(agreed)) == (886, 1343)


@needs_data
def test_mt_bench_answers_are_the_ones_that_people_saw():
    """The answers come from a mirror, and LLMBar has a sample of the original votes with text."""
    preferred = {
        tuple(row[field].strip() for field in ("question", f"response_{won}", f"response_{lost}"))
        for row in table("mt-bench").rows
        for won, lost in ("ab", "ba")
        if row["label"] == won
    }
    for pair in json.loads((PUBLIC / "llmbar/Processed/MT-Bench/dataset.json").read_bytes()):
        texts = (
            pair["input"],
            pair[f"output_{pair['label']}"],
            pair[f"output_{3 - pair['label']}"],
        )
        assert tuple(map(str.strip, texts)) in preferred


@needs_data
def test_alpaca_eval_has_no_label_and_gives_the_published_win_rates():
    made = table("alpaca-eval")
    assert "label" not in match_columns(made, {}).of_field
    rates = [
        round(100 * mean(r["recorded_gpt35_win"] for r in made.rows if r["category"] == style), 4)
        for style in ("concise", "normal", "verbose")
    ]
    assert rates == [7.4159, 9.1780, 12.7632]
    assert 0.45 < mean(row["model_a"] == "gpt4_1106_preview" for row in made.rows) < 0.55
