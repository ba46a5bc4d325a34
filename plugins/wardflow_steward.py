"""Adds the steward's pages to Airflow."""

from orchestration.pages.plugin import StewardPlugin

__all__ = ["StewardPlugin"]
