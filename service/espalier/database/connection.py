"""The SQL database: SQLite on one host, PostgreSQL for several."""

import asyncio
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import sqlalchemy as sql

from espalier.contract.problems import Problem
from espalier.database.locks import AdvisoryLocks, FileLocks, Locks
from espalier.database.schema import migrate
from espalier.store.permissions import create_file, restrict

Result = TypeVar("Result")
Lane = Literal["jobs", "writes", "reads"]

SQLITE_WAIT = 30  # Seconds, for another connection's lock.

_MIGRATION_LOCK = 0x657370616C696572  # "espalier". A server's number is always lower.
_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; -- Or a commit on macOS stops at the drive's cache.
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY; -- Or a statement of many rows copies pages to a temporary file.
"""
_ROWS_IN_A_STATEMENT = 64
_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100")


class Database:
    """Runs transactions on one thread for each lane, so that a hang holds up only that lane."""

    def __init__(self, url: str) -> None:
        self._engine, self._connecting = engine_for(url), threading.Lock()
        self._lanes = {lane: ThreadPoolExecutor(1) for lane in get_args(Lane)}
        self._locks: Locks | None = None
        self.is_file = self._engine.url.get_backend_name() == "sqlite"
        self.server = secrets.randbits(60)  # This process, for as long as it holds that lock.

    async def run(self, work: Callable[[sql.Connection], Result], lane: Lane = "jobs") -> Result:
        """Run `work` in one transaction, which goes ahead even if the caller stops waiting."""
        running = self._lanes[lane].submit(self._transact, work, lane)
        return await asyncio.shield(asyncio.wrap_future(running))

    def is_alive(self, server: int, connection: sql.Connection) -> bool:
        """Whether the server of this number still holds its lock."""
        assert self._locks
        return server == self.server or self._locks.is_held_by_another(server, connection)

    def close(self) -> None:
        self._lanes["jobs"].submit(self._disconnect)
        for thread in self._lanes.values():
            thread.shutdown(wait=False)

    def _disconnect(self) -> None:
        if self._locks is not None:
            self._locks.close()
        self._engine.dispose()

    def _transact(self, work: Callable[[sql.Connection], Result], lane: Lane) -> Result:
        with as_problem():
            if lane == "jobs" or self._locks is None:
                with self._connecting:
                    self._connect()
            with self._engine.begin() as connection:
                return work(connection)

    def _connect(self) -> None:
        """Migrate and take this server's lock, on first use or after a lost connection."""
        if self._locks is not None:
            try:
                self._locks.hold(self.server)
                return
            except sql.exc.SQLAlchemyError:
                self._locks.close()
                self._locks = None
        locks = self._prepare_files() if self.is_file else AdvisoryLocks(self._engine)
        try:
            locks.hold(_MIGRATION_LOCK)
            with self._engine.begin() as connection:
                if self.is_file:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                migrate(connection)
            locks.release(_MIGRATION_LOCK)
            locks.hold(self.server)
        except Exception:
            locks.close()
            raise
        self._locks = locks

    def _prepare_files(self) -> FileLocks:
        """Make SQLite's files, closed to other users. Its journals take the database's mode."""
        path = self._engine.url.database or ""
        database, locks = os.path.realpath(path), f"{path}-locks"
        for each in (database, locks):
            with suppress(FileExistsError):  # Closing one that is in use would drop its locks.
                os.close(create_file(Path(each)))
        for each in (database, f"{database}-wal", f"{database}-shm", locks):
            restrict(Path(each))
        return FileLocks(locks)


def engine_for(text: str) -> sql.Engine:
    """Make an engine, without connecting. Errors leave out the URL, which may hold a password."""
    try:
        url = sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        url = sql.URL.create("")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        engine = sql.create_engine(url, connect_args={"timeout": SQLITE_WAIT}, hide_parameters=True)
        sql.event.listen(engine, "connect", lambda opened, _: opened.executescript(_PRAGMAS))
        return engine
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ValueError("the database must be sqlite:///path or postgresql://user@host/name")
    timeouts = {"connect_timeout": "5", "tcp_user_timeout": "15000"}
    url = url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query))
    try:
        return sql.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise ValueError("PostgreSQL needs Espalier installed with its extra [postgres]") from None


def insert_rows(
    connection: sql.Connection,
    table: sql.Table,
    rows: list[tuple[Any, ...]],
    unless_there: bool = False,
) -> None:
    """Insert rows through the driver, since SQLAlchemy's parameters cost more than the insert.

    A statement takes many, since after each the driver must wait for the GIL.
    """
    marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(table.columns))
    ending = " ON CONFLICT DO NOTHING" * unless_there
    for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
        values = ", ".join([f"({marks})"] * len(some := rows[start : start + _ROWS_IN_A_STATEMENT]))
        statement = f"INSERT INTO {table.name} VALUES {values}{ending}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))


def insert_unless_there(connection: sql.Connection, table: sql.Table, row: dict[str, Any]) -> bool:
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
    return bool(connection.scalar(insert.on_conflict_do_nothing().returning(sql.literal(1)), row))


@contextmanager
def as_problem() -> Iterator[None]:
    """Turn a failure of the database into a problem for the caller."""
    try:
        yield
    except sql.exc.IntegrityError:
        raise
    except sql.exc.DBAPIError as error:
        cause = error.orig
        if getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", None)) in _DISK_FULL:
            detail = "The database's disk is full. Free some space, and send the request again."
            raise Problem("store_full", detail) from None
        reason = str(cause).partition("\n")[0]
        detail = f"The database failed: {reason}. Check that it is up."
        raise Problem("database_unavailable", detail) from None
