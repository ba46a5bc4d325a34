"""Mounts the pages and puts them in Airflow's menu."""

import asyncio
import importlib
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from orchestration.deployment import PAGES, local_path


async def pages(scope: Any, receive: Any, send: Any) -> None:
    """Every task loads the plugins, so the web stack is imported only for the first visitor."""
    module = await asyncio.to_thread(importlib.import_module, "orchestration.pages.app")
    await module.app(scope, receive, send)


class StewardPlugin(AirflowPlugin):
    name = "wardflow"
    fastapi_apps = [{"name": "Wardflow", "app": pages, "url_prefix": PAGES}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Wardflow",
            "href": local_path(f"{PAGES}/"),
            "url_route": "wardflow",
            "destination": "nav",
        }
    ]
