"""Pages, redirects and downloads, with the headers that keep them safe."""

import secrets
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote, urlencode

from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse

from dendroflow.html.page import templates_of
from dendroflow.reporting import trends
from dendroflow.web.charts import Axes

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "frame-ancestors 'self'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    """Shown as a page with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def address(route: str, **query: Any) -> str:
    """Relative, since all routes lie side by side under whatever prefix Airflow has."""
    return f"{route}?{urlencode({key: each for key, each in query.items() if each is not None})}"


_templates = templates_of("dendroflow.web")
_templates.globals.update(Axes=Axes, trends=trends, address=address)


def page(template: str, status: int = 200, /, **values: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    html = _templates.get_template(template).render(values, nonce=nonce)
    return _html(html, status, nonce, "connect-src 'self'; form-action 'self'")


def notice(status: int, message: str) -> Response:
    return page("notice.html", status, message=message)


def stored_report(html: str, **values: Any) -> Response:
    """A report, under a bar that leads back. Only our script runs, whatever the file holds."""
    nonce = secrets.token_urlsafe(16)
    added = _templates.get_template("report.html").make_module(values | {"nonce": nonce})
    # The script must come before the report's own policy, which allows none.
    for tag, more in vars(added)["after"].items():
        html = html.replace(f"<{tag}>", f"<{tag}>{more}", 1)
    limits = "form-action 'none'; sandbox allow-same-origin allow-scripts allow-downloads"
    return _html(html, 200, nonce, limits)


def see(route: str, **query: Any) -> Response:
    return RedirectResponse(address(route, **query), 303)


def download(chunks: Iterator[bytes] | Iterator[str], name: str, kind: str) -> Response:
    named = {"Content-Disposition": f'attachment; filename="{quote(name)}"'}
    return StreamingResponse(chunks, media_type=kind, headers=_HEADERS | named)


def chunks_of(file: IO[Any]) -> Iterator[Any]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk


def _html(html: str, status: int, nonce: str, more: str) -> Response:
    policy = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'; {more}"}
    return HTMLResponse(html, status, _HEADERS | policy)
