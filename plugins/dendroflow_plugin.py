"""Registers the listener that fills the reporting table, the page that shows it, and a link."""

from airflow.plugins_manager import AirflowPlugin

from dendroflow.orchestration import listener, page


class DendroflowPlugin(AirflowPlugin):
    name = "dendroflow"
    listeners = [listener]  # noqa: RUF012
    fastapi_apps = [page.APP]  # noqa: RUF012
    external_views = [page.VIEW, page.RUN_TAB]  # noqa: RUF012
    global_operator_extra_links = [page.ReportLink()]  # noqa: RUF012
