"""Generated patient histories, harmonized by Wardflow and by a slow, obvious implementation."""

import random
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import pytest

AS_OF = date(2022, 1, 1)
OUTCOMES = ["Healing", "Improvement", "No change", "Deterioration", None]
MORE = """\
  inpatient: inpatient
  outcome: outcome
  died: fatal
icu_stay: {table: icu, encounter: visit, started: start, ended: stop}
merge: {table: merges, old: old, new: new}
"""


@dataclass(frozen=True)
class Visit:
    id: int
    patient: int
    start: datetime
    stop: datetime | None
    inpatient: bool
    outcome: str | None
    fatal: bool


def generate(draw):
    patients, visits, icu, merges = {}, [], [], {}
    for patient in range(250):
        day = datetime(2020, 9, 1) + timedelta(draw.randrange(480))
        died = day.date() + timedelta(draw.randrange(60)) if draw.random() < 0.15 else None
        if draw.random() < 0.97:
            born = date(1920, 1, 1) + timedelta(draw.randrange(36_000))
            patients[patient] = (draw.choice("FM"), born, died)
        if patient and draw.random() < 0.12:
            merges[patient] = patient - 1
        for _ in range(draw.randrange(7)):
            start = day + timedelta(minutes=draw.randrange(1, 1440))
            day += timedelta(draw.choice([-1, 0, 0, 1, 2, 5, 20]))
            stop = (
                day + timedelta(minutes=draw.randrange(1, 1440)) if draw.random() < 0.95 else None
            )
            traits = (draw.random() < 0.85, draw.choice(OUTCOMES), draw.random() < 0.03)
            visit = Visit(len(visits), patient, start, stop, *traits)
            visits += [visit] * draw.choice([1] * 9 + [2])
            if stop and stop > start and draw.random() < 0.3:
                icu.append((visit.id, start, start + (stop - start) * draw.choice([0, 0.5, 1])))
            day += timedelta(draw.choice([-3, 0, 1, 29, 30, 31, 60]))
    draw.shuffle(visits)
    return patients, visits, icu, merges


def obvious(patients, visits, icu, merges):
    def survivor(patient):
        return survivor(merges[patient]) if patient in merges else patient

    for patient, (sex, born, _) in patients.items():
        deaths = [d for p, (_, _, d) in patients.items() if survivor(p) == patient and d]
        died = min((day for day in deaths if day <= AS_OF), default=date.max)
        own = [v for v in set(visits) if survivor(v.patient) == patient and is_usable(v, died)]
        stays = group_into_stays(own)
        for number, stay in enumerate(stays):
            begin, end = span(stay)
            if (AS_OF - end).days < 37 or died <= end or any(visit.fatal for visit in stay):
                continue
            age = begin.year - born.year - ((begin.month, begin.day) < (born.month, born.day))
            yield (
                str(patient),
                sorted(str(visit.id) for visit in stay),
                min(age, 90),
                {"F": "Female", "M": "Male"}[sex],
                days(begin, end),
                max(stay, key=lambda visit: (visit.stop, visit.start, visit.id)).outcome,
                int(icu_days(stay, icu) > 0),
                number,
                sum(days(*span(earlier)) for earlier in stays[:number]),
                sum(icu_days(earlier, icu) for earlier in stays[:number]),
                int(any((span(later)[0] - end).days <= 30 for later in stays[number + 1 :])),
            )


def span(stay):
    ends = [v.stop.date() if v.stop and v.stop.date() <= AS_OF else date.max for v in stay]
    return min(visit.start.date() for visit in stay), max(ends)


def days(begin, end):
    return max((end - begin).days, 1)


def icu_days(stay, icu):
    return sum(days(a.date(), b.date()) for id, a, b in icu if id in [v.id for v in stay])


def is_usable(visit, died):
    begin, end = span([visit])
    backwards = end != date.max and visit.stop < visit.start
    forgotten = end == date.max and (AS_OF - begin).days > 365
    return visit.inpatient and begin <= min(AS_OF, died) and not backwards and not forgotten


def group_into_stays(visits):
    stays = []
    for visit in sorted(visits, key=lambda visit: visit.start):
        if stays and visit.start.date() <= span(stays[-1])[1]:
            stays[-1].append(visit)
        else:
            stays.append([visit])
    return stays


def as_csv(header, rows):
    return "; ".join([header, *(",".join("" if c is None else str(c) for c in r) for r in rows)])


@pytest.mark.parametrize("seed", range(6))
def test_both_give_the_same_table(hospital, seed):
    history = patients, visits, icu, merges = generate(random.Random(seed))
    hospital.write(
        patients=as_csv("id,sex,born,died", [(key, *rest) for key, rest in patients.items()]),
        visits=as_csv(
            "id,patient,start,stop,inpatient,outcome,fatal", [vars(v).values() for v in visits]
        ),
        icu=as_csv("visit,start,stop", icu),
        merges=as_csv("old,new", merges.items()),
    )
    result = hospital.run(MORE)
    rows = zip(
        result.patients.to_pylist(),
        result.records.to_pylist(),
        result.table.to_pylist(),
        strict=True,
    )
    found = [(patient, sorted(records), *row.values()) for patient, records, row in rows]
    assert len(found) > 200
    assert found == list(obvious(*history))
    for name, read in [("encounter", len(visits)), ("icu_stay", len(icu)), ("merge", len(merges))]:
        counts = result.counts.entities[name]
        assert read == counts.used + sum(counts.rejected.values()) + sum(counts.excluded.values())
