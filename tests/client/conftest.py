import pytest

from espalier_client import Client


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(server.url) as connected:
        yield connected


@pytest.fixture
def name(api):
    return api.model
