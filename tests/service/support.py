"""Talks to a running Airflow as its users do, and watches its processes."""

import shutil
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import psutil
from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT, missing, wait_for

SCRIPT = "<script>alert(1)</script>"
PATIENCE = 900
_CHROMIUM_OPTIONS = [
    # No other host can be reached. Playwright's routes would turn the browser's cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    # A page does not live long enough to repay its scripts' compilation.
    "--js-flags=--max-lazy --no-opt --no-maglev",
    "--disable-gpu",
    "--disable-software-rasterizer",
]


def program(name):
    """On the PATH, or where .ci/run puts what it takes from conda-forge."""
    return shutil.which(name) or shutil.which(name, path=ROOT / ".tools/bin")


class Api:
    def __init__(self, url, password, user="admin"):
        self.url, self.password = url, password
        self.client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        login = self.client.post("/auth/token", json={"username": user, "password": password})
        self.client.headers["Authorization"] = "Bearer " + login.json()["access_token"]

    def get(self, path, **query):
        return self.client.get(f"/api/v2/{path}", params=query).raise_for_status().json()

    def until(self, condition, what):
        return wait_for(lambda: condition() or time.sleep(1), PATIENCE, what)

    def await_dag(self, dag):
        return self.until(lambda: self.client.get(f"/api/v2/dags/{dag}").is_success, dag)

    def trigger(self, dag, run, **params):
        body = {"dag_run_id": run, "logical_date": None, "conf": params}
        self.client.post(f"/api/v2/dags/{dag}/dagRuns", json=body).raise_for_status()

    def first_run(self, dag):
        runs = self.until(lambda: self.get(f"dags/{dag}/dagRuns")["dag_runs"], f"a run of {dag}")
        return runs[0]["dag_run_id"]

    def ended(self, dag, run):
        """The run's state, once it has ended."""
        path = f"dags/{dag}/dagRuns/{quote(run)}"
        self.until(lambda: self.get(path)["end_date"], f"the end of {run}")
        return self.get(path)["state"]


def log_in(page, api):
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(api.password)
    page.locator("[type=submit]").click()


@contextmanager
def logged_in_browser(api):
    """A page in Chromium. It may neither open a dialog nor ask another host for anything."""
    chromium = program("chromium") or program("chromium-browser") or program("google-chrome")
    if not chromium:
        missing("Chromium is not installed")
    surprises = []

    def note_other_host(request):
        if not request.url.removeprefix("blob:").startswith(f"{api.url}/"):
            surprises.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_CHROMIUM_OPTIONS)
        size = {"width": 1400, "height": 1000}
        page = browser.new_page(base_url=api.url, viewport=size, reduced_motion="reduce")
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.on("request", note_other_host)
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.goto("/")
        log_in(page, api)
        expect(page.get_by_role("link", name="Dendroflow", exact=True)).to_be_visible()
        yield page
        browser.close()
    assert surprises == []


class Watch(threading.Thread):
    """Notes every process below `pid`, and every address on which one of them listens."""

    def __init__(self, pid):
        super().__init__(daemon=True)
        self.root, self.processes, self.listeners = psutil.Process(pid), set(), set()
        self.start()

    def run(self):
        with suppress(psutil.NoSuchProcess):
            while True:
                self._look({each.pid: each for each in self.root.children(recursive=True)})
                time.sleep(0.5)

    def _look(self, family):
        self.processes = self.processes | set(family.values())
        for each in psutil.net_connections():
            if each.pid in family and not each.raddr:
                with suppress(psutil.NoSuchProcess):
                    self.listeners = self.listeners | {(family[each.pid].name(), each.laddr.ip)}


def write_shops(file):
    """Three clear clusters of 40 rows. One column's name is markup."""
    rows = [
        f"s{row},{row % 3 * 50 + row * 7 % 11 / 3},{row % 3 // 2 * 90 + row * 5 % 13 / 2}\n"
        for row in range(120)
    ]
    file.write_text(f"shop,{SCRIPT},visits\n{''.join(rows)}")
    return file
