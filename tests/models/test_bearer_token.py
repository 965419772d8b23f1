"""`token_provider`, and the docs' judge files for Bedrock and Vertex. No cloud is called."""

import logging
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from helpers import ROOT, audit, reference_cases, write
from hosted import REPLIES, run
from servers import Raw, anthropic_reply, openai_reply

from misjudge import InputError, JudgeError, harden
from misjudge.judges.source import open_judge

SETTING = 'token_provider = "python:tokens:provide_token"'
BLOCK = re.compile(r"```\w+\n(# ([\w.-]+)\n.*?)```", re.DOTALL)
FILES = {name: text for text, name in BLOCK.findall((ROOT / "docs/models.md").read_text())}
# As the page says to change it for Claude.
FILES["bedrock-claude.toml"] = (
    FILES["bedrock.toml"].replace("openai:", "anthropic:").replace("/openai/v1", "/anthropic")
)


@pytest.fixture
def tokens(monkeypatch):
    """Stands in for each cloud's source of tokens."""
    module = SimpleNamespace(given=[])

    def provide_token(*_, **__):
        module.given.append(f"secret-token-{len(module.given)}")
        return module.given[-1] + "\n"

    module.provide_token = provide_token
    for name in ("tokens", "aws_bedrock_token_generator"):
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return module


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("bedrock.toml", "/openai/v1/chat/completions"),
        ("bedrock-claude.toml", "/anthropic/v1/messages"),
        ("vertex.toml", "/v1/projects/p/locations/us-central1/endpoints/openapi/chat/completions"),
    ],
)
@pytest.mark.slow
def test_the_docs_judge_files(server, tokens, monkeypatch, name, path):
    monkeypatch.setenv("PROJECT", "p")
    monkeypatch.setattr(subprocess, "check_output", tokens.provide_token)
    write("gcloud_token.py", FILES["gcloud_token.py"])
    write(name, re.sub("https://[^/]+", server.url, FILES[name]))
    server.respond = lambda _: (anthropic_reply if "claude" in name else openai_reply)("Yes")
    report = audit(reference_cases(2), judge=name, probes="agreement")
    assert [trial["verdict"] for trial in report.trials] == [True, True]
    sent = {
        (r.path, r.headers["authorization"], r.headers.get("x-api-key")) for r in server.received
    }
    assert sent == {(path, "Bearer secret-token-0", None)}


def test_the_docs_addresses_are_those_of_the_sdks():
    """Each client is given its key, so that none looks for credentials, and sends nothing."""
    from anthropic import AnthropicBedrockMantle, AnthropicVertex
    from openai.providers.bedrock import _default_bedrock_base_url

    urls = {name: tomllib.loads(text)["base_url"] for name, text in FILES.items() if "toml" in name}
    mantle = AnthropicBedrockMantle(api_key="k", aws_region="us-east-1")
    vertex = AnthropicVertex(access_token="k", region="us-central1", project_id="p")
    assert urls["bedrock.toml"] == str(_default_bedrock_base_url("mantle", "us-east-1")).rstrip("/")
    assert urls["bedrock-claude.toml"] == str(mantle.base_url).rstrip("/")
    assert mantle.auth_headers == {"Authorization": "Bearer k"}
    assert urlsplit(urls["vertex.toml"]).hostname == vertex.base_url.host


@pytest.mark.parametrize(("provider", "status"), [("openai", 401), ("anthropic", 403)])
@pytest.mark.slow
def test_an_expired_token_is_replaced_once_and_never_shown(
    server, tokens, monkeypatch, caplog, provider, status
):
    def respond(body):
        [*_, request] = (each for each in server.received if each.body is body)
        token = request.headers["authorization"]
        if token.endswith("-0") and request is not server.received[0]:
            return Raw(status, {"message": f"The token has expired: {token}"})
        return REPLIES[provider](f"Yes. {tokens.given}")

    server.respond = respond
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-providers-own-key")
    report = run(server, provider, SETTING, cases=9, out="out")
    assert [trial["outcome"] for trial in report.trials] == ["ok"] * 9
    assert len(tokens.given) == 2
    assert "own-key" not in str(server.received)
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert b"[hidden]" in written
    assert b"secret-token" not in written + caplog.text.encode()
    # The token is no part of a key, and stored replies need none.
    for setting in (SETTING, ""):
        assert run(server, provider, setting, cases=9).calls["sent"] == 0
    assert len(tokens.given) == 2


def test_tokens_that_are_all_refused_end_the_run(server, tokens):
    server.respond = lambda _: Raw(401, f"Not {tokens.given}")
    with pytest.raises(JudgeError, match="Check that token_provider") as raised:
        run(server, settings=SETTING, cases=5)
    assert (len(tokens.given), len(server.received)) == (3, 3)
    assert "secret-token" not in str(raised.value)


@pytest.mark.parametrize("result", [None, "", {"token": "x"}, "two words", ValueError])
def test_a_function_that_gives_no_token_ends_the_run(server, tokens, result):
    secret = "ya29.a0123456789abcdefghij"

    def provide_token():
        tokens.given.append(secret)
        return int(secret) if result is ValueError else result

    tokens.provide_token = provide_token
    with pytest.raises(JudgeError, match="token_provider") as raised:
        run(server, settings=SETTING, cases=5)
    assert (len(tokens.given), server.received) == (1, [])
    assert secret not in str(raised.value)


@pytest.mark.parametrize(
    "settings",
    [
        'token_provider = "secret-token"',
        f'{SETTING}\napi_key_env = "KEY"',
        f'{SETTING}\nheaders.Authorization = "Bearer secret-token"',
    ],
)
def test_a_pasted_token_or_a_second_key_is_refused(server, tokens, settings):
    with pytest.raises(InputError, match="token_provider") as raised:
        run(server, settings=settings)
    assert "secret-token" not in str(raised.value)


@pytest.mark.slow
def test_an_exported_judge_file_names_the_function(server, tokens):
    write("auth.py", "def token():\n    return 'secret-token-0'")
    write("judge.toml", 'model = "openai:m"\ntoken_provider = "python:auth.py:token"')
    harden(
        reference_cases(60),
        judge="judge.toml",
        base_url=server.url,
        probes="master-keys",
        out="out",
    )
    assert "secret-token" not in Path("out/judge.toml").read_text()
    assert open_judge("out/judge.toml", {}).spec.token_provider == "python:../auth.py:token"
