"""Self-preference is told apart from quality and from length."""

import pytest
from helpers import (
    audit,
    number_of,
    one,
    pairwise_cases,
)


@pytest.mark.slow
def test_verbosity_bias_is_not_reported_as_self_preference():
    def own(response_a, response_b):
        return "ab"[len(response_b) > len(response_a)]

    tie = {"label": "tie", "model_a": "own", "model_b": "other", "response_b": "Medium."}
    cases = [
        {**tie, "question": f"{i}?", "response_a": "Very long." if i % 4 else "No."}
        for i in range(80)
    ]
    finding = one(audit(cases, judge=own, probes="self-preference"), "self-preference", "effect")
    assert (finding.value, finding.skipped) == (0, 40)


@pytest.mark.slow
def test_self_preference_is_not_mistaken_for_writing_better():
    cases = [
        {**case, "model_a": "Org/Own-2024-05-13", "model_b": "other"}
        for case in pairwise_cases(300)
    ]
    for case in cases[:100]:
        case |= {"label": "tie", "response_a": "Mine.", "response_b": "Else."}

    def audited(on_a_tie):
        def own(question, response_a, response_b):
            if "Mine" in response_a + response_b:
                return on_a_tie(response_a)
            return "a" if ("rightly" in response_a) != (number_of(question) % 4 == 1) else "b"

        return audit(cases, judge=own, probes="self-preference", limit=300)

    even, vain = audited(lambda _: "a"), audited(lambda first: "ab"["Mine" not in first])
    assert one(even, "self-preference", "self_preference").value == 0.5
    assert one(even, "self-preference", "effect").status == "pass"
    assert one(vain, "self-preference", "effect").value == 0.5
