"""The definitions of our tables, and connections to their database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from dendroflow.errors import InputError
from dendroflow.home import ensure_private, reporting_url

# Not Alembic's default, which Airflow uses, perhaps in the same database.
VERSION_TABLE = "dendroflow_schema_version"
LATEST_REVISION = "3"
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
    sa.Column("state", sa.String(20), nullable=False, server_default="published"),
    sa.Column("built_on", sa.Integer),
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
# As Alembic makes it.
_version = sa.Table(
    VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


@contextmanager
def transaction(url: str | None = None) -> Iterator[sa.Connection]:
    """A writer's transaction on the tables at their latest version. Writers take turns."""
    engine = _engine(url)
    if file := _file_of(engine):
        ensure_private(file)
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
        _migrate(connection)
        yield connection


@contextmanager
def reading() -> Iterator[sa.Connection]:
    """A connection to the tables at their latest version. It locks them only to migrate."""
    engine = _engine()
    if not _is_migrated(engine):
        with transaction():
            pass
    with engine.connect() as connection:
        yield connection


def rows_as_stored(table: sa.Table) -> Sequence[sa.Row]:
    """For a user who may only read: nothing is created, migrated or locked."""
    engine = _engine()
    if not _exists(engine):
        return []
    with engine.connect() as connection:
        is_there = sa.inspect(connection).has_table(table.name)
        return connection.execute(table.select()).all() if is_there else []


def _engine(url: str | None = None) -> sa.Engine:
    """Our own and short-lived: listeners run in forked workers, where Airflow's is barred."""
    address = sa.make_url(url or reporting_url())
    backend = address.get_backend_name()
    if backend not in ("sqlite", "postgresql"):
        raise InputError(f"The reporting database must be SQLite or PostgreSQL, not {backend}")
    timeout = "timeout" if backend == "sqlite" else "connect_timeout"
    engine = sa.create_engine(address, poolclass=sa.NullPool, connect_args={timeout: _WAIT_SECONDS})
    if backend == "postgresql":
        limit = f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'"
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(limit))
    return engine


def _file_of(engine: sa.Engine) -> Path | None:
    return Path(engine.url.database) if engine.name == "sqlite" and engine.url.database else None


def _exists(engine: sa.Engine) -> bool:
    """Connecting would create an SQLite file."""
    return (file := _file_of(engine)) is None or file.exists()


def _is_migrated(engine: sa.Engine) -> bool:
    if not _exists(engine):
        return False
    with engine.connect() as connection:
        return _revision(connection) == LATEST_REVISION


def _revision(connection: sa.Connection) -> str | None:
    is_there = sa.inspect(connection).has_table(VERSION_TABLE)
    return connection.scalar(_version.select()) if is_there else None


def _migrate(connection: sa.Connection) -> None:
    """Alembic loads slowly, so only a database of another release gets it."""
    if (revision := _revision(connection)) is None:
        metadata.create_all(connection)
        _version.create(connection, checkfirst=True)
        connection.execute(_version.insert().values(version_num=LATEST_REVISION))
    elif revision != LATEST_REVISION:
        from alembic import command
        from alembic.config import Config

        migrations = Config(attributes={"connection": connection})
        migrations.set_main_option("script_location", "dendroflow.reporting:migrations")
        command.upgrade(migrations, "head")
