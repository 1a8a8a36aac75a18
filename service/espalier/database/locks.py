"""Numbered locks that end with their process, however it ends.

Each server holds one. That tells the others whether it is alive, with no heartbeat to wait out.
"""

import fcntl
import os

import sqlalchemy as sql


class FileLocks:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR)

    def hold(self, number: int) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_EX, 1, number)

    def is_held_by_another(self, number: int, connection: sql.Connection) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return True
        self.release(number)
        return False

    def release(self, number: int) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, number)

    def close(self) -> None:
        os.close(self._file)


class AdvisoryLocks:
    def __init__(self, engine: sql.Engine) -> None:
        self._session = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        # So that PostgreSQL notices within half a minute when this host vanishes.
        for name, seconds in {"idle": 10, "interval": 5, "count": 3}.items():
            self._session.exec_driver_sql(f"SET tcp_keepalives_{name} = {seconds}")

    def hold(self, number: int) -> None:
        self._session.execute(sql.select(sql.func.pg_advisory_lock(number)))

    def is_held_by_another(self, number: int, connection: sql.Connection) -> bool:
        return not connection.scalar(sql.select(sql.func.pg_try_advisory_xact_lock_shared(number)))

    def release(self, number: int) -> None:
        self._session.execute(sql.select(sql.func.pg_advisory_unlock(number)))

    def close(self) -> None:
        self._session.invalidate()  # Back in the pool, it would keep its locks.
        self._session.close()


Locks = FileLocks | AdvisoryLocks
