"""The tables, and the steps that bring an older database up to them."""

import hashlib
from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from espalier.contract.problems import Problem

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

decisions = sql.Table(
    "espalier_decisions",
    _METADATA,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("caller", sql.Text),
    sql.Column("request_id", sql.Text, nullable=False),
    sql.Column("model", sql.Text, nullable=False),
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("alias", sql.Text),
    sql.Column("digest", sql.Text, nullable=False),
    sql.Column("subject_key", sql.LargeBinary),
    sql.Column("content", sql.LargeBinary, nullable=False),  # [subject, options, row, answer]
    sql.Index("espalier_decisions_of_subject", "subject_key", "id"),
    sql.Index("espalier_decisions_of_model", "model", "id", "version"),
)

erasures = sql.Table(
    "espalier_erasures",
    _METADATA,
    sql.Column("id", sql.String(32), primary_key=True),  # The decision's.
    sql.Column("erased", sql.Text, nullable=False),
    sql.Column("erased_by", sql.Text),
)

retries = sql.Table(
    "espalier_decision_retries",
    _METADATA,
    sql.Column("retry_key", sql.String(64), primary_key=True),
    sql.Column("fingerprint", sql.String(64), nullable=False),
    sql.Column("batch", sql.String(24), nullable=False, index=True),
    sql.Column("version", sql.Integer, nullable=False),
)

outcomes = sql.Table(
    "espalier_outcomes",
    _METADATA,
    sql.Column("decision", sql.String(32), primary_key=True),
    sql.Column("id", sql.String(16), primary_key=True),  # Its time, so the last is the latest.
    sql.Column("model", sql.Text, nullable=False),
    sql.Column("caller", sql.Text),
    sql.Column("outcome", sql.LargeBinary, nullable=False),  # In JSON, as answers have it.
    sqlite_with_rowid=False,
)

ERASED = bytes(16)  # In place of a subject's key.
IS_KEPT = decisions.c.subject_key.is_distinct_from(ERASED)


def subject_key(subject: str) -> bytes:
    """Hash a subject for the index, which leaves stale copies of its entries behind."""
    return hashlib.sha256(subject.encode()).digest()[:16]


def locking(*conditions: sql.ColumnElement[bool]) -> sql.Select[Any]:
    """Select decisions' ids, and lock them in order, so that no two writers wait for each other."""
    return sql.select(decisions.c.id).where(*conditions).order_by(decisions.c.id).with_for_update()


def _create_tables(connection: sql.Connection) -> None:
    for table in (jobs, decisions, erasures, retries):
        table.create(connection, checkfirst=True)
        for index in table.indexes:
            index.create(connection, checkfirst=True)


def _create_outcomes(connection: sql.Connection) -> None:
    outcomes.create(connection, checkfirst=True)


# Only ever added to. Each must bear being run again after a crash.
_STEPS: list[Callable[[sql.Connection], None]] = [_create_tables, _create_outcomes]


def migrate(connection: sql.Connection) -> None:
    _applied.create(connection, checkfirst=True)
    reached = connection.scalar(sql.select(sql.func.max(_applied.c.step))) or 0
    if reached > len(_STEPS):
        raise Problem("newer_format", "A newer server has changed the database. Upgrade this one.")
    for number, step in enumerate(_STEPS[reached:], reached + 1):
        step(connection)
        connection.execute(_applied.insert().values(step=number))
