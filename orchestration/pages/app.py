"""The web application. Airflow leaves a plugin's routes public, so the guard is on all of them."""

from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from orchestration.deployment import local_path
from orchestration.pages import decisions, reading
from orchestration.pages.access import RefusedError, steward
from orchestration.pages.rendering import page
from pipeline.errors import TransientError, WardflowError

app = FastAPI(
    openapi_url=None,
    dependencies=[Depends(requires_access_dag("GET")), Depends(steward)],
)
app.include_router(reading.router)
app.include_router(decisions.router)


@app.exception_handler(HTTPException)
def airflow_refused(request: Request, error: HTTPException) -> Response:
    is_logged_in = getattr(request.state, "user", None) is not None
    if is_logged_in:
        return _problem(request, 403, "Not allowed", "Your login needs Airflow's Viewer role.")
    if request.method != "GET":
        return _problem(request, 401, "Not logged in", "Log in to Airflow, and decide again.")
    # A proxy may or may not have taken Airflow's own prefix off the path.
    destination = urlencode({"next": local_path(request.url.path.removeprefix(local_path("")))})
    return RedirectResponse(f"{local_path('/api/v2/auth/login')}?{destination}", 303)


@app.exception_handler(404)
def missing(request: Request, error: Exception) -> Response:
    return _problem(request, 404, "No such page", "The inbox leads to every release and report.")


@app.exception_handler(RefusedError)
def refused(request: Request, error: RefusedError) -> Response:
    return _problem(request, 403, "Not allowed", str(error))


@app.exception_handler(WardflowError)
def failed(request: Request, error: WardflowError) -> Response:
    status = 503 if isinstance(error, TransientError) else 400
    return _problem(request, status, "That did not work", str(error))


@app.exception_handler(RequestValidationError)
def malformed(request: Request, error: RequestValidationError) -> Response:
    problems = "; ".join(f"{found['loc'][-1]}: {found['msg']}" for found in error.errors())
    return _problem(request, 400, "That did not work", f"{problems}.")


def _problem(request: Request, status: int, title: str, message: str) -> Response:
    return page(request, "problem.html", status, title=title, message=message)
