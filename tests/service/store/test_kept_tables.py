"""A table is kept only as far, and for as long, as something needs it."""

import io
import shutil
from contextlib import suppress
from itertools import count

import pytest
from openpyxl import Workbook

from espalier.contract.problems import Problem
from espalier.contract.training_options import PruneOptions, TrainOptions
from espalier.operations.context import Context
from espalier.operations.training.prune import prune
from espalier.operations.training.train import train
from espalier.store import store as store_module
from espalier.store.store import Store
from espalier.tables.formats.json_rows import ObjectRows
from tests.loans import loans
from tests.server import ROOT, as_source, checked
from tests.tables import ARROW, arrow_bytes

ROWS = [
    row | {"name": f"Person {at}", "ssn": 1000 + 7 * at, "w": 1 + at % 2, "when": 1 + at}
    for at, row in enumerate(loans(60))
]
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def bodies():
    names, lines = list(ROWS[0]), [list(row.values()) for row in ROWS]
    text = "\n".join(",".join(str(cell or "") for cell in line) for line in [names, *lines])
    book, saved = Workbook(), io.BytesIO()
    for line in [names, *lines]:
        book.active.append(line)
    book.save(saved)
    columns = {name: [row[name] for row in ROWS] for name in names}
    return {
        "objects": {"json": {"rows": ROWS}},
        "arrays": {"json": {"rows": lines, "columns": names}},
        "csv": {"content": text, "headers": {"Content-Type": "text/csv"}},
        "arrow": {"content": arrow_bytes(columns), "headers": ARROW},
        "xlsx": {"content": saved.getvalue(), "headers": {"Content-Type": XLSX}},
    }


def columns_of(api, dataset):
    response = api.http.get(f"/datasets/{dataset}")
    return [each["name"] for each in response.json()["columns"]] if response.is_success else None


def delete(api, version=None, fails=None):
    path = f"/models/{api.model}" + (f"/versions/{version}" if version else "")
    checked(api.http.delete(path), fails)


def own_table(api):
    return [row | {api.model: 1} for row in loans(40)]


@pytest.mark.parametrize("form", bodies())
def test_only_the_columns_that_the_version_uses_are_kept(api, form):
    options = {"model": api.model, "target": "y", "ignore": "ssn", "weight": "w", "time": "when"}
    version = checked(api.http.post("/train", params=options, **bodies()[form]))
    used = ["income", "record", "ticket", "region", "y", "w", "when"]
    assert columns_of(api, version["dataset"]) == used
    assert api.prune()["digest"] == version["digest"]
    assert "Train again" in api.prune(group="ssn", fails="unknown_column")["detail"]
    narrower = api.train(None, dataset=version["dataset"], features=["income"])
    assert columns_of(api, narrower["dataset"]) == ["income", "y"]


def test_a_spelling_that_another_column_settled_holds_in_the_kept_table(api):
    table = "note;x;y\n2,5;1;1.100\n3,5;2;2.200\n"
    api.train(table, ignore="note", task="regression", fails="ambiguous_spelling")
    version = api.train(table, task="regression")
    assert api.predictions(note=[3.5], x=[2]) == [2200]
    assert api.prune(alpha=0, folds=0)["metrics"]["training"] == version["metrics"]["training"]


def test_a_kept_table_goes_with_the_last_version_of_any_model_that_holds_it(server, api):
    other = server.api(f"{api.model}-other")
    dataset = api.train(own_table(api))["dataset"]
    assert other.train(own_table(api))["dataset"] == dataset
    assert len(list(server.store.glob(f"datasets/{dataset}*"))) == 1
    api.prune(alpha=0.1)
    for holder, version in ((api, 1), (other, 1)):
        delete(holder, version)
        assert columns_of(api, dataset)
    delete(api, 2)
    assert (columns_of(api, dataset), [*server.store.glob(f"datasets/{dataset}*")]) == (None, [])
    assert api.train(own_table(api))["dataset"] == dataset
    assert api.prune()["version"] == 4


