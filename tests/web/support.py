"""The routes without a server. tests/service has them inside a real Airflow."""

import html
import re
from datetime import UTC, date, datetime

from fastapi.testclient import TestClient

from benchmarks.page import Everyone
from dendroflow.web.app import create_app
from dendroflow.web.viewer import Action, AirflowRun

HOSTILE = "<script>alert('x')</script>\"&"


class Person(Everyone):
    """A viewer with rights on some DAGs, or on all, who notes what Airflow is asked to do."""

    def __init__(self, reads=None, triggers=None):
        self.reads, self.triggers = reads, triggers
        self.known, self.log, self.events = [], [], []
        self.client = TestClient(create_app(lambda: self), follow_redirects=False)

    def get(self, path, **query):
        return self.client.get(path, params=query, follow_redirects=True)

    def post(self, path, form=None, files=None, headers=None, **query):
        headers = {"Sec-Fetch-Site": "same-origin"} if headers is None else headers
        return self.client.post(path, params=query, data=form, files=files, headers=headers)

    def add_run(self, dag, run, state, conf=None, queued_at=None):
        now, conf = datetime.now(UTC), conf or {}
        day = date.fromisoformat(conf.get("date") or str(now.date()))
        self.known.append(AirflowRun(dag, run, state, queued_at or now, day, conf))

    def may_read(self, dag_id):
        return self.reads is None or dag_id in self.reads

    def may_trigger(self, dag_id):
        return self.triggers is None or dag_id in self.triggers

    def runs(self, keys):
        return [each for each in self.known if each.key in keys]

    def latest_runs(self, dag_id, count):
        return [each for each in reversed(self.known) if each.dag == dag_id][:count]

    def active_runs(self):
        return [each for each in self.known if each.is_active]

    def trigger(self, dag_id, conf):
        self.add_run(dag_id, f"run{len(self.known)}", "queued", conf)
        return self.known[-1].id

    def announce(self, table, extra):
        self.events.append(extra)

    def with_url(self, destination):
        return destination

    def record(self, dag_id, table, text, run_id=None):
        self.log.append((table, text))

    def actions(self, table, count):
        return [Action(datetime.now(UTC), "ann", text) for own, text in self.log if own == table]


def text(response, section=None):
    markup = response.text.split("<body>")[1]
    if section:
        markup = markup.split(f'<section id="{section}">')[1].split("</section>")[0]
    return html.unescape(" ".join(re.sub(r"<[^>]+>", " ", markup).split()))
