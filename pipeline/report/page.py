"""Fills a template from `templates/`. Every value is escaped, and a misspelt name is an error."""

import math
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from pipeline.files.writing import replacing

NOT_MEASURED = "\N{EN DASH}"


def render(template: str, **context: Any) -> str:
    """The page for a template such as "study.html"."""
    return environment().get_template(template).render(**context)


def write_page(page: str, path: Path | str) -> None:
    """Whole or not at all, and readable by its owner only."""
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def count(value: float | None) -> str:
    """117181 as 117,181."""
    return _format(value, ",.0f")


def percent(share: float | None, digits: int = 1) -> str:
    """0.1234 as 12.3%. A share that would round to none or all, and is not, says so."""
    step = 10 ** -(digits + 2)
    if share is not None and 0 < share < step / 2:
        return f"<{step:.{digits}%}"
    if share is not None and 1 - step / 2 < share < 1:
        return f">{1 - step:.{digits}%}"
    return _format(share, f".{digits}%")


def decimal(value: float | None, digits: int = 3) -> str:
    """0.66421 as 0.664."""
    return _format(value, f"z.{digits}f")


def signed(value: float | None, digits: int = 3) -> str:
    """0.0042 as +0.004."""
    return _format(value, f"+z.{digits}f")


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else decimal(value)


def moment(value: datetime) -> str:
    """In this machine's time zone."""
    return f"{value.astimezone():%Y-%m-%d %H:%M %Z}"


def _format(value: float | None, layout: str) -> str:
    return NOT_MEASURED if value is None or math.isnan(value) else format(value, layout)


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for formatter in (count, percent, decimal, signed, p_value, moment):
        templates.filters[formatter.__name__] = formatter
    return templates