@pytest.mark.parametrize("is_posted_first", [True, False])
def test_a_posted_table_stays_until_it_is_erased(api, is_posted_first):
    def post():
        return checked(api.http.post("/datasets", json={"rows": own_table(api)}))["dataset"]

    posted = is_posted_first and post()
    dataset = api.train(own_table(api))["dataset"]
    assert dataset == (posted or post())
    delete(api)
    assert columns_of(api, dataset)
    assert api.train(None, dataset=dataset, features=["income"])["dataset"] == dataset
    checked(api.http.delete(f"/datasets/{dataset}"))
    api.prune(fails="data_not_kept")


def test_a_model_is_deleted_whole_or_not_at_all(api):
    for _ in range(3):
        dataset = api.train(own_table(api))["dataset"]
    api.promote(2)
    delete(api, fails="version_in_use")
    api.alias("DELETE")
    api.predict(own_table(api)[:1], version=3, record=True, subject="region")
    delete(api, fails="version_in_use")
    assert len(checked(api.http.get(f"/models/{api.model}"))["versions"]) == 3
    subject = own_table(api)[0]["region"]
    checked(api.http.post("/decisions/erase", json={"subject": subject, "model": api.model}))
    delete(api)
    delete(api, fails="model_not_found")
    assert api.model not in api.http.get("/jobs").text
    assert columns_of(api, dataset) is None
    assert api.train(own_table(api))["version"] == 4


def test_a_table_of_format_1_is_never_taken_along(tmp_path):
    shutil.copytree(ROOT / "tests/released/format-1/store", tmp_path / "store")
    store = Store(tmp_path / "store").prepared()
    before, options = store.datasets.ids(), PruneOptions(model="several", alpha=0)
    prune(options, None, Context(store))
    store.withdraw("several")
    store.sweep()
    assert store.datasets.ids() == before


class KilledError(BaseException):
    pass


def interrupted(root, step, interruption):
    """A store that calls `interruption` just before its so-manyth use of a file."""
    store, steps = Store(root), count()
    store.was_interrupted = False

    def guarded(use):
        def run(*arguments):
            if next(steps) == step:
                store.was_interrupted = True
                interruption()
            return use(*arguments)

        return run

    for name in ("create", "remove", "exists", "read"):
        setattr(store.files, name, guarded(getattr(store.files, name)))
    return store


def kill():
    raise KilledError


def training(store, model="b"):
    options = TrainOptions(model=model, target="y", folds=0, max_depth=1)
    return train(options, as_source(ROWS[:9]), Context(store))


def pruning(store):
    with suppress(Problem):  # Its parent may be deleted under it.
        prune(PruneOptions(model="a", alpha=1, folds=0), None, Context(store))


def posting(store):
    store.datasets.post(ObjectRows(ROWS[:9]).to_bytes(ROWS[0]))


def deleting(store):
    store.withdraw("a", 1)


def assert_kept_just_if_held(root, dataset, is_posted):
    store = Store(root)
    is_held = is_posted or any(store.history(name).count() for name in store.names())
    assert store.has_table(dataset) == is_held == bool(list(root.glob("datasets/*")))
    assert not is_held or len(store.table(dataset)) == 9


@pytest.mark.parametrize(
    ("slow", "quick"),
    [
        *((deleting, other) for other in (training, pruning, posting)),
        *((other, deleting) for other in (training, pruning, posting)),
        (training, Store.sweep),
    ],
)
def test_a_deletion_is_safe_at_every_step_of_a_race_with_another_replica(tmp_path, slow, quick):
    for step in count():
        dataset = training(Store(root := tmp_path / str(step)).prepared(), "a").dataset
        if quick is Store.sweep:
            deleting(Store(root))
        slow(store := interrupted(root, step, lambda root=root: quick(Store(root))))
        if not store.was_interrupted:
            break
        assert_kept_just_if_held(root, dataset, posting in (slow, quick))
    assert step


@pytest.mark.parametrize("work", [deleting, training])
def test_a_kill_at_any_step_leaves_no_table_behind_and_takes_none(tmp_path, monkeypatch, work):
    monkeypatch.setattr(store_module, "_PUBLISHING_SECONDS", 0)
    for step in count():
        dataset = training(Store(root := tmp_path / str(step)).prepared(), "a").dataset
        if work is training:
            deleting(Store(root))
        with suppress(KilledError):
            work(store := interrupted(root, step, kill))
        Store(root).sweep()
        assert_kept_just_if_held(root, dataset, False)
        if not store.was_interrupted:
            break
    assert step > 5
