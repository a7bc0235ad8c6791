"""The form that starts a table. What is wrong with it is said before any run starts."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import FormData, UploadFile

from dendroflow.errors import InputError
from dendroflow.pipelines.form_text import as_text, field_schemas, from_text
from dendroflow.pipelines.table.form import NO_PATH, TableForm
from dendroflow.pipelines.table.settings import free_name
from dendroflow.reporting.table import reading
from dendroflow.sources import FORMATS
from dendroflow.sources.data_files import MOST_FILES, data_files, is_table_file, short_path
from dendroflow.sources.files import check_found
from dendroflow.storage.uploads import open_to_forms, store_upload, upload_megabytes
from dendroflow.web.requests import (
    FORM_BYTES,
    CurrentViewer,
    Name,
    posted,
    refuse_other_sites,
    require_trigger,
    texts,
)
from dendroflow.web.reruns import rerun_values
from dendroflow.web.responses import page, see
from dendroflow.web.routes.actions import start_run
from dendroflow.web.routes.reports import find_run
from dendroflow.web.source_names import source_name
from dendroflow.web.tables import FORM_DAG, all_tables, find_table
from dendroflow.web.viewer import AirflowRun, Viewer

_SUFFIXES = " ".join(each.suffixes for each in FORMATS.values())


def _may_start(viewer: CurrentViewer) -> None:
    require_trigger(viewer, FORM_DAG)


routes = APIRouter(dependencies=[Depends(_may_start)])


def _too_large() -> str:
    return f"An upload may have up to {upload_megabytes()} MB. Put a larger file in a data folder."


async def _form(request: Request) -> AsyncIterator[FormData]:
    refuse_other_sites(request)
    async with posted(request, upload_megabytes() * 10**6 + FORM_BYTES, _too_large()) as form:
        yield form


@routes.get("/new")
def new_table(viewer: CurrentViewer, name: Name = "", run: Name = "") -> Response:
    """Empty, or with the settings of a table or of an earlier run."""
    values: dict[str, Any] = {}
    if name and (table := find_table(viewer, name)).current:
        values = rerun_values(viewer, table, table.current.day) | {"date": None}
    elif run:
        with reading() as connection:
            earlier = find_run(viewer, connection, FORM_DAG, run).airflow
        values = earlier.conf if earlier else {}
    return _form_page({key: as_text(value) for key, value in values.items()})


@routes.post("/new")
def start_table(viewer: CurrentViewer, form: Annotated[FormData, Depends(_form)]) -> Response:
    typed, upload = texts(form), form.get("upload")
    picked = typed.pop("file", "")
    is_other_source = typed.get("table") or typed.get("query")
    typed["path"] = typed.get("path") or ("" if is_other_source else picked)
    try:
        if isinstance(upload, UploadFile) and upload.filename:
            # Stored first, so that a fault in another field does not cost a second upload.
            typed["path"] = _stored(upload)
        conf = from_text(TableForm, {key: text for key, text in typed.items() if text})
        conf = _checked(viewer, conf)
        text = f"Started a run on {source_name(conf)}"
        run = start_run(viewer, FORM_DAG, conf, _table_of(viewer, conf), text)
    except (InputError, OSError) as error:
        return _form_page(typed, str(error))
    return see("run", dag=FORM_DAG, run=run, follow=1)


def _stored(upload: UploadFile) -> str:
    name = upload.filename or ""
    if not is_table_file(name):
        raise InputError(f"{name} is not a kind of table that can be read: {_SUFFIXES}")
    if not upload.size:
        raise InputError(f"{name} is empty")
    if upload.size > upload_megabytes() * 10**6:
        raise InputError(_too_large())
    return store_upload(name, upload.file)


def _checked(viewer: Viewer, values: dict[str, Any]) -> dict[str, Any]:
    """The values in their JSON types, if the task would take them."""
    if not any(values.get(key) for key in ("path", "table", "query")):
        raise InputError("Choose a file, or upload one")
    form, today = TableForm.parse(values), datetime.now(UTC).date()
    source = form.as_absolute_config().for_day(form.date or today).source
    if form.name:
        free_name(form.name)
    if source.query and not source.connection:
        raise InputError("connection: a query needs one")
    if source.path:
        check_found(open_to_forms(source.path))
    return form.model_dump(mode="json", exclude_defaults=True)


def _table_of(viewer: Viewer, conf: dict[str, Any]) -> str:
    """The name that the run will publish under."""
    if conf.get("name"):
        return str(conf["name"])
    now = datetime.now(UTC)
    run = AirflowRun(FORM_DAG, "", "queued", now, now.date(), conf)
    with reading() as connection:
        known = (each.name for each in all_tables(viewer, connection) if each.owns(run))
        return next(known, None) or TableForm.parse(conf).as_absolute_config().own_name()


def _form_page(typed: dict[str, str], error: str = "") -> Response:
    files = {
        each.path: None if each.is_folder else each.size
        for each in islice(data_files(), MOST_FILES)
    }
    path = typed.get("path", "")
    picked = "" if path == NO_PATH else short_path(path)
    return page(
        "new.html",
        400 if error else 200,
        typed=typed | {"path": ""},
        error=error,
        files=files,
        is_cut=len(files) == MOST_FILES,
        picked=picked,
        picked_name=source_name({"path": picked}),
        fields=field_schemas(TableForm),
        as_text=as_text,
        megabytes=upload_megabytes(),
        too_large=_too_large(),
    )
