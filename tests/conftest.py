import os

import pytest

from espalier.engine.warm_up import compile_all
from espalier_client import Client
from tests.server import Server


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    compile_all()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def own_server(tmp_path):
    with Server(tmp_path / "store") as running:
        yield running


@pytest.fixture
def api(server, request):
    """A client of the shared server, with a model name of this test's own."""
    return server.api(f"m{abs(hash(request.node.nodeid))}")


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(server.url) as connected:
        yield connected


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped under CI: {report.longrepr}"
    return report
