"""The first warehouse format."""

from pipeline.postgres.migrate import execute_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_script("warehouse/migrations/0001")
