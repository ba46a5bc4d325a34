"""An Airflow notifier that writes where a test can read."""

from pathlib import Path

from airflow.sdk import BaseNotifier


class FileNotifier(BaseNotifier):
    template_fields = ("line",)

    def __init__(self, file, line):
        super().__init__()
        self.file, self.line = file, line

    def notify(self, context):
        with Path(self.file).open("a") as file:
            print(self.line, file=file)
