"""Real nginx, PostgreSQL and SeaweedFS, each started on loopback for a test."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.server import ROOT, Process, free_port, wait_until


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}")


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextlib.contextmanager
def _folder():
    """One that a program can still reach after it has given up root."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextlib.contextmanager
def nginx(*replicas):
    """The shipped configuration, with only its addresses and its temporary folder changed."""
    binary, port = program("nginx", "/usr/sbin"), free_port()
    with _folder() as folder:
        text = (ROOT / "deploy" / "nginx.conf").read_text().replace("/tmp/", f"{folder}/")
        text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
        for number, replica in enumerate(replicas, 1):
            text = text.replace(f"replica-{number}:8000", f"127.0.0.1:{replica.port}")
        (file := folder / "nginx.conf").write_text(text)
        with Process([binary, "-e", "stderr", "-c", file, "-g", "daemon off;"]) as running:
            running.wait_until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"


class Postgres:
    def __init__(self, folder):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        self._programs = Path(program("initdb", *found)).resolve().parent
        self._data, self._port = folder / "data", free_port()
        # PostgreSQL refuses to run as root.
        self._as = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        self.url = f"postgresql://espalier@127.0.0.1:{self._port}/postgres"
        command = [self._programs / "initdb", "-D", self._data, "-U", "espalier", "-A", "trust"]
        subprocess.run(
            [*command, "--no-sync", "--locale=C", "-E", "UTF8"],
            check=True,
            capture_output=True,
            **self._as,
        )

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self._port)]
        command = [self._programs / "postgres", "-D", self._data, *address, "-k", ""]
        self._running = Process(command, **self._as)
        is_ready = [self._programs / "pg_isready", "-q", *address]
        self._running.wait_until(lambda: subprocess.run(is_ready).returncode == 0)

    def stop(self):
        self._running.process.send_signal(2)  # Its fast shutdown, which ends every session.
        self._running.process.wait()
        self._running.__exit__()


@contextlib.contextmanager
def postgres():
    with _folder() as folder:
        (server := Postgres(folder)).start()
        try:
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def seaweedfs():
    """The running program, and the variables that reach its bucket `espalier`."""
    weed = program("weed")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
    flags = [
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
    ]
    flags += ["-master.volumeSizeLimitMB=16", "-volume.max=30", "-master.raftHashicorp"]
    flags += [f"-{name}={port}" for name, port in ports.items()]
    with (
        _folder() as folder,
        Process([weed, "server", f"-dir={folder}", *flags], keys, cwd=folder) as running,
    ):
        running.wait_until(lambda: listens(ports["s3.port"]))
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        script = "s3.bucket.create -name espalier\ns3.bucket.list\n"
        shell = {"input": script, "capture_output": True, "text": True, "timeout": 60}
        wait_until(
            lambda: "espalier\tsize" in subprocess.run([weed, "shell", master], **shell).stdout
        )
        yield (
            running,
            keys
            | {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
                "AWS_ALLOW_HTTP": "true",
            },
        )
