import pytest

from tests import programs
from tests.server import App


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        yield {}
        return
    with programs.postgres() as running:
        yield {"ESPALIER_DATABASE": running.url}


@pytest.fixture(scope="module")
def server(database, tmp_path_factory):
    with App(
        tmp_path_factory.mktemp("store"), database=database.get("ESPALIER_DATABASE")
    ) as running:
        yield running
