"""Puts Dendroflow's page into Airflow's UI, with a tab on each run and a link on each task."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.configuration import conf
from airflow.sdk import BaseOperatorLink

if TYPE_CHECKING:
    from airflow.plugins_manager import ExternalViewDict, FastAPIAppDict

_ROOT = urlsplit(conf.get("api", "base_url", fallback=None) or "").path.rstrip("/")
_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='#12a0c0' "
    "stroke-width='2' stroke-linecap='round' stroke-linejoin='round'>"
    "<path d='M12 2v4M6 14V6h12v16M2 22v-8h8v8'/></svg>"
)


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    await _app()(scope, receive, send)


@cache
def _app() -> Any:
    # Every task loads the plugin, but only the API server needs these imports.
    viewer = import_module("dendroflow.orchestration.viewer").AirflowViewer
    return import_module("dendroflow.web.app").create_app(viewer)


APP: "FastAPIAppDict" = {"name": "Dendroflow", "app": _serve, "url_prefix": "/dendroflow"}
VIEW: "ExternalViewDict" = {
    "name": "Dendroflow",
    "href": f"{_ROOT}/dendroflow/",
    "url_route": "dendroflow",
    "destination": "nav",
    "nav_top_level": True,
    "icon": "data:image/svg+xml," + quote(_ICON),
}
RUN_TAB: "ExternalViewDict" = {
    "name": "Dendroflow",
    "href": f"{_ROOT}/dendroflow/run?dag={{DAG_ID}}&run={{RUN_ID}}&follow=1",
    "url_route": "dendroflow_run",
    "destination": "dag_run",
    "applies_to": {"dag.tags.name": ["dendroflow"]},
    "icon": VIEW["icon"],
}


class ReportLink(BaseOperatorLink):
    name = "Dendroflow report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        if "dendroflow" not in operator.dag.tags:
            return ""
        query = urlencode({"dag": ti_key.dag_id, "run": ti_key.run_id})
        # Airflow's UI shows the rest of this path in the page's frame.
        return f"{_ROOT}/plugin/dendroflow{_ROOT}/dendroflow/report?{query}"
