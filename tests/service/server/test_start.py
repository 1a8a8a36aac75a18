import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel, Field

from espalier.api.routes import docs
from espalier.contract.options import ModelName, Options
from tests.server import PENGUINS, App, Server, _with

# The first two come with Numba's compiler. pandas itself is listed even when it is refused.
SLOW = {"numba.np.arraymath", "scipy.linalg", "pandas.core", "jinja2", "openpyxl", "httpx", "rich"}


def imported_in(log):
    return set(re.findall(r"^import time:.*\| +(\S+)$", log, re.MULTILINE))


def test_neither_a_server_nor_its_jobs_import_the_compiler_or_pandas(tmp_path):
    with Server(tmp_path, PYTHONPROFILEIMPORTTIME="1") as server:
        api = server.api("m")
        for options in ({"folds": 2}, {"kind": "boosting", "n_estimators": 2}):
            api.train(PENGUINS, target="species", **options)
            api.post("/explain", PENGUINS, include="contributions")
        assert server.log().count("espalier.jobs.orders\n") == 2  # Both processes are listed.
        assert imported_in(server.log()) & SLOW == set()


def test_a_ready_server_scores_a_row_with_what_it_has_loaded(tmp_path):
    with App(tmp_path) as first:
        first.api("m").train(PENGUINS, target="species")
    with Server(
        tmp_path, PYTHONPROFILEIMPORTTIME="1", NUMBA_DEBUG_CACHE="1", PYTHONUNBUFFERED="1"
    ) as server:
        api, at_ready = server.api("m"), server.log()
        api.predict([{"island": "Dream"}], absent="missing")
        api.explain({"island": "Dream"}, absent="missing", include=["contributions"])
        assert server.http.get("/v2/models/m").is_success
        late = imported_in(server.log()) - imported_in(at_ready)
        assert {
            name for name in late if name.partition(".")[0] not in sys.stdlib_module_names
        } == set()
        assert server.log().count("data loaded") == at_ready.count("data loaded") > 0


def test_a_server_starts_without_the_schemas_of_its_options_and_answers(tmp_path):
    script = """
from pydantic import TypeAdapter
built, build = [], TypeAdapter.__init__
TypeAdapter.__init__ = lambda self, kind, **more: built.append(kind) or build(self, kind, **more)
from espalier.contract.training_options import TrainOptions
from espalier.server.app import start_worker
start_worker()
print(TrainOptions.__pydantic_complete__, len(built))
"""
    environment = _with({"ESPALIER_STORE": str(tmp_path)})
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    is_complete, adapters = printed.split()
    assert is_complete == "False"
    assert 0 < int(adapters) < 20  # All the routes have over a hundred.


def test_the_openapi_document_is_written_once_and_holds_up_no_other_request(tmp_path, monkeypatch):
    begun, may_end, write = threading.Semaphore(0), threading.Event(), docs._document

    def held(*arguments):
        begun.release()
        assert may_end.wait(180)
        return write(*arguments)

    monkeypatch.setattr(docs, "_document", held)
    with App(tmp_path) as server, ThreadPoolExecutor(2) as callers:
        asked = [callers.submit(server.http.get, "/openapi.json") for _ in range(2)]
        assert begun.acquire(timeout=180)
        assert server.http.get("/health/ready").is_success
        may_end.set()
        first, second = (each.result().json() for each in asked)
    assert first == second
    assert "target" in first["components"]["schemas"]["VersionOptions"]["properties"]
    assert not begun.acquire(blocking=False)


class Ours(Options):
    """Of the class."""

    plain: int = 0
    """Of two
    lines."""
    bare: int = 0
    model: ModelName = "m"
    """The type's own description wins."""
    bounded: int = Field(default=1, gt=0)
    """Beside a Field."""


class Theirs(BaseModel, use_attribute_docstrings=True):
    """Of the class."""

    plain: int = 0
    """Of two
    lines."""
    bare: int = 0
    model: ModelName = "m"
    """The type's own description wins."""
    bounded: int = Field(default=1, gt=0)
    """Beside a Field."""


def test_options_take_their_docstrings_as_pydantic_would():
    described = Ours.model_json_schema()["properties"]
    assert described == Theirs.model_json_schema()["properties"]
    assert described["plain"]["description"] == "Of two\nlines."
