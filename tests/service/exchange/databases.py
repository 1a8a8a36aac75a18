"""Real databases behind one call: each runs a script, and gives its last statement's one column."""

import contextlib
import json
import sqlite3
import subprocess
import tempfile

import duckdb
import psycopg

from tests.programs import postgres, program
from tests.server import ROOT, Process


def literal(cell):
    if isinstance(cell, str):
        return "'" + cell.replace("'", "''") + "'"
    if isinstance(cell, float):
        return f"{cell:.17e}"
    return "NULL" if cell is None else str(cell)


def _runner(connect):
    def run(*statements):
        with contextlib.closing(connect()) as connection:
            found = [connection.execute(each) for each in statements][-1]
            return [each for (each,) in found.fetchall()]

    return run


@contextlib.contextmanager
def _postgresql():
    with postgres() as running:  # Nothing is committed.
        yield _runner(lambda: psycopg.connect(running.url))


@contextlib.contextmanager
def _mysql():
    server, client = (program(each, ROOT / ".venv/mysql/bin") for each in ("mysqld", "mysql"))
    with tempfile.TemporaryDirectory() as folder:
        socket = f"--socket={folder}/socket"
        serve = [server, "--no-defaults", "--user=root", f"--datadir={folder}/data"]
        subprocess.run([*serve, "--initialize-insecure"], check=True, capture_output=True)
        ask = [client, "--no-defaults", socket, "-uroot", "-Nr", "--comments", "--binary-mode"]
        ask.append("--default-character-set=utf8mb4")

        def run(*statements):
            *before, last = statements
            script = ["USE cases", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", *before]
            script.append(last.replace("SELECT (", "SELECT JSON_ARRAY(", 1))
            done = subprocess.run(ask, input=";\n".join(script).encode(), capture_output=True)
            if done.returncode:
                raise RuntimeError(done.stderr.decode())
            return [json.loads(line)[0] for line in done.stdout.splitlines()]

        create = [*ask, "-e", "CREATE DATABASE cases"]
        with Process([*serve, socket, "--skip-networking", "--mysqlx=OFF"]) as running:
            running.wait_until(lambda: not subprocess.run(create, capture_output=True).returncode)
            yield run


DATABASES = {
    "sqlite": lambda: contextlib.nullcontext(_runner(lambda: sqlite3.connect(":memory:"))),
    "duckdb": lambda: contextlib.nullcontext(_runner(duckdb.connect)),
    "postgresql": _postgresql,
    "mysql": _mysql,
}
