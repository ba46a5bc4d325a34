"""Makes responses that run no script, stay out of caches and cannot be framed by other sites."""

from functools import cache
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from orchestration.deployment import PAGES, local_path
from pipeline.report.page import environment

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-src 'self'; "
        "form-action 'self'; frame-ancestors 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    is_inside_airflow = request.headers.get("sec-fetch-dest") == "iframe"
    places = {"pages": local_path(PAGES), "airflow": local_path("/")}
    found = _templates().get_template(template, globals=places)
    text = found.render(is_inside_airflow=is_inside_airflow, **context)
    return HTMLResponse(text, status, _HEADERS)


def document(text: str, save_as: str | None = None) -> HTMLResponse:
    """A report, which is a whole page already."""
    saving = {"Content-Disposition": f'attachment; filename="{save_as}.html"'} if save_as else {}
    return HTMLResponse(text, headers=_HEADERS | saving)


@cache
def _templates() -> jinja2.Environment:
    folders = [jinja2.PackageLoader(name) for name in ("orchestration.pages", "pipeline.report")]
    return environment().overlay(loader=jinja2.ChoiceLoader(folders))
