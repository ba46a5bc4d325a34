"""Fills the stand-in hospital database with the simulated hospital, and lets `reader` read it."""

import os
from datetime import date

from pipeline.demo.hospital import Hospital
from pipeline.postgres.database import connect

STAYS = 20_000

with connect(os.environ["HOSPITAL_OWNER"], "the hospital database") as database:
    if not database.value("select exists (select from pg_tables where schemaname = 'public')"):
        Hospital.create(database, STAYS, date.today())
    if not database.value("select exists (select from pg_roles where rolname = 'reader')"):
        database.execute("create role reader login in role pg_read_all_data")
    password = database.value("select quote_literal($1::text)", os.environ["READER_PASSWORD"])
    database.execute(f"alter role reader password {password}")
