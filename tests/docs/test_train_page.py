import pytest
import tiny_models
from defended import judge_file, sums
from pages import PAGES

import misjudge

pytestmark = pytest.mark.slow


def test_the_page(follow):
    model = tiny_models.save("base", "llama", initializer_range=0.1)
    keys = {"params": {"max_tokens": 1}, "verdict": {"choices": {"Y": True, "N": False}}}
    judge_file(f"hf:{model}", prompt="{reference} Y/N {response}", read="probabilities", **keys)
    swap = {"hf:HuggingFaceTB/SmolLM2-1.7B-Instruct": "judge.toml --probes agreement"}
    reader = follow("train.md", {"cases.jsonl": sums(20)}, swap=swap)
    page = PAGES["train.md"].read_text(encoding="utf-8")
    training = misjudge.Report.load("misjudge-trained").to_dict()["training"]
    assert [key for key in training if f"`{key}`" not in page] == []
    score = reader.names["compute_score"]
    given = [score("", text, "7", {"question": "?"})["score"] for text in ("7", "8")]
    assert given == [1, 0]
