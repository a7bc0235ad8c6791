from tests.pipelines.table.conftest import blank_reports, night  # noqa: F401
from tests.reporting.conftest import database, postgres  # noqa: F401
