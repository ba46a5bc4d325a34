"""The first ledger format."""

from pipeline.postgres.migrate import execute_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_script("ledger/migrations/0001")
