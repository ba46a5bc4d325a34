"""The simulated hospital in a PostgreSQL database, played forward one night at a time."""

from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel

from pipeline.demo.paperwork import Paperwork, draw_paperwork
from pipeline.demo.tables import Changes
from pipeline.demo.timeline import MAX_NIGHTS, NEVER, draw_timeline
from pipeline.errors import WardflowError
from pipeline.postgres.database import Database
from pipeline.resources import read_sql


class Simulation(BaseModel):
    seed: int
    stays: int
    first_night: date
    nights: int


class Hospital:
    def __init__(self, database: Database, simulation: Simulation) -> None:
        self._database = database
        self.simulation = simulation

    @classmethod
    def create(cls, database: Database, stays: int, first_night: date, seed: int = 0) -> Self:
        """Fill an empty database with a history of `stays` stays."""
        hospital = cls(
            database, Simulation(seed=seed, stays=stays, first_night=first_night, nights=0)
        )
        with database.transaction():
            database.execute(read_sql("demo/hospital"))
            database.insert("simulation", **dict(hospital.simulation))
            for name, rows in Changes(hospital._paperwork, first_night, -NEVER, 0).tables().items():
                database.append("public", name, rows)
        # Otherwise the first reader would pay for marking every new row as committed.
        database.execute("vacuum analyze")
        return hospital

    @classmethod
    def find(cls, database: Database) -> Self | None:
        if database.value("select to_regclass('simulation') is null"):
            return None
        return cls(database, database.models(Simulation, "select * from simulation")[0])

    @property
    def night(self) -> date:
        return self.simulation.first_night + timedelta(self.simulation.nights)

    def require_nights(self, nights: int) -> None:
        if nights > (left := MAX_NIGHTS - self.simulation.nights):
            raise WardflowError(
                f"The simulated hospital has {left:,} of its {MAX_NIGHTS:,} nights left. "
                "Ask for fewer, or start a demo in another home."
            )

    def advance(self, nights: int = 1) -> date:
        """Admit, discharge, correct, merge and receive opt-outs. Returns the new night."""
        self.require_nights(nights)
        database, played = self._database, self.simulation.nights
        changes = Changes(self._paperwork, self.simulation.first_night, played, played + nights)
        with database.transaction():
            for name, rows in changes.tables().items():
                key = rows.column_names[0]
                database.execute(
                    f"delete from {name} where {key} in (select unnest($1::bigint[]))",
                    rows[key].to_pylist() or [0],
                )
                database.append("public", name, rows)
            database.execute("update simulation set nights = $1", played + nights)
        self.simulation.nights += nights
        return self.night

    @cached_property
    def _paperwork(self) -> Paperwork:
        random = np.random.default_rng(self.simulation.seed)
        return draw_paperwork(draw_timeline(self.simulation.stays, random), random)
