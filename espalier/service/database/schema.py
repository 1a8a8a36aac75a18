"""The tables, and the steps that bring an older database up to them."""

from collections.abc import Callable

import sqlalchemy as sql

from espalier.service.problems import Problem

_METADATA = sql.MetaData()

_applied = sql.Table(
    "espalier_migrations", _METADATA, sql.Column("step", sql.Integer, primary_key=True)
)

jobs = sql.Table(
    "espalier_jobs",
    _METADATA,
    sql.Column("id", sql.String(32), primary_key=True),  # Begins with the time, so it sorts.
    sql.Column("operation", sql.Text, nullable=False),
    sql.Column("model", sql.Text),
    sql.Column("caller", sql.Text),
    sql.Column("state", sql.Text, nullable=False, index=True),
    sql.Column("stage", sql.Text),
    sql.Column("progress", sql.Float, nullable=False),
    sql.Column("created", sql.Text, nullable=False),
    sql.Column("started", sql.Text),
    sql.Column("ended", sql.Text),
    sql.Column("server", sql.BigInteger, nullable=False),
    sql.Column("retry_key", sql.String(64), unique=True),
    sql.Column("fingerprint", sql.String(64), nullable=False),
    sql.Column("location", sql.Text),
    sql.Column("result", sql.LargeBinary),
    sql.Column("problem", sql.LargeBinary),
)


def _create_jobs(connection: sql.Connection) -> None:
    jobs.create(connection, checkfirst=True)


# Only ever added to. Each must bear being run again after a crash.
_STEPS: list[Callable[[sql.Connection], None]] = [_create_jobs]


def migrate(connection: sql.Connection) -> None:
    _applied.create(connection, checkfirst=True)
    reached = connection.scalar(sql.select(sql.func.max(_applied.c.step))) or 0
    if reached > len(_STEPS):
        raise Problem("newer_format", "A newer server has changed the database. Upgrade this one.")
    for number, step in enumerate(_STEPS[reached:], reached + 1):
        step(connection)
        connection.execute(_applied.insert().values(step=number))
