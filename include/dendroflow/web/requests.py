"""What routes take from a request: the viewer, names, and a form that is safe to act on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Query, Request
from starlette.datastructures import FormData

from dendroflow.web.responses import Refusal
from dendroflow.web.viewer import Viewer

FORM_BYTES = 1_000_000


def _viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


CurrentViewer = Annotated[Viewer, Depends(_viewer)]
Name = Annotated[str, Query(max_length=250, pattern=r"^[^\x00]*$")]
PageNumber = Annotated[int, Query(ge=1)]


def require_trigger(viewer: Viewer, dag_id: str) -> None:
    if not viewer.may_trigger(dag_id):
        raise Refusal(403, f"This needs the right to trigger the DAG {dag_id}.")


def refuse_other_sites(request: Request) -> None:
    """Another site can make a browser send its cookie, but can set none of these headers."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    elif origin := headers.get("origin"):  # Over plain HTTP, browsers send only this.
        is_ours = urlsplit(origin).netloc in (headers.get("host"), headers.get("x-forwarded-host"))
    else:
        is_ours = headers.get("authorization", "").lower().startswith("bearer ")
    if not is_ours:
        raise Refusal(403, "This request did not come from Dendroflow's page. Nothing was done.")


@asynccontextmanager
async def posted(request: Request, most_bytes: int, too_large: str) -> AsyncIterator[FormData]:
    """FastAPI's own `Form` would store a body of any size before it asked for a login."""
    if not (length := request.headers.get("content-length", "")).isdecimal():
        raise Refusal(411, "The request must state its length.")
    if int(length) > most_bytes:
        raise Refusal(413, too_large)
    async with request.form(max_files=1) as form:
        yield form


def texts(form: FormData) -> dict[str, str]:
    return {key: value.strip() for key, value in form.items() if isinstance(value, str)}


async def _fields(request: Request) -> dict[str, str]:
    async with posted(request, FORM_BYTES, "The form is too large.") as form:
        return texts(form)


Fields = Annotated[dict[str, str], Depends(_fields)]
