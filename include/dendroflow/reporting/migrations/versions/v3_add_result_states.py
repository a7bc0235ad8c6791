"""Give each published result a state, and the result that it was built on."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    state = sa.Column("state", sa.String(20), nullable=False, server_default="published")
    op.add_column("dendroflow_results", state)
    op.add_column("dendroflow_results", sa.Column("built_on", sa.Integer))
    # Only a table without a name has a dot in its name, and several results a date.
    op.execute(
        """
        UPDATE dendroflow_results SET state = 'replaced'
        WHERE table_name NOT LIKE '%.%' AND EXISTS (
            SELECT 1 FROM dendroflow_results AS rerun
            WHERE rerun.table_name = dendroflow_results.table_name
              AND rerun.day = dendroflow_results.day AND rerun.number > dendroflow_results.number
        )
        """
    )
