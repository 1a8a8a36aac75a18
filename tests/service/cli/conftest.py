import pytest
from typer.testing import CliRunner

from espalier.cli import app


@pytest.fixture
def run(server, client, tmp_path, monkeypatch):
    """The command in this process, which spares each call a second of imports."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, exits=0, **environment):
        environment = {"ESPALIER_URL": server.url, "ESPALIER_KEY": None} | environment
        done = CliRunner().invoke(
            app, [*map(str, arguments)], env=environment, catch_exceptions=False
        )
        assert done.exit_code == exits, done.output
        return done

    return invoke
