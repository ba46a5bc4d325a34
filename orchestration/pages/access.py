"""Who may see the pages, and which requests may decide."""

import os
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, Request

from orchestration.deployment import link, open_home, site_settings
from pipeline.config.airflow import FIRST_STEWARD_VARIABLE
from pipeline.errors import without_patient_values
from pipeline.steps.site import Site


class RefusedError(Exception):
    """The visitor is logged in, and may not do this."""


def steward(user: GetUserDep) -> str:
    """The list is read on every request, so that taking someone off it works at once."""
    name, settings = user.get_name(), site_settings()
    stewards = (settings.stewards or [os.getenv(FIRST_STEWARD_VARIABLE, "")]) if settings else []
    if not name or name not in stewards:
        raise RefusedError(
            f'You are logged in as "{name}", who is not a data steward of this hospital. Log in '
            "as a steward, or have your login added to `stewards` in wardflow.yaml."
        )
    return name


def from_these_pages(request: Request) -> None:
    """Another site can make a browser send its cookie, but cannot set these two headers."""
    if fetched_by := request.headers.get("sec-fetch-site"):
        is_ours = fetched_by == "same-origin"
    else:  # browsers leave that header out over plain HTTP
        origin = urlsplit(request.headers.get("origin", "")).netloc
        is_ours = bool(origin) and origin in (request.url.netloc, urlsplit(link("")).netloc)
    if not is_ours:
        raise RefusedError("A decision counts only when it is made on the release's own page.")


def _site() -> Iterator[Site]:
    with open_home() as site, without_patient_values():
        yield site


Steward = Annotated[str, Depends(steward)]
OpenSite = Annotated[Site, Depends(_site, scope="function")]
