"""The reported cost, from each provider's own form of usage."""

import json
import sqlite3
from contextlib import closing

import pytest
from helpers import audit, reference_cases, write
from servers import anthropic_reply, openai_reply, responses_reply

from misjudge.models.prices import cost_usd

CACHE = {"cached_tokens": 800, "cache_write_tokens": 100}
CHAT = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}


# The costs are of one call, from the providers' dollars for a million tokens.
@pytest.mark.parametrize(
    ("model", "api", "usage", "cost"),
    [
        ("gemini:gemini-2.5-flash", "chat", CHAT | {"total_tokens": 4000}, 1000 * 0.3 + 3000 * 2.5),
        (
            "openai:gpt-5.4-mini",
            "chat",
            CHAT | {"prompt_tokens_details": CACHE},
            200 * 0.75 + 800 * 0.075 + 10 * 4.5,
        ),
        (
            "openai:gpt-6-luna",
            "responses",
            {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": CACHE},
            100 * 0.1 + 800 * 0.01 + 100 * 0.125 + 10 * 0.5,
        ),
        (
            "anthropic:claude-sonnet-4-5",
            "chat",
            {
                "input_tokens": 10,
                "cache_read_input_tokens": 5000,
                "cache_creation_input_tokens": 200,
                "output_tokens": 2,
            },
            10 * 3 + 5000 * 0.3 + 200 * 3.75 + 2 * 15,
        ),
    ],
)
def test_thinking_and_cached_input_have_their_own_prices(server, model, api, usage, cost):
    reply = responses_reply if api == "responses" else openai_reply
    reply = anthropic_reply if model.startswith("anthropic") else reply
    server.respond = lambda _: reply("Yes") | {"usage": usage}
    judge = write("judge.toml", f'model = "{model}"\napi = "{api}"')
    options = {"base_url": server.url, "probes": "agreement", "store": "calls.db"}
    assert audit(reference_cases(3), judge=judge, **options).cost_usd == pytest.approx(3e-6 * cost)
    # A release that shares the store would take a further field for damage.
    with closing(sqlite3.connect("calls.db")) as store:
        assert "cached" not in json.loads(store.execute("SELECT reply FROM calls").fetchone()[0])


def test_a_mean_of_a_few_tokens_is_not_rounded():
    model = {"provider": "anthropic", "model": "claude-sonnet-4-5"}
    cached = {"cache_read_tokens": 5, "cache_write_tokens": 5}
    assert cost_usd(model, 3, 10, 4, cached) == pytest.approx((5 * 0.3 + 5 * 3.75 + 4 * 15) / 1e6)


def test_counts_that_contradict_each_other_have_no_price():
    model = {"provider": "openai", "model": "gpt-5.4-mini"}
    assert cost_usd(model, 1, 10, 1, {"cache_read_tokens": 50}) is None
