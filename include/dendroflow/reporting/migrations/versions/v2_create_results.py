"""Create the tables of published results, and of each table's current one."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "dendroflow_results",
        sa.Column("table_name", sa.String(250), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("dag_id", sa.String(250), nullable=False),
        sa.Column("run_id", sa.String(250), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "dendroflow_current",
        sa.Column("table_name", sa.String(250), primary_key=True),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("last_number", sa.Integer, nullable=False),
        sa.Column("next_cluster", sa.Integer, nullable=False),
    )
