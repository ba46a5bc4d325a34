create table encounter as
with deaths as (
    -- A death recorded under any of a patient's keys is theirs.
    select coalesce(s.patient, d.patient) as patient, min(d.date) as date
    from (
        select key as patient, died as date from patient where died <= $as_of
        union all
        select patient, date from death where verdict is null
    ) d
    left join survivor s on s.old = d.patient
    group by all
),

seen as (
    select
        e.* replace (
            coalesce(s.patient, e.patient) as patient,
            case when e.discharged <= $as_of then e.discharged end as discharged
        )
    from parsed_encounter e
    left join survivor s on s.old = e.patient
),

people as (
    select
        * exclude (key, born, died, merged_into, faults, is_copy, birth_year, birth_month, birth_day),
        key as person,
        -- A partial birth date takes the middle of its period. YYYYMMDD makes ages a subtraction.
        coalesce(
            year(born) * 10000 + month(born) * 100 + day(born),
            birth_year * 10000 + coalesce(birth_month * 100 + coalesce(birth_day, 15), 701)
        ) as birth
    from patient
    where not is_copy
)

select
    e.* exclude (exclusion, fault, inpatient),
    p.* exclude (person, birth, anchor_age, anchor_year, verdict),
    coalesce(
        (year(e.admitted) * 10000 + month(e.admitted) * 100 + day(e.admitted) - p.birth) // 10000,
        p.anchor_age + year(e.admitted) - p.anchor_year
    )::integer as age,
    d.date as death_date,
    case
        when e.exclusion is not null then e.exclusion
        when not e.inpatient then 'excluded: not inpatient'
        when e.admitted > $as_of then 'excluded: after the as-of date'
        when opted_out(e.patient) then 'excluded: patient opted out'
        when p.verdict like 'excluded:%' then 'excluded: its patient is excluded'
        when e.fault is not null then e.fault
        when e.key is null then 'rejected: has no key'
        when e.inpatient is null and $has_classes then 'rejected: does not say if it is inpatient'
        when e.admitted is null then 'rejected: has no admission date'
        when p.person is null then 'rejected: has no patient'
        when p.verdict is not null then 'rejected: its patient is rejected'
        when e.discharged < e.admitted
            or (e.discharged = e.admitted and e.discharged_at < e.admitted_at)
            then 'rejected: ends before it begins'
        when e.admitted > d.date then 'rejected: begins after death'
        when year(e.admitted) < p.birth // 10000 then 'rejected: begins before birth'
        when e.discharged is null and $as_of - e.admitted > 365
            then 'rejected: open for over a year'
    end as verdict,
    false as is_copy
from seen e
left join people p on p.person = e.patient
left join deaths d on d.patient = e.patient
