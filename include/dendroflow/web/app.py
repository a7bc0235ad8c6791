"""The pages as one application. Every route needs a `Viewer`."""

import logging
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from dendroflow.errors import InputError
from dendroflow.web.responses import Refusal, notice, page
from dendroflow.web.routes import actions, downloads, new_table, overview, reports, table
from dendroflow.web.viewer import Viewer

log = logging.getLogger(__name__)


def create_app(viewer: Callable[..., Viewer]) -> FastAPI:
    """`viewer` is a FastAPI dependency that raises unless the request comes with a login."""

    def authenticate(request: Request, user: Annotated[Viewer, Depends(viewer)]) -> None:
        request.state.viewer = user

    app = FastAPI(dependencies=[Depends(authenticate)], openapi_url=None)
    for module in (overview, reports, table, downloads, actions, new_table):
        app.include_router(module.routes)
    app.exception_handler(Refusal)(lambda _, error: notice(error.status, str(error)))
    app.exception_handler(InputError)(lambda _, error: notice(400, str(error)))
    app.exception_handler(RequestValidationError)(_bad_address)
    app.exception_handler(HTTPException)(_to_login)
    app.exception_handler(OperationalError)(_out_of_reach)
    return app


def _bad_address(request: Request, error: RequestValidationError) -> Response:
    faults = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    return notice(422, f"This address is not valid. {faults}")


async def _to_login(request: Request, error: HTTPException) -> Response:
    """A browser whose session has ended gets the login page, and a program the error."""
    if "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, error)
    if error.status_code not in (401, 403):
        return notice(error.status_code, error.detail)
    here = f"{request.url.path}?{request.url.query}"
    back = here if request.method == "GET" else request.url.path.rpartition("/")[0] + "/"
    login = f"../api/v2/auth/login?{urlencode({'next': back})}"
    if request.headers.get("sec-fetch-dest") == "document":
        return RedirectResponse(login, 303)
    return page("login.html", error.status_code, login=login)


def _out_of_reach(request: Request, error: Exception) -> Response:
    log.warning("The reporting table is out of reach: %s", error)
    return notice(503, "The reporting database is out of reach. The API server's log says why.")
