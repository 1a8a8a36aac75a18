"""What other users of the machine can reach."""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from espalier.store.files import open_files
from tests.server import Server, rows_of

GROUP, ANN, BOB = 54320, 54321, 54322
# The imports come first, since only root may be able to read them.
WRITE = """
import asyncio, os, sys
import sqlalchemy.dialects.sqlite, sqlite3, concurrent.futures.thread
from espalier.database.connection import Database
from espalier.store.files import open_files

store, user, group = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
database = Database(f"sqlite:///{store}/espalier.sqlite")
os.umask(0o077)
os.setgroups([group])
os.setgid(user)
os.setuid(user)
(files := open_files(store)).prepare()
for key in (f"models/shared/{user}", f"models/{user}/1"):
    files.create(key, b"%d" % user)
asyncio.run(database.run(lambda db: db.exec_driver_sql(f"CREATE TABLE t{user} (x)")))
print(*(files.read(f"models/{name}/1").decode() for name in files.list("models/shared")))
os._exit(0)  # This leaves SQLite's journals, as a running server has them.
"""


def modes(folder):
    found = folder.rglob("*")
    return {str(each.relative_to(folder)): stat.S_IMODE(each.stat().st_mode) for each in found}


def with_umask(mask):
    return ["sh", "-c", f'umask {mask} && exec "$@"', "sh"]


def test_a_store_is_private_when_new_and_closed_again_when_found_open(tmp_path):
    store = tmp_path / "new" / "store"
    tmp_path.chmod(0o2770)
    with Server(store, under=with_umask("000")) as server:
        server.api("m").train(rows_of(x=[1, 2], y="ab"))
        server.api("m").predict([{"x": 1}], record=True)
    made = modes(tmp_path)
    assert {f"new/store/espalier.sqlite{end}" for end in ("", "-wal", "-shm", "-locks")} < {*made}
    assert {mode & 0o777 for mode in made.values()} == {0o700, 0o600}

    (store / "notes.txt").touch()
    for each in (store, *store.rglob("*")):
        each.chmod(0o755 if each.is_dir() else 0o644)
    with Server(store) as server:
        assert server.api("m").predict([{"x": 1}], record=True)["predictions"] == ["a"]
    left_open = {each.name for each in (store, *store.iterdir()) if each.stat().st_mode & 0o077}
    assert left_open == {"store", "notes.txt", "espalier-store"}


@pytest.mark.parametrize(
    ("beforehand", "folders", "files"),
    [(0o755, 0o700, 0o600), (0o777, 0o700, 0o600), (0o775, 0o770, 0o660), (0o2750, 0o750, 0o640)],
    ids=oct,
)
def test_a_folder_made_beforehand_says_what_its_group_gets(tmp_path, beforehand, folders, files):
    tmp_path.chmod(beforehand)
    (opened := open_files(str(tmp_path))).prepare()
    opened.create("models/m/1", b"")
    assert {mode & 0o777 for mode in modes(tmp_path).values()} == {folders, files}
    assert stat.S_IMODE(tmp_path.stat().st_mode) == beforehand


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
@pytest.mark.parametrize(
    ("owner", "mode", "users"),
    [(0, 0o2775, [ANN, BOB]), (ANN, 0o755, [0, ANN])],
    ids=["one group", "root and the owner"],
)
def test_users_who_share_a_store_read_and_write_each_others_files(owner, mode, users):
    with tempfile.TemporaryDirectory() as store:
        os.chown(store, owner, GROUP)
        os.chmod(store, mode)
        for user in users:
            command = [sys.executable, "-c", WRITE, store, str(user), str(GROUP)]
            printed = subprocess.check_output(command, text=True)
        assert printed.split() == [str(user) for user in users]
        assert not any(mode & 0o007 for mode in modes(Path(store)).values())


def test_a_new_kernel_cache_is_private(tmp_path):
    environment = os.environ | {"ESPALIER_KERNEL_CACHE": str(tmp_path / "cache" / "espalier")}
    command = [sys.executable, "-c", "import espalier_engine.runtime.kernel"]
    subprocess.run(command, env=environment, umask=0, check=True)
    assert list(modes(tmp_path).values()) == [0o700] * 3
