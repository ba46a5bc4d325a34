"""Tells people, through Airflow's notifiers, that a run failed or a release waits.

Mail and chat leave the hospital, so a notice holds names and a link, and no finding or error text.
"""

import html
import logging
import pkgutil
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseNotifier, Context

from orchestration.deployment import PAGES, link
from pipeline.config.airflow import AirflowSettings, Notifier, Occasion
from pipeline.errors import WardflowError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notice:
    """What a notifier's templates see as `notice`."""

    occasion: Occasion
    subject: str
    url: str

    @property
    def text(self) -> str:
        return f"{self.subject}: {self.url}"

    @property
    def html(self) -> str:
        return f'<a href="{html.escape(self.url)}">{html.escape(self.subject)}</a>'


def release_waits(dataset: str, release_id: str) -> Notice:
    subject = f"Release {release_id} of {dataset} waits for a steward"
    return Notice("waiting", subject, link(f"{PAGES}/releases/{release_id}"))


def source_is_suspect(dataset: str) -> Notice:
    subject = f"A check of the source of {dataset} raised a warning"
    return Notice("warning", subject, link(f"{PAGES}/datasets/{dataset}"))


def run_failed(settings: AirflowSettings, context: Context) -> None:
    """A DAG's callback, not a task's, so that it also sees time-outs and lost workers."""
    dag_id = context["dag"].dag_id
    url = link(f"/dags/{dag_id}/runs/{quote(context['run_id'])}")
    send(settings, Notice("failed", f"A run of {dag_id} failed", url), context)


def send(settings: AirflowSettings, notice: Notice, context: Context) -> None:
    """A notifier that fails stops neither the run nor the other notifiers."""
    log.warning("%s", notice.text)
    extended: Any = {**context, "notice": notice}
    for notifier in settings.notifiers:
        if notice.occasion in notifier.when:
            try:
                build(notifier)(dict(extended))
            except Exception:
                log.exception("%s could not send the notice", notifier.path)


def build(notifier: Notifier) -> BaseNotifier:
    place = f"airflow.notifiers: {notifier.path}"
    try:
        kind = pkgutil.resolve_name(notifier.path)
    except (ImportError, AttributeError, ValueError):
        raise WardflowError(
            f"{place} cannot be imported. Check its spelling, and install its provider."
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, BaseNotifier)):
        raise WardflowError(f"{place} is not an Airflow notifier. Name a subclass of BaseNotifier.")
    try:
        return kind(**notifier.arguments)
    except TypeError as error:
        raise WardflowError(f"{place}: {error}. Correct its `arguments`.") from None
