"""The definitions of our tables, and connections to their database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from dendroflow.errors import InputError
from dendroflow.home import reporting_url

# Not Alembic's default, which Airflow uses, perhaps in the same database.
VERSION_TABLE = "dendroflow_schema_version"
_WAIT_SECONDS = 15
_WRITER_LOCK = int.from_bytes(b"dendro")

metadata = sa.MetaData()
# A row is one figure. The parts of the key that do not apply to its measure are '' or 0.
report = sa.Table(
    "dendroflow_report",
    metadata,
    sa.Column("dag_id", sa.String(250), primary_key=True),
    sa.Column("run_id", sa.String(250), primary_key=True),
    sa.Column("task_id", sa.String(250), primary_key=True),
    sa.Column("measure", sa.String(50), primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True),
    sa.Column("algorithm", sa.String(100), primary_key=True),
    sa.Column("dataset", sa.String(250), primary_key=True),
    sa.Column("index_name", sa.String(100), primary_key=True),
    sa.Column("k", sa.Integer, primary_key=True),
    sa.Column("value", sa.Double),
    sa.Column("size", sa.BigInteger),
    sa.Column("state", sa.String(20), nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("run_started_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("measured_at", sa.DateTime(timezone=True), nullable=False),
    sa.Index("dendroflow_report_by_time", "measure", "run_started_at"),
)
# A row is one published result. Its folder never changes.
results = sa.Table(
    "dendroflow_results",
    metadata,
    sa.Column("table_name", sa.String(250), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("dag_id", sa.String(250), nullable=False),
    sa.Column("run_id", sa.String(250), nullable=False),
    sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
)
# A row is one table: which of its results is current, and what it has used up.
current = sa.Table(
    "dendroflow_current",
    metadata,
    sa.Column("table_name", sa.String(250), primary_key=True),
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("last_number", sa.Integer, nullable=False),
    sa.Column("next_cluster", sa.Integer, nullable=False),
)


@contextmanager
def transaction(url: str | None = None) -> Iterator[sa.Connection]:
    """A transaction on the table at its latest version. Callers take turns.

    The engine is our own and short-lived: listeners run in forked workers, where Airflow's
    database session is barred.
    """
    address = sa.make_url(url or reporting_url())
    backend = address.get_backend_name()
    if backend == "sqlite":
        Path(address.database or "").parent.mkdir(parents=True, exist_ok=True)
        timeout, lock = "timeout", "BEGIN IMMEDIATE"
    elif backend == "postgresql":
        timeout, lock = "connect_timeout", f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
    else:
        raise InputError(f"The reporting database must be SQLite or PostgreSQL, not {backend}")
    engine = sa.create_engine(address, poolclass=sa.NullPool, connect_args={timeout: _WAIT_SECONDS})
    with engine.begin() as connection:
        connection.exec_driver_sql(lock)
        migrations = Config(attributes={"connection": connection})
        migrations.set_main_option("script_location", "dendroflow.reporting:migrations")
        command.upgrade(migrations, "head")
        yield connection
