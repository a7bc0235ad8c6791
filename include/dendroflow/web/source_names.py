"""Where a table's rows come from, in a few words."""

from typing import Any

from dendroflow.pipelines.table.form import NO_PATH
from dendroflow.sources.data_files import short_path
from dendroflow.storage.uploads import is_upload


def source_name(source: dict[str, Any]) -> str:
    """Of a result's `source`, or of a form's values."""
    if (path := str(source.get("path") or NO_PATH)) != NO_PATH:
        name = f"{path.rpartition('/')[2]} (uploaded)" if is_upload(path) else short_path(path)
        return f"{name}, sheet {source['sheet']}" if source.get("sheet") else name
    if source.get("query"):
        return f"a query on {source.get('connection') or 'PostgreSQL'}"
    return f"catalog table {source['table']}" if source.get("table") else ""
