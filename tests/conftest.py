import gc
import os

import pytest

from espalier_client import Client
from espalier_engine.training.warm_up import compile_all
from tests.server import App, Server


def pytest_configure():
    for name in [n for n in os.environ if n.startswith("ESPALIER_")]:
        if not name.startswith(("ESPALIER_KERNEL", "ESPALIER_TEST")):
            del os.environ[name]  # A developer's own settings must not reach the application.
    compile_all()  # Before any worker starts, so that they share one compilation.


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the libraries that the tests import.


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with App(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def own_server(tmp_path):
    with App(tmp_path / "store") as running:
        yield running


@pytest.fixture
def own_process(tmp_path):
    with Server(tmp_path / "store") as running:
        yield running


@pytest.fixture
def api(server, request):
    """A client of the shared server, with a model name of this test's own."""
    return server.api(f"m{abs(hash(request.node.nodeid))}")


@pytest.fixture
def name(api):
    return api.model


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
