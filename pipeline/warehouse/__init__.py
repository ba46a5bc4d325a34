"""The central PostgreSQL warehouse: loading, withdrawing, reading and scoring."""
