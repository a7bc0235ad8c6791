"""An analyst's work, by typing and clicking, with each step checked on the published result."""

import csv

import psycopg
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from dendroflow.pipelines.table.chosen_k import with_chosen_k
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import current, registry
from tests.pipelines.table.support import day, groups, labels, names
from tests.service.support import SCRIPT


def write_nightly_table(home):
    """Three published nights of shops, and the file of a fourth, in another unit."""
    for folder in ("configs", "data"):
        (home / folder).mkdir()
    settings = "source: shops-{date}.csv\nk: 2..4\n"
    (file := home / "configs/shops.yaml").write_text(settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DENDROFLOW_HOME", str(home))
        for night in range(4):
            table = groups(a=60 + night, b=45, c=30)
            table["y"] *= 100 if night == 3 else 1
            table.to_csv(home / f"data/shops-{day(night)}.csv", index=False)
            if night < 3:
                run_night(plan_night(TableConfig.of_file(file), "shops", day(night), Switches()))
    file.write_text(settings + "destination: {connection: warehouse}")


def open_overview(page):
    page.get_by_role("link", name="Dendroflow", exact=True).first.click()
    expect(page.frame_locator("iframe").locator("#tables")).to_be_visible()
    return page.frame_locator("iframe")


def click(place, name):
    place.get_by_role("button", name=name).or_(place.get_by_role("link", name=name)).click()


def await_report(frame):
    ending = frame.locator("#answer, .state.failed").first
    expect(ending).to_be_visible(timeout=300_000)
    assert ending.get_attribute("id") == "answer", frame.locator("body").inner_text()


def one_off_table(api, page, folder):
    table = groups(a=40, b=30, c=20, d=20)
    table.loc[table["id"] > "c", "x"] += 60  # Two pairs of clusters, which make two levels.
    table.loc[len(table)] = [None, None, None, "empty"]
    table.to_csv(folder / "my stores.csv", index=False)
    api.await_dag("cluster_table")
    page.goto("/")
    click(frame := open_overview(page), "New table")
    frame.get_by_label("Or upload").set_input_files(folder / "my stores.csv")
    frame.get_by_label("Name", exact=True).press_sequentially("stores")
    frame.get_by_label("Clusters (k)").press_sequentially("five")
    click(frame, "Cluster it")
    expect(frame.get_by_role("alert")).to_contain_text("'five' is not a number")
    frame.get_by_label("Clusters (k)").fill("2..5")
    click(frame, "Cluster it")
    await_report(frame)
    first = current("stores").manifest
    assert (first.rows, first.config["k"]) == (111, "2..5")
    for theme, paper in [("dark", "rgb(22, 29, 45)"), ("light", "rgb(255, 255, 255)")]:
        page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
        page.reload()
        expect(frame.locator("html:has(#answer)")).to_have_css("background-color", paper)
    assert_fits_a_phone(page)

    open_overview(page)
    assert_fits_a_phone(page)
    frame.locator("#tables").get_by_role("link", name="stores").click()
    cluster = int(labels(current("stores"))["a007"])
    frame.locator(f"#cluster-{cluster}").get_by_text("Rename").click()
    frame.get_by_label(f"Name of cluster {cluster}").press_sequentially(SCRIPT)
    page.keyboard.press("Enter")
    expect(frame.locator("#actions")).to_contain_text(f"adminNamed cluster {cluster} “{SCRIPT}”")
    assert names(current("stores"))[cluster] == SCRIPT
    frame.locator("#row-id").press_sequentially("a007")
    click(frame, "Look up")
    expect(frame.locator("#row")).to_contain_text(f"a007 is in {SCRIPT} ({cluster})")
    assert_fits_a_phone(page)

    def downloaded(link):
        with page.expect_download() as download:
            click(frame.locator("#downloads"), link)
        return download.value.path().read_text(encoding="utf-8-sig")

    rows = csv.DictReader(downloaded("Labels (CSV)").splitlines())
    assert {row["id"]: int(row["cluster"]) for row in rows} == labels(current("stores")).to_dict()
    assert '"empty",111,' in downloaded("Rejects")
    assert "CASE" in downloaded("Rules")

    other = next(each for each in first.levels if each.level != first.published_level)
    click(frame, f"Publish level {other.level}")
    await_report(frame)
    assert names(current("stores")).keys() == {each.id for each in other.clusters}
    assert registry.load("stores").names[cluster] == SCRIPT
    assert_announced(api, "stores")


def nightly_table(api, page, database):
    url = sa.make_url(database)
    about = {"host": url.host, "port": url.port, "login": url.username, "schema": url.database}
    about |= {"connection_id": "warehouse", "conn_type": "postgres"}
    api.client.post("/api/v2/connections", json=about).raise_for_status()

    def loaded_clusters():
        with psycopg.connect(database.replace("+psycopg", "")) as warehouse:
            return dict(warehouse.execute("SELECT id, cluster FROM shops_current").fetchall())

    api.await_dag("table_shops")
    api.trigger("table_shops", "stopped", date=str(day(3)))
    assert api.ended("table_shops", "stopped") == "failed"
    assert current("shops").manifest.day == day(2)
    page.goto("/")
    frame = open_overview(page)
    expect(frame.locator("#tables")).to_contain_text("The gate rescaled failed")
    frame.locator("#tables").get_by_role("link", name="shops", exact=True).click()

    night = frame.locator("#history tr", has_text=str(day(1)))
    night.get_by_text("Withdraw", exact=True).click()
    click(night, f"Withdraw {day(1)}")
    expect(frame.locator("#trouble")).to_contain_text(f"To rebuild: {day(2)}")
    (event,) = api.get("assets/events", name_pattern="shops")["asset_events"]
    assert event["extra"]["withdrawn"] == str(day(1))
    assert loaded_clusters() == labels(current("shops")).to_dict()
    click(frame, "Rebuild 1 result")
    expect(frame.locator("#actions")).to_contain_text(f"Rebuilt {day(2)}")
    click(frame, f"Accept {day(3)}")
    await_report(frame)
    standing = registry.load("shops").standing
    assert [(each.day, each.state) for each in standing] == [
        (day(night), "published") for night in (0, 2, 3)
    ]

    click(frame, "Table shops")
    frame.get_by_label("Another k").press_sequentially("2")
    click(frame, "Cluster again")
    await_report(frame)
    result = current("shops").manifest
    assert (result.day, len(result.clusters)) == (day(3), 2)
    assert_announced(api, "shops")
    assert loaded_clusters() == labels(current("shops")).to_dict()
    assert with_chosen_k("shops", TableConfig(source="any", k="2..4")).k == "2"
    runs = api.get("dags/table_shops/dagRuns")["dag_runs"]
    assert {run["triggering_user_name"] for run in runs} == {"admin"}


def assert_announced(api, table):
    result = current(table)
    assert api.ended(result.manifest.dag_id, result.manifest.run_id) == "success"
    events = api.get("assets/events", name_pattern=table)["asset_events"]
    assert result.uri() in [event["extra"]["folder"] for event in events]


def assert_fits_a_phone(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    html = page.frame_locator("iframe").locator("html")
    assert html.evaluate("html => html.scrollWidth <= html.clientWidth && html.clientWidth < 390")
    page.set_viewport_size(wide)
