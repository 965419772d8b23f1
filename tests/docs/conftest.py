import socket
import sys

import pytest
from reader import Reader


@pytest.fixture
def only_the_server(server, monkeypatch):
    """Points the providers at the server, and fails the test where a page would call another."""
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "sk-test")
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    refused, connect, resolve = [], socket.socket.connect, socket.getaddrinfo

    def checked(address):
        if address[:2] != server.server_address:
            refused.append(address)
            raise OSError(f"{address} is not the test's server")
        return address

    monkeypatch.setattr(socket.socket, "connect", lambda self, to: connect(self, checked(to)))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *to, **more: resolve(*checked(to), **more))
    yield
    assert refused == []


@pytest.fixture
def follow(server, only_the_server, monkeypatch, tmp_path):
    # `misjudge label` opens its queue, and ends as if Ctrl-C were pressed at once.
    monkeypatch.setattr("misjudge.web.command.serve", lambda *_: None)
    monkeypatch.syspath_prepend(tmp_path)
    yield Reader(server, monkeypatch)
    for name in [path.stem for path in tmp_path.glob("*.py")]:
        sys.modules.pop(name, None)
