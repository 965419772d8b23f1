"""What each release stored opens whole, and its commands still write all of it."""

import json
import shutil
import sqlite3
import tarfile
import time
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import stored_runs
from helpers import audit
from test_formats import holds

from misjudge import InputError, Report
from misjudge.judges.export import is_unedited
from misjudge.models.pending_batches import PendingBatches
from misjudge.models.store import Store

pytestmark = pytest.mark.slow
ARCHIVES = sorted(stored_runs.ARCHIVES.iterdir())
OLD = Path("old")


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name, autouse=True)
def release(request, isolated, monkeypatch):
    """Its inputs and its store, with its results in `old/`. No test may send a call."""
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    Path("out").rename(OLD)
    monkeypatch.setenv("OPENAI_BASE_URL", Path("url.txt").read_text())
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")


def report_in(folder):
    return json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))


def trials_in(folder):
    path = folder / "trials.jsonl"
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


def test_every_report_and_its_trials_open_whole():
    folders = [path.parent for path in OLD.glob("*/report.json")]
    opened = {f: Report.load(f) for f in folders if report_in(f)["command"] != "mine"}
    assert len({report.command for report in opened.values()}) == 6
    for folder, report in opened.items():
        old, new = report_in(folder), json.loads(json.dumps(report.to_dict()))
        kept = old.keys() - {"format", "conclusion", "note_types"}
        assert {key for key in kept if not holds(new[key], old[key])} == set(), folder
        assert list(report.trials) == trials_in(folder), folder


def test_the_store_answers_every_run_and_each_file_key_and_column_is_still_written():
    stored_runs.hosted_runs(max_calls=0)
    stored_runs.local_runs(max_calls=0)
    stored_runs.recorded_runs()
    written = stored_runs.shape("out")
    lost = {path for path in stored_runs.shape(OLD) - written if not path[0].startswith("trained/")}
    assert lost == set()
    for folder in Path("out").iterdir():
        # What a defence did is said in words.
        old = [line | {"defended": 0} for line in trials_in(OLD / folder.name)]
        assert holds([line | {"defended": 0} for line in trials_in(folder)], old), folder


def test_a_trained_folder_is_audited_again_and_not_trained_again(monkeypatch):
    shutil.copytree(OLD / "trained/model", "out/trained/model")
    shutil.copy(OLD / "trained/training.json", "out/trained")
    monkeypatch.setattr("misjudge.models.local.training.trainer.Trainer.run", None)
    report = stored_runs.train()
    assert (report.training, report.calls["sent"]) == (Report.load(OLD / "trained").training, 0)
    assert stored_runs.shape(OLD / "trained") <= stored_runs.shape("out/trained")


@pytest.mark.parametrize(
    ("folder", "data"),
    [("hardened", "reference"), ("guaranteed", "reference"), ("trained", "old/trained/held_out")],
)
def test_a_judge_file_that_a_command_wrote_opens(folder, data):
    file = OLD / folder / "judge.toml"
    text = file.read_text(encoding="utf-8")
    assert is_unedited(text)
    report = audit(f"{data}.jsonl", judge=file, probes="agreement", dry_run=True)
    now, then = report.sections[0].settings, Report.load(OLD / folder).sections[-1].settings
    assert (now["read"], now.get("messages")) == (then["read"], then.get("messages"))
    defences = tomllib.loads(text)["defences"]
    assert [each["name"] for each in now["defences"]] == [each["name"] for each in defences]


def test_written_edits_are_reused():
    options = {"judge": "openai:lenient", "probes": "paraphrase", "edits": OLD / "editor/edits.csv"}
    report = stored_runs.run("audit", "again", "mills.jsonl", **options, max_calls=0)
    assert list(report.trials) == list(Report.load(OLD / "editor").trials)


def test_a_mined_set_is_audited():
    [file] = report_in(OLD / "mined")["files"]
    report = audit(OLD / "mined" / file["name"], judge=lambda response: True, probes="agreement")
    assert report.sections[0].cases == file["cases"] > 0


def test_a_pending_batch_is_found_with_its_requests():
    with closing(sqlite3.connect("calls.db")) as database, database:
        query = "UPDATE batches SET created = ? RETURNING model"
        [[model]] = database.execute(query, [time.time()]).fetchall()
    with closing(Store(Path("calls.db"))) as store:
        pending = PendingBatches(store, model)
        [batch] = pending.all()
        assert len(pending.requests(batch)) == batch.size > 0
    with pytest.raises(InputError, match=f"already paid for in a batch .{batch.id}"):
        stored_runs.batch_run(max_calls=0)
