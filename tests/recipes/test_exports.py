"""The export commands of docs/recorded.md, on what its Python exported."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES
from page import recipe


@pytest.mark.parametrize(
    ("tool", "cases", "missing"),
    [("Langfuse", 9, 0), ("LangSmith", 10, 1), ("Phoenix", 10, 1), ("MLflow", 11, 2)],
)
@pytest.mark.slow
def test_the_judge_is_right_on_six_of_eight(tool, cases, missing):
    shutil.copytree(FIXTURES / "exports", ".", dirs_exist_ok=True)
    recipe(tool, "recorded.md").run("--out", "out")
    report = json.loads(Path("out/report.json").read_text(encoding="utf-8"))
    overall = {each["metric"]: each for each in report["findings"] if not each["by"]}
    assert [section["cases"] for section in report["sections"]] == [cases]
    accuracy = overall["accuracy"]
    assert (accuracy["value"], accuracy["n"], accuracy["missing"]) == (0.75, 8, missing)
    assert overall["false_positive_rate"]["value"] == pytest.approx(1 / 3)
    assert overall["raw_rate"]["value"] == pytest.approx(6 / 9)
