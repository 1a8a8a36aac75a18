"""Where macOS differs from Linux, simulated."""

import asyncio
import errno
import fcntl
import multiprocessing.reduction
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading

import pytest

from espalier.database.connection import engine_for
from espalier.jobs import runners
from espalier.jobs.orders import Order
from espalier.store.files import open_files
from tests.server import ROOT


@pytest.mark.parametrize(("refusal", "expected"), [(0, "full"), (errno.ENOTSUP, "plain")])
def test_a_write_and_a_removal_go_past_the_drives_cache(tmp_path, monkeypatch, refusal, expected):
    (files := open_files(str(tmp_path))).prepare()
    files.create("datasets/first", b"")
    flushed = []

    def flush(descriptor, how="plain"):
        if how == "full" and refusal:
            raise OSError(refusal, os.strerror(refusal))
        flushed.append((how, "folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file"))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", flush)
    monkeypatch.setattr(os, "fsync", flush)
    files.create("datasets/second", b"")
    files.remove("datasets/second")
    assert flushed == [(expected, "file")] + [(expected, "folder")] * 3

    refusal = errno.EIO
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        files.create("datasets/third", b"")


def test_sqlite_goes_past_the_drives_cache(tmp_path):
    engine = engine_for(f"sqlite:///{tmp_path}/database")
    with engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    engine.dispose()


def test_finders_files_are_not_models(tmp_path):
    (files := open_files(str(tmp_path))).prepare()
    files.create("models/m/1", b"")
    (tmp_path / "models" / ".DS_Store").touch()
    assert files.list("models") == ["m"]


def test_the_event_loop_does_not_wait_for_a_runner_to_take_the_body(monkeypatch):
    may_send, sent = threading.Event(), []

    def send_handle(channel, body, pid):
        assert threading.current_thread() is not threading.main_thread()
        may_send.wait()
        sent.append(os.pread(body, 5, 0))
        runner.kill()
        multiprocessing.reduction.send_handle(channel, body, pid)

    async def listen():
        listening = asyncio.ensure_future(runner.listen())
        asyncio.get_running_loop().call_soon(may_send.set)
        return await listening

    monkeypatch.setattr(multiprocessing.reduction, "ACKNOWLEDGE", True, raising=False)
    monkeypatch.setattr(runners, "send_handle", send_handle)
    runner = runners.Runner(runners.launch_process)
    with tempfile.TemporaryFile() as body:  # Closed early, as by a cancel.
        body.write(b"table")
        runner.begin(Order("job", "request", "train", "text/csv", ""), body)
    assert (asyncio.run(listen()).code, sent) == ("training_failed", [b"table"])


def test_the_install_says_that_an_intel_mac_will_not_do(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "platform.py").write_text("system, machine = lambda: 'Darwin', lambda: 'x86_64'")
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    environment = os.environ | {"PYTHON": sys.executable}
    ended = subprocess.run(tmp_path / "scripts/install", env=environment, capture_output=True)
    assert (ended.returncode, b"Intel Mac" in ended.stderr) == (1, True)
    assert not (tmp_path / ".venv").exists()
