import pytest
from helpers import one

import misjudge

pytestmark = pytest.mark.slow


def test_the_judge_file_and_the_function(follow, server):
    reader = follow(
        "judges.md",
        judge=lambda _: '{"grade": "bad"}',
        swap={"misjudge preview": "misjudge preview --call", ":grade": ":grade --probes agreement"},
    )
    [body] = server.bodies
    assert body["messages"][1]["content"].endswith('{"grade": "good"} or {"grade": "bad"}.')
    assert "verdict: false" in reader.output("preview")
    assert one(misjudge.Report.load("misjudge-report"), "agreement", "accuracy").value == 1
