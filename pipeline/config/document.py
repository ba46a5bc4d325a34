"""Reads `wardflow.yaml`."""

from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.documents import Document

FORMAT = 1


def read_settings(path: Path) -> Settings:
    return Document(path, FORMAT).validate(Settings)
